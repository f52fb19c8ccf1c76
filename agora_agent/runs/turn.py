"""One turn, from history to stored answer. It is the same code on a thread and on a Celery worker."""

import time
from collections.abc import Callable
from contextlib import suppress
from logging import getLogger

from django.conf import settings as django_settings

from agora_agent._internal.database import DATABASE_DOWN, borrowed_connection, release_connections
from agora_agent._internal.redaction import describe, describe_with_stack, redact
from agora_agent.chat.runs import Ended, end_run
from agora_agent.conf import model_settings
from agora_agent.llm import lessons
from agora_agent.llm.delivery.parts import SentMessage, notices_for
from agora_agent.llm.recovery import Recovery
from agora_agent.llm.targets import chat_model
from agora_agent.models import Run, Thread
from agora_agent.runs.buffer import RUN_FAILED, Ending, text_of
from agora_agent.runs.caller import Caller
from agora_agent.runs.context import Context, fit_context
from agora_agent.runs.history import load_history
from agora_agent.runs.live import LEASE, LiveRun, Stopped
from agora_agent.values import Actor

logger = getLogger("agora_agent")

_NO_OUTPUT = "The model gave an empty answer. Your message is saved; try again."


def run_turn(live: LiveRun, model_key: str, start_next: Callable[[Run], None]) -> None:
    """Runs a claimed run to its end. Whatever happens, its readers are given an ending."""
    try:
        ended = _store(live, _outcome(live, model_key))
        if ended is None:
            with borrowed_connection():
                live.buffer.add([], Ending.of(Run.objects.filter(pk=live.id).first()))
            return
        if ended.next_run:
            start_next(ended.next_run)
        ended.announce()
        live.buffer.add(ended.run.closing_frames or [], Ending.of(ended.run))
    except Exception as error:
        logger.error("Run %s could not be finished: %s", live.id, describe_with_stack(error))
    finally:
        live.buffer.add([], Ending.failure())
        release_connections()


def _outcome(live: LiveRun, model_key: str) -> Ending:
    try:
        _answer(live, model_key)
    except Stopped:
        return Ending(Run.Outcome.CANCELLED)
    except Exception as error:
        logger.error("Run %s failed: %s", live.id, describe_with_stack(error))
        return Ending.failure(describe(error) if django_settings.DEBUG else RUN_FAILED)
    if not text_of(live.buffer.after(0)[0]).strip():
        return Ending.failure(_NO_OUTPUT, "model_no_output")
    return Ending(Run.Outcome.COMPLETED)


def _store(live: LiveRun, ending: Ending) -> Ended | None:
    """An answer that was paid for is worth waiting out a database restart."""
    frames = live.stop()
    give_up_at = time.monotonic() + LEASE.total_seconds()
    while True:
        try:
            with borrowed_connection():
                return end_run(live.id, live.thread_id, ending, frames, logged_id=live.flushed_id)
        except DATABASE_DOWN:
            if time.monotonic() > give_up_at:
                raise
            time.sleep(0.5)


def _answer(live: LiveRun, model_key: str) -> None:
    live.emit("step-start")
    with borrowed_connection():
        owner_id = Thread.objects.filter(pk=live.thread_id).values_list("owner_id", flat=True).first()
    if owner_id is None:
        raise Stopped
    model = chat_model(model_settings(Actor(owner_id), model_key))
    history = load_history(live.thread_id, live.id, model)
    if history.is_first_turn:
        live.emit("title", title=history.thread.title)
    caller = Caller(live, history, model)
    context = fit_context(caller, history.remembered)
    recovery = Recovery(history.remembered, history.accepted_before)
    while True:
        sent = context.render(recovery.overrides)
        # A host's store or RESOLVE_URL may have used the ORM.
        release_connections()
        if _attempt(caller, context, sent, recovery):
            break
    if learned := recovery.lessons(sent):
        # The answer is complete. Losing a lesson only costs the next turn a retry.
        with suppress(*DATABASE_DOWN), borrowed_connection():
            lessons.remember(model.identity, history.attached_to, learned)


def _attempt(caller: Caller, context: Context, sent: list[SentMessage], recovery: Recovery) -> bool:
    """False when the provider refused, and `recovery` has something else to try."""
    from agora_agent.llm.failures import refusal_in

    live, accepted = caller.live, False

    def on_delta(kind: str, text: str) -> None:
        nonlocal accepted
        if not accepted:
            # Only now is it known which request the model answered.
            accepted = True
            for notice in context.notices + notices_for(sent):
                live.emit("attachment-degraded", **notice)
        live.emit(kind, text=text)

    try:
        usage = caller.call("answer", caller.history.system_prompt, sent, on_delta)
    except Exception as error:
        refusal = None if accepted else refusal_in(error)
        if refusal is None or not recovery.retry(refusal, sent):
            raise
        logger.warning(
            "The provider refused run %s, so its files go another way: %s", live.id, redact(refusal)
        )
        return False
    live.emit("step-finish", usage=usage.as_json())
    return True
