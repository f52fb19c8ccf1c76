"""Stores what a run wrote as its thread's answer."""

from collections.abc import Sequence
from uuid import uuid4

from django.utils import timezone

from agora_agent._internal.database import write_transaction
from agora_agent.llm.events import FileDegraded, StepFinished
from agora_agent.llm.job import Outcome, rewound
from agora_agent.markup import MARKUP_VERSION
from agora_agent.models import Message, Run, Thread, ToolCall
from agora_agent.runs.frames import Frame, citations_of, dump, text_of
from agora_agent.runs.messages import append, last_answer, last_question, lock, shown_messages
from agora_agent.runs.versions import copy_files, most_calls, replace_with

_WHOLE = (Run.Outcome.COMPLETED, Run.Outcome.AWAITING_APPROVAL)


def new_answer(run: Run) -> Message:
    return Message(id=run.draft_id, thread_id=run.thread_id, role=Message.Role.ASSISTANT)


def store_answer(
    thread: Thread, run: Run, outcome: Outcome, frames: Sequence[Frame], html: str
) -> Message | None:
    """Under the thread's lock. None if the run left nothing to keep. `html` is that of `outcome.text`."""
    saved = Message.objects.filter(pk=run.draft_id).first()
    answer = saved or new_answer(run)
    replaced = last_answer(thread) if run.kind == Run.Kind.REGENERATE else None
    source = most_calls(replaced) if replaced else None
    kept = rewound(source.content, source.steps) if source else None
    began_with, kept_steps = kept or (answer.content, None)
    # Without the run's own word, the log and the last saved step may each be the further on.
    text = outcome.text or max(text_of(frames), run.saved_text, began_with, key=len)
    wrote = text.strip() != began_with.strip()
    says_why_empty = run.outcome == Run.Outcome.TRUNCATED and not replaced
    if not (wrote or saved or run.outcome in _WHOLE or says_why_empty):
        if run.error_message and not replaced:
            _mark_question(thread, run.error_message)
        return None

    answer.content, answer.steps = text, outcome.steps or answer.steps or kept_steps
    answer.html, answer.html_version = (html, MARKUP_VERSION) if outcome.text else ("", 0)
    # A Continue that added nothing leaves the answer as cut as it was.
    if wrote or run.outcome in _WHOLE or not answer.status:
        _note_ending(answer, run, outcome)
    _add_notices_and_usage(answer, frames)
    answer.sources = list(outcome.sources) or run.sources or answer.sources
    answer.citations = citations_of(frames) or answer.citations
    answer.updated_at = timezone.now()
    if source and kept:
        _copy_calls(source, answer)
        copy_files(thread, source, answer)
    if replaced:
        replace_with(thread, replaced, answer)
    if answer.position is None:
        append(thread, answer)
    else:
        thread.updated_at = answer.updated_at
        answer.save(force_update=True)
    if run.kind == Run.Kind.REGENERATE:
        _mark_question(thread, "")
    return answer


def keep_late_answer(run: Run, outcome: Outcome, frames: Sequence[Frame]) -> None:
    """For a process that was taken for lost, as when it alone was cut off from the database.

    Its reader has seen more than the fragment that was stored, which grows if nothing has followed it.
    """
    with write_transaction():
        thread = lock(Thread.objects.filter(pk=run.thread_id, active_run_id=None))
        if thread is None or (last := shown_messages(thread).last()) is None:
            return
        if (last.pk, last.status, last.call_count) != (run.draft_id, Run.Outcome.FAILED, 0):
            return
        if outcome.text == last.content or not outcome.text.startswith(last.content):
            return
        last.content, last.citations, last.html_version = outcome.text, citations_of(frames), 0
        last.sources = list(outcome.sources) or last.sources
        ran = Run.objects.filter(pk=run.id)
        ran.update(closing_frames=dump(frames), last_frame_id=len(frames))
        if outcome.status == "completed":
            last.status, last.error, last.model_name = "", "", outcome.model[:255]
            ran.update(outcome=outcome.status, error_code="", error_message="")
        last.save(force_update=True)
        thread.save(force_update=True)


def _note_ending(answer: Message, run: Run, outcome: Outcome) -> None:
    answer.status = "" if run.outcome == Run.Outcome.COMPLETED else run.outcome
    answer.finish_reason = outcome.finish_reason if run.outcome == Run.Outcome.TRUNCATED else ""
    answer.error, answer.output, answer.origin = run.error_message, outcome.output_json, run.origin
    answer.model_key, answer.model_name = run.model_key, outcome.model[:255] or answer.model_name


def _add_notices_and_usage(answer: Message, frames: Sequence[Frame]) -> None:
    for _, event in frames:
        if isinstance(event, FileDegraded) and event.notice not in (answer.notices or ()):
            answer.notices = [*(answer.notices or ()), event.notice]
        elif isinstance(event, StepFinished):
            answer.input_tokens = (answer.input_tokens or 0) + event.input_tokens
            answer.output_tokens = (answer.output_tokens or 0) + event.output_tokens


def _mark_question(thread: Thread, error: str) -> None:
    if question := last_question(thread):
        Message.objects.filter(pk=question.pk).update(error=error)


def _copy_calls(old: Message, new: Message) -> None:
    """They go before those that the new answer made itself."""
    calls = list(ToolCall.objects.filter(message=old))
    for call in calls:
        call.id, call.copy_of, call.message_id = uuid4(), call.copy_of or call.id, new.id
        call.position -= old.call_count
    ToolCall.objects.bulk_create(calls)
    new.call_count += old.call_count
