"""Blocks as one text in Markdown, with the place of each part, heading and table."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import IO

from agora_agent.content._tokens import estimate_tokens
from agora_agent.documents.blocks import (
    Annotations,
    Block,
    Heading,
    Note,
    Paragraph,
    Part,
    TableBlock,
    aside,
    one_line,
    with_brackets,
)
from agora_agent.documents.contents import LINE_MARK_BYTES, Contents, OutlineEntry, Section, TableSpan

_PIECE_CHARS, _PIECE_ROWS = 1024 * 1024, 5000
# These lists are stored with the file's facts, and longer ones help nobody.
_MAX_HEADINGS = _MAX_TABLES = 2000
# How the labels of places start, and then the marks that readers put into a text.
_PLACES = r"(?:(?:on\s+)?page|slide|sheet|slice|attachment|(?:from\s+)?line)\s+\d|attachment:|its start\b"
_COLOURS = "(?:red|orange|yellow|green|blue|purple|pink|grey|white)"
_COLOURED = rf"highlighted [a-z]+(?:, [a-z]+ text)?|{_COLOURS} text"
_NO_TEXT = "no text on this page|this (?:page|slide|sheet) is "
_MARKS = (
    r"(?:comment|deleted|inserted|moved here|moved away)(?: by | on \"|: )"
    rf"|(?:hidden text|perhaps hidden|not filled in|{_COLOURED}): "
    r"|(?:header|footer|text box(?:es)?|formula|chart(?: \([\w, ]*\))?): "
    rf"|picture \d|{_NO_TEXT}"
)
# In a finished text: the app's own words, and then what interrupts a sentence but may hold the file's.
LABELS = re.compile(
    r"\[(?<!\\\[)(?:(?:page|slide|sheet|slice) \d[^:\]\n]*|attachment(?: \d+)?:"
    rf"|(?:{_NO_TEXT})[^\]\n]*|{_COLOURS} (?:row|cell)\]|(?:hidden text|perhaps hidden|{_COLOURED}): "
    r"|(?:inserted|moved here)(?: by [^:\]\n]*)?: )",
    re.IGNORECASE,
)
ASIDES = re.compile(
    r"\[(?<!\\\[)(?:(?:comment|deleted|moved away)(?: by | on \"|: )[^\[\]]*|Picture \d[^\[\]]*|\^\w+"
    r"|\d+(?::\d\d){1,2}(?:, speaker [^\]\n]{1,40})?)\]"
)
# A mark that has not ended, around text which the file does not show.
UNSHOWN = re.compile(
    r"\[(?<!\\\[)((?:perhaps )?hidden|deleted)(?: text| by [^:\]\n]*)?: (?:[^\\\[\]]|\\.?|\[[^\[\]]*\])*+\Z"
)
_PLACE, _PLACE_OR_MARK = (
    re.compile(rf"\[(?<!\\\[)(\s*(?:{words})[^\[\]\n]*)(\]?)", re.IGNORECASE)
    for words in (_PLACES, f"{_PLACES}|{_MARKS}")
)
_MAX_INDENT = 200
_LINE_START = re.compile(r"(?:\A|[\n\v\f\x85\u2028\u2029])[\s\u200b-\u200f\u2060\ufeff]*\Z")


def write_markdown(parts: Sequence[Part], path: Path) -> tuple[Contents, list[int]]:
    """Gives what is known from the text alone, and where each of `parts` starts."""
    with path.open("w+b") as file:
        writer = _Writer(file)
        starts = [writer.add_part(part) for part in parts]
        tokens = writer.flush()
        file.seek(0)
        line_ends = [piece.count(b"\n") for piece in iter(partial(file.read, LINE_MARK_BYTES), b"")]
    contents = Contents(
        size=writer.size,
        chars=writer.chars,
        lines=writer.line - writer.tail.endswith("\n") if writer.size else 0,
        tokens=tokens,
        sections=tuple(writer.sections),
        headings=tuple(writer.headings[:_MAX_HEADINGS]),
        table_spans=tuple(sorted(_longest(writer.tables), key=lambda span: span.start)),
        line_marks=tuple(accumulate(line_ends[:-1], initial=1)),
        times=tuple(writer.times),
    )
    return contents, starts


def label_of(part: Part) -> str:
    """Such as `[Page 5, printed iii]` or `[Sheet 2: Costs]`."""
    if part.kind is None:
        return ""
    number = "" if part.number is None else f" {part.number}"
    printed, name = _printed(part), _escaped(one_line(part.name)).replace("] ", "\\] ")
    details = f"{printed and ', printed '}{printed}{', by OCR' * part.is_ocr}"
    return f"[{part.kind.capitalize()}{number}{details}{name and ': '}{name}]"


def markdown_row(cells: Sequence[str]) -> str:
    row = " | ".join(cells)
    if row.count("|") >= len(cells):
        row = " | ".join([cell.replace("|", "\\|") for cell in cells])
    return f"| {row} |".replace("\r\n", "\n").replace("\r", "\n").replace("\n", "<br>")


def _printed(part: Part) -> str:
    printed = re.sub(r"[\[\]]", "", one_line(part.printed, 20))
    return "" if printed == str(part.number) else printed


def _longest(tables: list[TableSpan]) -> list[TableSpan]:
    return sorted(tables, key=lambda span: span.start - span.end)[:_MAX_TABLES]


def _tidy(text: str) -> str:
    text = text.replace("\x00", "")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _escaped(text: str, *, is_verbatim: bool = False) -> str:
    """A file's own `[Page 2]` becomes `\\[Page 2\\]`. In code or data, only at the start of a line."""

    def escape(found: re.Match[str]) -> str:
        at = found.start()
        if is_verbatim and not _LINE_START.search(text, max(0, at - _MAX_INDENT), at):
            return found[0]
        return f"\\[{found[1]}" + "\\]" * bool(found[2])

    return (_PLACE if is_verbatim else _PLACE_OR_MARK).sub(escape, text)


