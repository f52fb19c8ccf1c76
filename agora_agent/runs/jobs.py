"""What a turn needs from the database, read once at its start. None of the host's code runs here."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

from django.db.models import TextField
from django.db.models.functions import Cast

from agora_agent.attachments.renditions import prefetch_rows
from agora_agent.llm import job
from agora_agent.llm.events import Cited, RunEvent, RunStarted, Titled
from agora_agent.llm.job import Entry, Job
from agora_agent.llm.providers.capability_cache import stored_facts
from agora_agent.llm.replay import replay
from agora_agent.llm.turn import Turn
from agora_agent.models import Message, Run, Thread, ToolCall
from agora_agent.models.threads import with_unlinked
from agora_agent.runs.origin import Origin, user_of
from agora_agent.runs.transcript import calls_of, files_by_position, shown_messages
from agora_agent.runs.versions import most_calls
from agora_agent.values import Actor

# A shorter thread fits every model, and so seldom asks the capability cache.
_SHORT_CHARS = 3000
_CALL_FIELDS = [field.name for field in fields(job.CallRecord) if field.name != "id"]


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
    columns = ("id", "position", "role", "content", Cast("steps", TextField()), "model_key", "notices")
    messages = shown_messages(thread).filter(position__range=span)
    rows = list(messages.values_list(*columns, "citations", "unlinked_files", "call_count", "status"))
    files = files_by_position(thread.id, *span)
    with_calls = [
        pk for pk, at, *_, count, status in rows if count and (all_calls or status or at == rows[-1][1])
    ]
    calls = calls_of(with_calls)
    return [
        Entry(
            pk,
            at,
            role,
            text,
            with_unlinked(files.get(at, ()), lost),
            steps,
            _calls(calls.get(pk, ())),
            key,
            notices or (),
            citations or (),
        )
        for pk, at, role, text, steps, key, notices, citations, lost, *_ in rows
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
        if kept := _kept_of(replaced):
            entries.append(kept)
            opening += replay(kept)
    if thread.last_position == 1:
        opening.append(Titled(thread.title))

    origin: Origin = run.origin or Origin()
    turn = Turn(
        Actor(thread.owner_id), user_of(origin), str(thread.id), thread.context or {}, origin.get("page", {})
    )
    summarized = files_by_position(thread.id, 1, through) if through else {}
    summarized_files = [file for attached in summarized.values() for file in attached]
    # The first request would otherwise open a connection for each of these two.
    files = [file for entry in entries for file in entry.files]
    prefetch_rows(files)
    is_short = not (files or through) and sum(len(entry.text) for entry in entries) < _SHORT_CHARS
    facts = None if is_short else stored_facts(thread.owner_id, str(thread.id))
    whole = Job(turn, entries, run.model_key, str(run.id), answer_id, thread.summary, summarized_files, facts)
    return Prepared(whole, opening)


def _kept_of(shown: Entry) -> Entry | None:
    """What Regenerate goes on from, if any version of that answer has called a tool."""
    source = most_calls(Message.objects.get(pk=shown.id))
    if not (kept := job.rewound(source.content, source.steps)):
        return None
    files = shown.files if source.pk == shown.id else with_unlinked((), source.unlinked_files)
    calls = _calls(calls_of([source.pk])[source.pk])
    cited = [each for each in source.citations or () if each["end"] <= len(kept[0])]
    steps = json.dumps(kept[1])
    return replace(
        shown, text=kept[0], steps_json=steps, files=files, calls=calls, notices=(), citations=cited
    )


def _calls(rows: Sequence[ToolCall]) -> list[job.CallRecord]:
    return [job.CallRecord(row.public_id, *(getattr(row, name) for name in _CALL_FIELDS)) for row in rows]
