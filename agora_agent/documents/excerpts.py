"""Parts of a document's text, by page, by line or by search, each with the place to cite."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from agora_agent.documents.contents import Section
from agora_agent.documents.contents import Span as Span
from agora_agent.documents.fitting import BYTES_PER_TOKEN, Count, cut_to_tokens
from agora_agent.documents.markdown import UNSHOWN
from agora_agent.documents.refusals import page_list
from agora_agent.errors import AgentError

if TYPE_CHECKING:
    from agora_agent.documents.document import Document

# "7+4000-9" is from 4,000 bytes into line 7, since one line can be longer than a result.
_RANGE = re.compile(r"(\d{1,12})(?:\+(\d{1,12}))?(?:([-–])(\d{0,12}))?")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_MAX_HEADER_BYTES, _SENTENCE_BYTES, _MARK_BYTES = 1000, 160, 32 * 1024
# Or that of a paragraph, or of a table's row.
_SENTENCE_END = re.compile(r"[.!?]\s|[|\n]\n|。")


@dataclass(frozen=True)
class Excerpt:
    """Offsets count bytes."""

    document: "Document"
    start: int
    end: int
    # Of a search's hit: it with the passages beside it.
    around: Span | None = field(default=None, compare=False)

    def __str__(self) -> str:
        """Under a label, which also says what the text before it would have told."""
        before, text = (
            self.document.text_between(max(0, self.start - _MARK_BYTES), self.start),
            self.text.strip(),
        )
        label, section = self.place, self.document.contents.section_at(self.start)
        if section and section.is_ocr:
            label += ", by OCR"
        if mark := UNSHOWN.search(before):
            label += f", starting in {mark[1]} text"
        if section and section.start == self.start and section.has_plain_label:
            text = text.partition("\n")[2]  # The page's own label would say the same.
        elif text.startswith("[") and before.rpartition("\n")[2].strip():
            text = f"… {text}"  # At the start of a line, it could pass for a label.
        return f"[{label}]\n{self.header}{text}"

    @property
    def place(self) -> str:
        """Such as "page 3" or "from line 120"."""
        return self.document.place(self.start)

    @property
    def text(self) -> str:
        return self.document.text_between(self.start, self.end)

    @property
    def header(self) -> str:
        """The header rows of the table that it starts in the middle of, or `""`."""
        contents, rows = self.document.contents, ""
        if (table := contents.table_at(self.start)) and self.start >= table.body:
            rows = self.document.text_between(table.start, min(table.body, table.start + _MAX_HEADER_BYTES))
        # A sheet's or CSV file's text is as it was saved, so only its tables know which rows are headers.
        sheet = contents.section_at(self.start)
        is_past_top = contents.is_table and self.start > (sheet.start if sheet else 0)
        columns = "\n".join(
            f"(Columns of {each.name}: {', '.join(column.name for column in each.columns)})"
            for each in (self.document.tables if is_past_top else ())
            if not sheet or re.fullmatch(rf"{re.escape(sheet.name)}(_\d+)?", each.name)
        )
        return "".join(f"{part.rstrip()}\n" for part in (columns[:_MAX_HEADER_BYTES], rows) if part)

    def in_whole_sentences(self) -> "Excerpt":
        """A search's hit may start or end in the middle of one."""
        if not self.around:
            return self
        section = self.document.contents.section_at(self.start)
        first, last = (section.start, section.end) if section else (0, self.document.contents.size)
        before = self.document.text_between(max(first, self.start - _SENTENCE_BYTES), self.start)
        after = self.document.text_between(self.end, min(last, self.end + _SENTENCE_BYTES))
        # With no sentence's end in reach, whole lines will do.
        lead = _SENTENCE_END.split(before)[-1] if _SENTENCE_END.search(before) else before.split("\n", 1)[-1]
        found = _SENTENCE_END.search(after)
        rest = after[: found.end()] if found else after[: after.rfind("\n") + 1 or None]
        if _SENTENCE_END.fullmatch(self.text[-2:]) or self.text.endswith("。"):
            rest = ""
        return replace(self, start=self.start - len(lead.encode()), end=self.end + len(rest.encode()))


