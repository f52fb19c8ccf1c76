"""Renders stored messages for one model. No file can make this fail: it becomes a placeholder instead."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import takewhile
from logging import getLogger

from agora_agent._internal.redaction import describe
from agora_agent.files import PDF, Copy, is_text
from agora_agent.llm.costs import Costs
from agora_agent.llm.delivery import shortfalls
from agora_agent.llm.delivery.choice import (
    Capacity,
    Choice,
    Overrides,
    after_refusals,
    choose,
    lesser,
    sees_images,
)
from agora_agent.llm.delivery.fitting import cut_to_tokens, delimited, shares
from agora_agent.llm.delivery.parts import MediaPart, SentFile, SentMessage, Shortfall, kind_of
from agora_agent.llm.delivery.sources import Source
from agora_agent.llm.targets import Target

logger = getLogger("agora_agent")

_MAX_SCAN_PAGES = 10
_LONGEST_SHORTFALL = shortfalls.cut(
    10**8, f"{10**9:,} pages", shortfalls.pdf_as_text(shortfalls.REQUEST_FULL)
)


@dataclass(frozen=True)
class HistoryMessage:
    role: str
    text: str
    files: Sequence[Source] = ()


@dataclass
class _Slot:
    """One file in one message."""

    source: Source
    choice: Choice
    # For a scan that goes as images, those that the request has room for.
    pages: Sequence[Copy] = ()


@dataclass(frozen=True)
class _Plan:
    message: HistoryMessage
    slots: list[_Slot]
    # All but the text of its documents.
    fixed_cost: int


class Renderer:
    """`room` is the most tokens that one message may take.

    A message's documents are cut by `room` alone, so it renders the same on every turn. `interruptions`
    are errors that say nothing of a file, and pass through.
    """

    def __init__(self, target: Target, room: int, interruptions: tuple[type[Exception], ...] = ()) -> None:
        self.target = target
        self.costs = Costs(target.profile)
        self._room = room
        self._interruptions = interruptions
        self._broken: dict[str, Shortfall] = {}

    def estimates(self, messages: Sequence[HistoryMessage], overrides: Overrides) -> Iterator[int]:
        """Each message's cost, newest first, from facts recorded at upload.

        Only a document that has none, such as a PDF that goes as text, is read.
        """
        capacity = Capacity(self.target.profile)
        for message in reversed(messages):
            plan = self._plan(message, overrides, capacity)
            yield plan.fixed_cost + sum(self._allowances(plan, self._recorded_size))

    def render(
        self, messages: Sequence[HistoryMessage], overrides: Overrides, budget: int
    ) -> list[SentMessage]:
        capacity = Capacity(self.target.profile)
        plans = []
        for message in reversed(messages):
            plans.append(plan := self._plan(message, overrides, capacity))
            for slot, allowance in zip(plan.slots, self._allowances(plan, self._exact_size), strict=True):
                slot.pages = self._scanned_pages(slot, allowance, capacity)
        # Estimates can be short, as when a retry turns a PDF into text. The oldest documents pay for that.
        spare = budget - sum(plan.fixed_cost for plan in plans)
        rendered = []
        for plan in plans:
            allowances = self._allowances(plan, self._exact_size)
            if sum(allowances) > spare:
                allowances = shares(allowances, spare)
            spare -= sum(allowances)
            files = [self._file(*pair) for pair in zip(plan.slots, allowances, strict=True)]
            rendered.append(SentMessage(plan.message.role, plan.message.text, files))
        return rendered[::-1]

    def _plan(self, message: HistoryMessage, overrides: Overrides, capacity: Capacity) -> _Plan:
        slots = [_Slot(source, choose(source, self.target, overrides)) for source in message.files]
        # The costliest native documents turn to text, which can be cut, until the message fits.
        documents = [slot for slot in slots if slot.choice.is_native and _has_text(slot.source)]
        for slot in sorted(documents, key=lambda slot: -self._native_cost(slot.source)):
            if self._native_cost(slot.source) and self._fixed_cost(message, slots) > self._room:
                slot.choice = lesser(slot.source, shortfalls.NO_ROOM)
        for slot in reversed(slots):
            if slot.choice.is_native and not capacity.take(slot.source, slot.choice):
                slot.choice = lesser(slot.source, shortfalls.REQUEST_FULL)
            # A refused file keeps its place in the request, or older ones would move up and undo the retry.
            slot.choice = after_refusals(slot.source, slot.choice, overrides)
        return _Plan(message, slots, self._fixed_cost(message, slots))

    def _allowances(self, plan: _Plan, size_of: Callable[[_Slot], int]) -> list[int]:
        even = shares([size_of(slot) for slot in plan.slots], self._room - plan.fixed_cost)
        return [share // slot.choice.divisor for share, slot in zip(even, plan.slots, strict=True)]

    def _native_cost(self, source: Source) -> int:
        if is_text(source.content_type):
            return source.media.text_tokens or 0
        return self.costs.of_media(source.media)

    def _fixed_cost(self, message: HistoryMessage, slots: Sequence[_Slot]) -> int:
        texts = [message.text] if message.text else []
        cost = 0
        for slot in slots:
            source, choice = slot.source, slot.choice
            if choice.is_native:
                texts.append(_label(source))
                cost += self._native_cost(source)
            elif choice.form == "text":
                texts.append(f"{delimited(source.media.name, '')}\n{_note(_LONGEST_SHORTFALL)}")
            else:
                texts.append(_not_shown(source, choice.cause or shortfalls.UNREADABLE))
        return cost + self.costs.of_message(message.role, texts)

    def _recorded_size(self, slot: _Slot) -> int:
        recorded = slot.source.media.text_tokens
        return recorded if slot.choice.form == "text" and recorded else self._exact_size(slot)

    def _exact_size(self, slot: _Slot) -> int:
        source = slot.source
        if slot.choice.form == "text" and source.media.id not in self._broken:
            with self._reading(source):
                if _is_scan(source):
                    return min(source.pdf.pages, _MAX_SCAN_PAGES) * self._page_cost(source)
                return self.costs.of_text(source.pdf.text if source.content_type == PDF else source.text)
        return 0

    def _page_cost(self, source: Source) -> int:
        label = MediaPart(_page_name(source, _MAX_SCAN_PAGES), "image/jpeg").label
        return self.costs.of_image() + self.costs.of_text(label) + 1

    def _scanned_pages(self, slot: _Slot, allowance: int, capacity: Capacity) -> list[Copy]:
        source = slot.source
        if allowance and capacity.images_left and _is_scan(source) and sees_images(self.target.profile):
            with self._reading(source):
                count = min(_MAX_SCAN_PAGES, allowance // self._page_cost(source), capacity.images_left)
                pages = source.page_images(count) if count else []
                return list(takewhile(lambda page: capacity.take_image(len(page.data)), pages))
        return []

    def _file(self, slot: _Slot, allowance: int) -> SentFile:
        source, choice = slot.source, slot.choice
        if choice.form == "placeholder":
            return _placeholder(source, choice.cause or shortfalls.UNREADABLE)
        if choice.form == "url" and source.url:
            return SentFile(
                source.media, "url", [MediaPart(source.media.name, source.content_type, url=source.url)]
            )
        if source.media.id not in self._broken:
            with self._reading(source):
                if choice.form == "inline":
                    return _inline(source)
                if _is_scan(source):
                    return _scan(source, slot.pages[: allowance // self._page_cost(source)])
                return self._text(source, choice.cause, allowance)
        return _placeholder(source, self._broken[source.media.id])

    def _text(self, source: Source, cause: Shortfall | None, allowance: int) -> SentFile:
        media = source.media
        if source.content_type == PDF:
            text, more = source.pdf.text, source.pdf.pages_read < source.pdf.pages
            shortfall = shortfalls.pdf_as_text(cause) if cause else None
            whole = f"{source.pdf.pages:,} pages"
        else:
            text, shortfall = source.text, None
            more = len(text) < media.text_chars if media.text_chars else len(text) == source.max_chars
            whole = f"{media.text_chars:,}" if media.text_chars else "the file"
        shown = cut_to_tokens(text, allowance, self.costs.of_text)
        if text and not shown:
            return _placeholder(source, shortfalls.NO_ROOM)
        if more or len(shown) < len(text):
            shortfall = shortfalls.cut(len(shown), whole, shortfall)
        body = delimited(media.name, shown)
        return SentFile(media, "text", [f"{body}\n{_note(shortfall)}" if shortfall else body], shortfall)

    @contextmanager
    def _reading(self, source: Source) -> Iterator[None]:
        """A failure marks the file as broken, and the code after the block goes on."""
        try:
            yield
        except self._interruptions:
            raise
        except Exception as error:
            vanished = isinstance(error, FileNotFoundError)
            self._broken[source.media.id] = shortfalls.UNAVAILABLE if vanished else shortfalls.UNREADABLE
            logger.error(
                "Attachment %r could not be read for the model: %s", source.media.id, describe(error)
            )


def _has_text(source: Source) -> bool:
    return source.content_type == PDF or is_text(source.content_type)


def _is_scan(source: Source) -> bool:
    return source.content_type == PDF and not source.pdf.has_text


def _page_name(source: Source, number: int) -> str:
    return f"{source.media.name}, page {number}"


def _scan(source: Source, pages: Sequence[Copy]) -> SentFile:
    if not pages:
        return _placeholder(source, shortfalls.SCAN)
    parts = [
        MediaPart(_page_name(source, number), page.content_type, data=page.data)
        for number, page in enumerate(pages, 1)
    ]
    shortfall = shortfalls.scan_as_images(len(pages), source.pdf.pages)
    return SentFile(source.media, "pages", [*parts, _note(shortfall)], shortfall)


def _inline(source: Source) -> SentFile:
    part = MediaPart(source.media.name, source.content_type)
    if kind_of(source.content_type) == "image":
        part = replace(part, content_type=source.image.content_type, data=source.image.data)
    else:
        part = replace(part, data=source.data)
    return SentFile(source.media, "inline", [part])


def _note(shortfall: Shortfall) -> str:
    return f"({shortfall.reason})"


def _label(source: Source) -> str:
    return MediaPart(source.media.name, source.content_type).label


def _not_shown(source: Source, shortfall: Shortfall) -> str:
    return f"{_label(source)} Not shown. {shortfall.reason}"


def _placeholder(source: Source, shortfall: Shortfall) -> SentFile:
    return SentFile(source.media, "placeholder", [_not_shown(source, shortfall)], shortfall)
