"""What a turn writes down as it goes. Each write waits out an outage, and so is safe to repeat."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from uuid import UUID

from django.db.models import F

from agora_agent._internal.database import through_outage, write_transaction
from agora_agent.llm import job
from agora_agent.llm.events import ApprovalRequired, RunEvent
from agora_agent.llm.loop import Stopped
from agora_agent.models import Media, Message, MessageMedia, Run, Thread, ToolCall
from agora_agent.runs import ledger
from agora_agent.runs.answers import new_answer
from agora_agent.runs.live import LiveRun
from agora_agent.runs.transcript import lock
from agora_agent.values import Actor


class UsageJournal:
    """For a run with no thread, of which only the cost is kept."""

    def __init__(self, actor: Actor, writer: Executor, run: Run | None = None) -> None:
        self._actor, self._writer, self._began = actor, writer, time.monotonic()
        self._ids = (run.thread_id, run.id) if run else (None, None)

    def emit(self, event: RunEvent) -> None:
        pass

    async def save(self, text: str, steps: job.Steps, calls: Sequence[job.ToolCall]) -> None:
        pass

    async def attach(self, media_id: str) -> None:
        pass

    async def save_summary(self, text: str, through: int) -> None:
        pass

    async def record_usage(self, call: job.ModelCall) -> None:
        row = ledger.row_for(call, self._actor, *self._ids)
        await self._write(partial(ledger.record, row, turn_began=self._began))

    async def _write(self, work: Callable[[], object]) -> None:
        def write() -> bool:
            # After a cancel nobody awaits this, and asyncio would log `Stopped` as an error.
            try:
                through_outage(work)
            except Stopped:
                return False
            return True

        # Shielded, so that a stop cannot drop the record of something that has happened.
        if not await asyncio.shield(asyncio.wrap_future(self._writer.submit(write))):
            raise Stopped


class RunJournal(UsageJournal):
    def __init__(self, actor: Actor, writer: Executor, live: LiveRun) -> None:
        super().__init__(actor, writer, live.run)
        self._live, self._run = live, live.run
        self._leased = Thread.objects.filter(pk=live.run.thread_id, active_run_id=live.run.id)

    def emit(self, event: RunEvent) -> None:
        # A call cannot be decided until its run has ended, so `end_run` asks for approvals.
        if not isinstance(event, ApprovalRequired):
            self._live.emit(event)

    async def save(self, text: str, steps: job.Steps, calls: Sequence[job.ToolCall]) -> None:
        await self._write(partial(self._save, text, steps, calls))

    async def attach(self, media_id: str) -> None:
        await self._write(partial(self._attach, media_id))

    async def save_summary(self, text: str, through: int) -> None:
        await self._write(partial(self._leased.update, summary=text, summary_through=through))

    def _save(self, text: str, steps: job.Steps, calls: Sequence[job.ToolCall]) -> None:
        with write_transaction():
            run = Run.objects.filter(pk=self._run.id)
            # A cancel from another process is in the row a moment before this one hears of it.
            wanted = run.filter(stop="") if any(call.state == "running" for call in calls) else run
            if lock(self._leased) is None or not wanted.update(saved_text=text):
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
            if lock(self._leased) is None:
                raise Stopped
            # As in a send: a deleter now waits for this link, or has already won.
            if not Media.objects.filter(pk=media_id, state=Media.State.READY).update(state=F("state")):
                raise FileNotFoundError("The file was deleted before it could be attached.")
            links = MessageMedia.objects.filter(message=self._run.draft_id)
            links.get_or_create(
                message_id=self._run.draft_id, media_id=media_id, defaults={"position": links.count()}
            )


def _new_call(answer: Message, call: job.ToolCall) -> ToolCall:
    answer.call_count += 1
    position = answer.call_count - 1
    return ToolCall(
        id=UUID(call.id), message_id=answer.id, position=position, name=call.name, after=call.after
    )
