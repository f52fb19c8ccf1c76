"""What a turn writes down as it goes. Each write waits out an outage, and so is safe to repeat."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import F, QuerySet

from agora_agent._internal.database import through_outage, write_transaction
from agora_agent.llm import job
from agora_agent.llm.concurrency import Stopped
from agora_agent.llm.events import ApprovalRequired, RunEvent
from agora_agent.models import Media, Message, MessageMedia, Run, Thread, ToolCall, Usage
from agora_agent.runs import ledger
from agora_agent.runs.answers import new_answer
from agora_agent.runs.live import LiveRun

T = TypeVar("T")

_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.1, 2
_SOURCES_AFTER_SECONDS = 0.1


class UsageJournal(job.Journal):
    """For a run with no thread, of which only the cost is kept."""

    def __init__(self, writer: Executor, run: Run | None = None) -> None:
        self._writer, self._began = writer, time.monotonic()
        # Keeps the lease of the call in flight.
        self._reservation = ExitStack()
        self._ids = (run.thread_id, run.id) if run else (None, None)

    async def reserve_usage(self, call: job.ModelCall, payer: job.Payer, margin: int) -> None:
        def reserve() -> bool:
            if is_reserved := ledger.reserve(ledger.row_for(call, payer, *self._ids), payer, margin):
                self._reservation.enter_context(ledger.RESERVATION.held(call.id))
            return is_reserved

        def withdraw() -> None:
            with self._reservation:
                through_outage(Usage.objects.filter(pk=call.id).delete)

        pause = _FIRST_POLL_SECONDS
        try:
            while not await self._write(reserve):
                await asyncio.sleep(pause)
                # So that one actor's waiting turns leave the database to everyone else's.
                pause = min(pause * 1.3, _LONGEST_POLL_SECONDS)
        except asyncio.CancelledError:
            self._writer.submit(withdraw)
            raise

    async def record_usage(self, call: job.ModelCall, payer: job.Payer) -> None:
        with self._reservation:
            row = ledger.row_for(call, payer, *self._ids)
            await self._write(partial(ledger.record, row, turn_began=self._began))

    async def _write(self, work: Callable[[], T]) -> T:
        future = asyncio.wrap_future(self._writer.submit(through_outage, work))
        # After a cancel nobody awaits it, and asyncio would log a refusal as an error.
        future.add_done_callback(asyncio.Future.exception)
        # Shielded, so that a stop cannot drop the record of something that has happened.
        return await asyncio.shield(future)


class RunJournal(UsageJournal):
    def __init__(self, writer: Executor, live: LiveRun) -> None:
        super().__init__(writer, live.run)
        self._live, self._run = live, live.run

    @property
    def _leased(self) -> QuerySet[Thread]:
        return Thread.objects.filter(pk=self._run.thread_id, active_run_id=self._run.id)

    def emit(self, event: RunEvent) -> None:
        # A call cannot be decided until its run has ended, so `end_run` asks for approvals.
        if not isinstance(event, ApprovalRequired):
            self._live.emit(event)

    def note_sources(self, sources: Sequence[Mapping[str, Any]]) -> None:
        def save() -> None:
            if self._live.buffer.ending is None:
                running = Run.objects.filter(pk=self._run.id, ended_at=None)
                self._writer.submit(through_outage, partial(running.update, sources=sources))

        if sources:
            # Not at once, since the first word is on its way, and a brief turn stores them with its answer.
            asyncio.get_running_loop().call_later(_SOURCES_AFTER_SECONDS, save)

    async def save(self, text: str, steps: job.Steps, calls: Sequence[job.CallRecord]) -> None:
        await self._write(partial(self._save, text, steps, calls))

    async def attach(self, media_id: str) -> None:
        await self._write(partial(self._attach, media_id))

    async def save_summary(self, text: str, through: int) -> None:
        await self._write(partial(self._leased.update, summary=text, summary_through=through))

    def _lock_thread(self) -> None:
        if not self._leased.update(version=F("version") + 1):
            raise Stopped

    def _save(self, text: str, steps: job.Steps, calls: Sequence[job.CallRecord]) -> None:
        with write_transaction():
            self._lock_thread()
            run = Run.objects.filter(pk=self._run.id)
            # A cancel from another process is in the row a moment before this one hears of it.
            wanted = run.filter(stop="") if any(call.state == "running" for call in calls) else run
            if not wanted.update(saved_text=text):
                raise Stopped
            saved = Message.objects.filter(pk=self._run.draft_id).only("call_count").first()
            answer = saved or new_answer(self._run)
            known = ToolCall.objects.only("needs_approval").in_bulk([call.id for call in calls])
            rows = [known.get(UUID(call.id)) or _new_call(answer, call) for call in calls]
            answer.steps = steps
            answer.save(force_insert=saved is None)
            for row, call in zip(rows, calls, strict=True):
                row.state, row.input, row.output, row.error = call.state, call.input, call.output, call.error
                row.display = call.display
                row.needs_approval |= call.state == "awaiting_approval"
                row.save(force_insert=row.id not in known)

    def _attach(self, media_id: str) -> None:
        with write_transaction():
            self._lock_thread()
            # As in a send: a deleter now waits for this link, or has already won.
            if not Media.objects.filter(pk=media_id, state=Media.State.READY).update(state=F("state")):
                raise FileNotFoundError("The file was deleted before it could be attached.")
            links = MessageMedia.objects.filter(message=self._run.draft_id)
            links.get_or_create(
                message_id=self._run.draft_id, media_id=media_id, defaults={"position": links.count()}
            )


def _new_call(answer: Message, call: job.CallRecord) -> ToolCall:
    answer.call_count += 1
    position = answer.call_count - 1
    return ToolCall(
        id=UUID(call.id), message_id=answer.id, position=position, name=call.name, after=call.after
    )