def _finished(text: str) -> str:
    return with_brackets(_escaped(_tidy(text)))


def _rows(rows: Sequence[Sequence[str]]) -> str:
    """All at once, unless a cell holds something to escape."""
    text = "| " + " |\n| ".join(map(" | ".join, rows)) + " |"
    is_plain = text.count("|") == len(rows) * (len(rows[0]) + 1) and text.count("\n") < len(rows)
    return text if is_plain and "\r" not in text else "\n".join(map(markdown_row, rows))


def _table(block: TableBlock) -> Iterator[str]:
    """Its header, then its body in pieces. Markdown needs a header, so that may be an empty row."""
    rows = block.styled or block.rows
    # A sheet's rows are all of one width, and too many to hold as lines at once.
    if not (width := max(map(len, rows[:1] if block.grid else rows), default=0)):
        return
    even = iter(rows if block.grid else ([*row, *[""] * (width - len(row))] for row in rows))
    first, *more = [*map(markdown_row, islice(even, block.header_rows))] or [markdown_row([""] * width)]
    header = "\n".join([first, "|" + " --- |" * width, *more])
    yield _finished(header + "\n" * (len(rows) > block.header_rows))
    for number, piece in enumerate(iter(lambda: [*islice(even, _PIECE_ROWS)], [])):
        yield "\n" * bool(number) + _finished(_rows(piece))


def _head_and_body(block: Block) -> Iterable[str]:
    """A block's text in pieces. The first is a table's header."""
    if block.verbatim is not None:
        text, at = _escaped(_tidy(block.verbatim), is_verbatim=True), 0
        for _ in range(block.header_rows if isinstance(block, TableBlock) else 0):
            at = text.find("\n", at) + 1 or len(text)
        return text[:at], text[at:]
    match block:
        case TableBlock():
            return _table(block)
        case Heading() if title := " ".join(block.text.split()):
            return "", _finished(f"{'#' * min(6, max(1, block.level))} {title}")
        case Note():
            return "", _finished(aside(block.text))
        case Paragraph():
            return "", _finished(block.text).strip("\n")
    return "", ""


class _Writer:
    def __init__(self, file: IO[bytes]) -> None:
        self.size = self.chars = self._last_block = 0
        self.line = 1
        # The last two characters.
        self.tail = ""
        self.sections: list[Section] = []
        self.headings: list[OutlineEntry] = []
        self.tables: list[TableSpan] = []
        self.times: list[tuple[int, float]] = []
        self._file = file
        # Tokens are counted over long stretches, since each count is rounded.
        self._uncounted: list[str] = []
        self._tokens = self._counted_chars = 0
        # How many line ends must come before the next block.
        self._gap = 0

    def add_part(self, part: Part) -> int:
        self._separate(2 * bool(part.kind))
        start, tokens = self.size, self.flush()
        self._add_blocks(part)
        if part.kind:
            place = (part.kind, part.number, one_line(part.name), start, self.size, self.flush() - tokens)
            annotations = self._last_block if part.blocks and isinstance(part.blocks[-1], Annotations) else 0
            self.sections.append(Section(*place, part.look, _printed(part), part.is_ocr, annotations))
        return start

    def flush(self) -> int:
        """The tokens so far."""
        if self._uncounted:
            self._tokens += estimate_tokens("".join(self._uncounted))
        self._uncounted, self._counted_chars = [], self.chars
        return self._tokens

    def _add_blocks(self, part: Part) -> None:
        if part.kind:
            self._separate(self._gap)
            self._write(label_of(part))
            self._gap = 1
        for each in part.blocks:
            if isinstance(each, Part):
                self._add_blocks(each)
            else:
                self._add_block(each)
        self._gap = 2

    def _add_block(self, block: Block) -> None:
        pieces = iter(_head_and_body(block))
        head, body = next(pieces, ""), next(pieces, "")
        if head or body or isinstance(block, Heading):
            self._separate(self._gap if block.verbatim is not None else self._gap or 2)
        if head or body:
            self._gap = 0 if block.verbatim is not None else 2
        start = self._last_block = self.size
        if block.seconds is not None:
            self.times.append((start, block.seconds))
        if isinstance(block, Heading) and (title := one_line(_finished(block.text))):
            self.headings.append(OutlineEntry(block.level, title, start, self.line))
        self._write(head)
        middle = self.size
        for piece in chain([body], pieces):
            self._write(piece)
        if head and body:
            self.tables.append(TableSpan(start, middle, self.size))

    def _separate(self, line_ends: int) -> None:
        if self.size:
            self._write("\n" * (line_ends - len(self.tail) + len(self.tail.rstrip("\n"))))

    def _write(self, text: str) -> None:
        for start in range(0, len(text), _PIECE_CHARS):
            piece = text[start : start + _PIECE_CHARS]
            self.size += self._file.write(piece.encode(errors="replace"))
            self.chars += len(piece)
            self.line += piece.count("\n")
            self.tail = (self.tail + piece[-2:])[-2:]
            self._uncounted.append(piece)
            if self.chars - self._counted_chars >= _PIECE_CHARS:
                self.flush()
