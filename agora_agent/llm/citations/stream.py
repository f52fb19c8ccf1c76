"""Checks an answer's citations while it is being written."""

import asyncio

from pydantic_ai import messages as pai

from agora_agent._internal.logs import logger
from agora_agent.llm import events
from agora_agent.llm.agent.draft import Draft
from agora_agent.llm.citations.checker import Checker
from agora_agent.llm.citations.claims import Claim, provider_claims, written_claims
from agora_agent.llm.concurrency import off_loop
from agora_agent.llm.delivery.delivery import Delivery
from agora_agent.llm.job import Job, Journal
from agora_agent.llm.messages import storable
from agora_agent.markup.citations import marks_in
from agora_agent.schemas.responses import Citation

# In one answer. Later ones stay plain text.
MAX_CITATIONS = 1000
_PAUSE_SECONDS = 0.1


class CitationStream:
    """Passes the writer's events on, and adds a `Cited` for each citation. The text never waits for one."""

    def __init__(self, job: Job, journal: Journal, draft: Draft, delivery: Delivery) -> None:
        self._job, self._journal, self._draft, self._delivery = job, journal, draft, delivery
        self._checker, self._lock = Checker(delivery.files, job.stop.is_set), asyncio.Lock()
        self._follower: asyncio.Task[None] | None = None
        earlier = job.entries[-1].citations
        self._count, self._rewrites = len(earlier), 0
        # The text before this offset has been looked through.
        self._settled: int = max((each["end"] for each in earlier), default=0)
        # The provider's own in this step, each with whether it still waits.
        self._providers: dict[Claim, bool] = {}
        self._has_grants = False

    def emit(self, event: events.RunEvent) -> None:
        self._journal.emit(event)
        if isinstance(event, events.TextReplaced):
            self._settled, self._providers = min(self._settled, len(event.text)), {}
            self._rewrites += 1
        self._follow()

    def add_providers(self, response: pai.ModelResponse, start: int) -> None:
        """The response's text begins at `start` in the answer."""
        for part in (part for part in response.parts if isinstance(part, pai.TextPart)):
            if (at := self._draft.text.find(storable(part.content), start)) >= 0:
                start = at + len(storable(part.content))
                for claim in provider_claims(part, at, self._delivery.documents_sent):
                    # Others are of the provider's own file store, or of the web.
                    if self._delivery.files.named(claim.name):
                        self._providers.setdefault(claim, True)
        self._follow()

    async def finish_step(self) -> None:
        """Await it before anything else uses the turn's files."""
        await self._check(is_whole=True)
        self.stop()
        self._providers, self._has_grants = {}, False
        self._checker.forget()

    def stop(self) -> None:
        if self._follower:
            self._follower.cancel()

    def _has_news(self) -> bool:
        return (self._delivery.cites and self._count < MAX_CITATIONS) and (
            self._draft.text.find("]", self._settled) >= 0 or any(self._providers.values())
        )

    def _follow(self) -> None:
        async def follow() -> None:
            seen = None
            while seen != (seen := (self._draft.text, len(self._providers))):
                await self._check(is_whole=False)
                await asyncio.sleep(_PAUSE_SECONDS)

        if (self._follower is None or self._follower.done()) and self._has_news():
            self._follower = asyncio.create_task(follow())

    async def _check(self, *, is_whole: bool) -> None:
        async with self._lock:
            if not self._has_news():
                return
            rewrites, waiting = self._rewrites, [claim for claim, waits in self._providers.items() if waits]
            try:
                found, settled = await off_loop(
                    self._job.executor, self._find, self._draft.text, self._settled, waiting, is_whole
                )
            except Exception as error:
                logger.error("The citations of run %s were not checked: %s", self._job.run_id, error)
                return
            if rewrites == self._rewrites:
                self._settled, self._count = max(self._settled, settled), self._count + len(found)
                self._providers |= {claim: False for claim in waiting if claim.end <= settled}
                for citation in found:
                    self._journal.emit(events.Cited(dict(citation)))

    def _find(self, text: str, done: int, waiting: list[Claim], is_whole: bool) -> tuple[list[Citation], int]:
        marks, settled = marks_in(text, is_whole=is_whole)
        # A provider may cite the very words that the model quotes in a citation of its own.
        quoted = [range(mark.start + 1, mark.end + 1) for mark in marks if mark.quote]
        claims = [each for each in waiting if each.end <= settled and not any(each.end in q for q in quoted)]
        marks = [mark for mark in marks if mark.end > done]
        if (marks or claims) and self._delivery.library and not self._has_grants:
            self._delivery.library.check_grants()
            self._has_grants = True
        claims = sorted([*claims, *written_claims(marks, self._delivery.files)], key=lambda each: each.end)
        return list(map(self._checker.check, claims[: MAX_CITATIONS - self._count])), settled
