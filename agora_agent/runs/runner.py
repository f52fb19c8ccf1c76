"""One turn, from history to stored answer. It is the same code on a thread and on a Celery worker."""

from dataclasses import replace

from agora_agent._internal.database import DATABASE_DOWN, through_outage
from agora_agent._internal.logs import logger
from agora_agent.conf import agent_settings
from agora_agent.errors import AgentError
from agora_agent.llm.job import RUN_FAILED, Outcome
from agora_agent.markup import to_html
from agora_agent.models import Message, Run, Thread
from agora_agent.runs.finish import ANSWERED, Ended, end_run, failure, keep_late_answer
from agora_agent.runs.frames import citations_of
from agora_agent.runs.jobs import Prepared, prepare
from agora_agent.runs.journal import RunJournal
from agora_agent.runs.ledger import require_quota
from agora_agent.runs.live import LiveRun
from agora_agent.runs.origin import Origin
from agora_agent.runs.supervisor import Supervisor
from agora_agent.values import Actor


def run_turn(live: LiveRun, prepared: Prepared | None = None) -> Ended | None:
    """Runs a claimed run, and stores how it ended. None if it had lost its thread by then."""
    run, refusal = live.run, None
    try:
        prepared = prepared or through_outage(lambda: _prepare(run))
        outcome = _answer(live, prepared) if prepared else Outcome("cancelled")
    except Exception as error:
        logger.exception("Run %s failed: %s", run.id, error)
        outcome = failure(RUN_FAILED)
    frames = live.close()
    html = to_html(outcome.text, citations_of(frames))
    if prepared and outcome.status in ANSWERED and "token_quota" in agent_settings().model_fields_set:
        refusal = through_outage(lambda: _refusal_of_next(run, prepared.job.turn.actor))
    ended = through_outage(
        lambda: end_run(run, outcome, frames, logged_id=live.flushed_id, html=html, next_refused=refusal)
    )
    if ended is None:
        through_outage(lambda: keep_late_answer(run, outcome, frames))
    return ended


def _prepare(run: Run) -> Prepared | None:
    thread = Thread.objects.filter(pk=run.thread_id, active_run_id=run.id).first()
    return prepare(run, thread) if thread else None


def _answer(live: LiveRun, prepared: Prepared) -> Outcome:
    live.emit(*prepared.opening)
    job, supervisor = replace(prepared.job, stop=live.stop), Supervisor()
    return supervisor.run(job, RunJournal(supervisor, live), live.run.origin or Origin())


def _refusal_of_next(run: Run, actor: Actor) -> AgentError | None:
    """Asked before the thread is locked, since `TOKEN_QUOTA` may be the host's code."""
    if not Message.objects.filter(thread=run.thread_id, queue_position__isnull=False).exists():
        return None
    try:
        require_quota(actor)
    except AgentError as refusal:
        return refusal
    except DATABASE_DOWN:
        raise
    except Exception as error:
        logger.exception("TOKEN_QUOTA failed, so a queue is paused: %s", error)
        return AgentError("run_failed", RUN_FAILED)
    return None