@dataclass(frozen=True)
class ReadResult:
    """As much of a document as fits."""

    text: str
    # The parts of the document's text that it holds.
    spans: Sequence[Span]
    # Such as "Pages 3-5 of 61:".
    heading: str = ""
    # What was left out, and how to ask for it.
    notes: tuple[str, ...] = ()


def span_of(text: str, start: int) -> Span:
    return start, start + len(text.encode())


def pages_named(document: "Document", asked: str) -> list[Section]:
    """`asked` is such as "3-5, 9"."""
    contents = document.contents
    if not (pages := contents.pages):
        raise _invalid(f'{document.name} has no pages. It has {contents.lines} lines: use lines="1-100".')
    chosen = {number for part in asked.split(",") for number in _page_numbers(part, pages)}
    return [page for page in pages if page.number in chosen]


def read_pages(document: "Document", asked: str, limit: int, count: Count) -> ReadResult:
    contents = document.contents
    wanted = pages_named(document, asked)
    texts: list[str] = []
    notes = []
    for page in wanted:
        text = _start_of(document, page.start, page.end, limit, count)
        if (stop := page.start + len(text.encode())) < page.end:
            if not texts:
                texts.append(text)
                rest = f"{_position(document, stop)}-{document.line_at(page.end - 1)}"
                notes.append(f'Cut short. For the rest of this {page.kind}, use lines="{rest}".')
            break
        texts.append(text)
        limit -= count(text) + 1
    numbers = [page.number or 0 for page in wanted]
    shown, missing = numbers[: len(texts)], numbers[len(texts) :]
    if missing:
        notes.append(f"Left out for length: {page_list(missing, contents.unit)}. Ask for them next.")
    notes += [
        f"The page that is printed {asked} is {page.kind} {page.number}."
        for page in contents.pages
        if page.printed == asked and page not in wanted
    ][:1]
    heading = f"{page_list(shown, contents.unit).capitalize()} of {contents.pages[-1].number}:"
    spans = [span_of(text, page.start) for page, text in zip(wanted, texts, strict=False)]
    return ReadResult("\n\n".join(text.strip() for text in texts), spans, heading, tuple(notes))


def read_lines(document: "Document", asked: str, limit: int, count: Count) -> ReadResult:
    total = document.contents.lines
    first, skipped, last = _parse(_THOUSANDS.sub("", asked), total, "line")
    end = document.line_start(last + 1)
    start = min(document.line_start(first) + skipped, end)
    text = _start_of(document, start, end, limit, count)
    shown = text.removesuffix("\n")
    through, stop = first + shown.count("\n"), start + len(text.encode())
    notes = (f'Cut short. To read on, use lines="{_position(document, stop)}-{last}".',) if stop < end else ()
    return ReadResult(shown, [(start, stop)], f"Lines {first}-{through} of {total}:", notes)


def _page_numbers(asked: str, pages: list[Section]) -> Sequence[int]:
    """A number counts from the file's start. "iv", or "printed 16", is the number on the page."""
    if not _RANGE.fullmatch("".join(asked.split())):
        label = asked.casefold().strip().removeprefix("printed").strip()
        if found := [p.number or 0 for p in pages if (p.printed or str(p.number)).casefold() == label]:
            return found
    first, _, last = _parse(asked, pages[-1].number or 0, pages[0].kind)
    return range(first, last + 1)


def _parse(asked: str, total: int, unit: str) -> tuple[int, int, int]:
    if not (found := _RANGE.fullmatch("".join(asked.split()))):
        raise _invalid('Give a number or a range, such as "12" or "12-15".')
    first = int(found[1])
    last = int(found[4] or total) if found[3] else first
    if max(1, first) > min(last, total):
        raise _invalid(f"There is no such {unit}. The file has {total}, counted from 1.")
    return max(1, first), int(found[2] or 0), min(last, total)


def _start_of(document: "Document", start: int, end: int, limit: int, count: Count) -> str:
    text = document.text_between(start, min(end, start + max(1, limit) * BYTES_PER_TOKEN))
    return cut_to_tokens(text, limit, count)


def _position(document: "Document", offset: int) -> str:
    line = document.line_at(offset)
    into = offset - document.line_start(line)
    return f"{line}+{into}" if into else str(line)


def _invalid(message: str) -> AgentError:
    return AgentError("invalid_request", message)
