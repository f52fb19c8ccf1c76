"""What a turn needs from the database, read once at its start. None of the host's code runs here."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypedDict

from django.contrib.auth import get_user_model
from django.db.models import TextField
from django.db.models.functions import Cast

from agora_agent.attachments.renditions import prefetch_rows
from agora_agent.conf import agent_settings
from agora_agent.llm import job
from agora_agent.llm.events import Cited, RunEvent, RunStarted, Titled
from agora_agent.llm.job import Entry, Job
from agora_agent.llm.providers.capability_cache import stored_facts
from agora_agent.llm.replay import replay
from agora_agent.llm.turn import Turn
from agora_agent.models import Media, Message, Run, Thread, ToolCall
from agora_agent.models.threads import with_unlinked
from agora_agent.runs.messages import calls_of, with_files
from agora_agent.runs.versions import files_still_there, most_calls
from agora_agent.values import Actor

# A shorter thread fits every model, and so seldom asks the capability cache.
_SHORT_CHARS = 3000
_ENTRY_COLUMNS = (
    *("position", "role", "content", "steps_json", "model_key"),
    *("notices", "citations", "call_count", "status"),
)
_CALL_FIELDS = [field.name for field in fields(job.CallRecord) if field.name != "id"]


class Origin(TypedDict, total=False):
    """Where a turn was sent from. It is stored, since the turn may run later and in another process."""

    user: str
    page: Mapping[str, Any]
    # OpenTelemetry's headers for the sender's span.
    trace: dict[str, str]


def origin_of(user: Any = None, page_context: Mapping[str, Any] | None = None) -> Origin:
    origin = Origin()
    if user is not None and isinstance(user, get_user_model()):
        origin["user"] = str(user.pk)
    if page_context:
        origin["page"] = page_context
    if "opentelemetry.trace" in sys.modules:
        from opentelemetry import propagate

        # Even when empty, so that it stands in for the trace of an earlier origin.
        propagate.inject(origin.setdefault("trace", {}))
    return origin


def _user_of(origin: Origin) -> Any:
    settings = agent_settings()
    # Only the host's code could ask for it.
    if "user" not in origin or not (settings.agent_as_written or settings.deps or settings.files):
        return None
    return get_user_model()._default_manager.filter(pk=origin["user"]).first()


@dataclass(frozen=True)
class Prepared:
    job: Job
    # What readers are told before the model is asked.
    opening: list[RunEvent]


def entries_of(
    thread: Thread, after: int = 0, last: int | None = None, *, all_calls: bool = True
) -> list[Entry]:
    """The transcript past a position, to its end or to `last`.

    A turn can do without `all_calls`, since the steps of a finished answer hold each result.
    """
    span = (after + 1, last or thread.last_position)
    messages = Message.objects.filter(thread=thread.pk, position__range=span).order_by("position")
    rows = with_files(messages.annotate(steps_json=Cast("steps", TextField())), *_ENTRY_COLUMNS)
    calls = calls_of(
        [row.id for row, _ in rows if row.call_count and (all_calls or row.status or row is rows[-1][0])]
    )
    return [
        Entry(
            id=row.id,
            position=row.position,
            role=row.role,
            text=row.content,
            files=files,
            steps_json=row.steps_json,
            calls=_calls(calls.get(row.id, ())),
            model_key=row.model_key,
            notices=row.notices or (),
            citations=row.citations or (),
        )
        for row, files in rows
    ]


def prepare(run: Run, thread: Thread, entries: list[Entry] | None = None) -> Prepared:
    """`entries` are the thread's, from a caller who has them all."""
    through = thread.summary_through
    entries = entries or entries_of(thread, through, all_calls=False)
    answer_id = str(run.draft_id)
    opening: list[RunEvent] = [RunStarted(answer_id)]
    if run.kind == Run.Kind.CONTINUE:
        opening = [RunStarted(answer_id, continues=True, earlier_text=entries[-1].text)]
        opening += (Cited(dict(citation)) for citation in entries[-1].citations)
    elif run.kind == Run.Kind.REGENERATE and entries[-1].role == Message.Role.ASSISTANT:
        replaced = entries.pop()
        opening = [RunStarted(answer_id, replaces=[str(replaced.id)])]
        if kept := _kept_of(thread, replaced):
            entries.append(kept)
            opening += replay(kept)
    if thread.last_position == 1:
        opening.append(Titled(thread.title))

    origin: Origin = run.origin or Origin()
    turn = Turn(
        Actor(thread.owner_id), _user_of(origin), str(thread.id), thread.context or {}, origin.get("page", {})
    )
    summarized_files: list[Media] = []
    if through:
        covered = Media.objects.filter(links__message__thread=thread, links__message__position__lte=through)
        summarized_files += covered.order_by("links__message__position", "links__position")
    # The first request would otherwise open a connection for each of these two.
    files = [file for entry in entries for file in entry.files]
    prefetch_rows(files)
    is_short = not (files or through) and sum(len(entry.text) for entry in entries) < _SHORT_CHARS
    facts = None if is_short else stored_facts(thread.owner_id, str(thread.id))
    whole = Job(turn, entries, run.model_key, str(run.id), answer_id, thread.summary, summarized_files, facts)
    return Prepared(whole, opening)


def _kept_of(thread: Thread, shown: Entry) -> Entry | None:
    """What Regenerate goes on from, if any version of that answer has called a tool."""
    source = most_calls(Message.objects.get(pk=shown.id))
    if not (kept := job.rewound(source.content, source.steps)):
        return None
    files = shown.files
    if source.pk != shown.id:
        there = files_still_there(thread, source)
        files = [there.get(file.id, file) for file in with_unlinked((), source.unlinked_files)]
    calls = _calls(calls_of([source.pk])[source.pk])
    cited = [each for each in source.citations or () if each["end"] <= len(kept[0])]
    steps = json.dumps(kept[1])
    return replace(
        shown, text=kept[0], steps_json=steps, files=files, calls=calls, notices=(), citations=cited
    )


def _calls(rows: Sequence[ToolCall]) -> list[job.CallRecord]:
    return [job.CallRecord(row.public_id, *(getattr(row, name) for name in _CALL_FIELDS)) for row in rows]
