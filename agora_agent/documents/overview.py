"""What a model is shown of a file that does not fit. It is made by code, and is the same on every turn."""

from typing import TYPE_CHECKING

from agora_agent.documents.contents import Contents
from agora_agent.documents.excerpts import ReadResult, span_of
from agora_agent.documents.fitting import BYTES_PER_TOKEN, Count, cut_to_tokens, end_within_tokens
from agora_agent.documents.tables import Table, describe

if TYPE_CHECKING:
    from agora_agent.documents.document import Document

# For the outline, the start and the end together. A table's columns come on top.
TEXT_TOKENS = 2000
TABLE_TOKENS = 3000
_CHARS_PER_TOKEN = 3
_HEADINGS_COST = 40


def tables_of(contents: Contents) -> list[Table]:
    return [Table.from_json(table) for table in contents.tables]


def extent(contents: Contents) -> str:
    """Its size, in the unit that a person would use."""
    if contents.is_table:
        count, unit = sum(table.rows for table in tables_of(contents)), "row"
    else:
        count, unit = len(contents.pages), contents.unit
    if not count:
        count, unit = contents.lines, "line"
    return f"{count:,} {unit}{'s' * (count != 1)}"


def table_facts(contents: Contents, limit: int, count: Count) -> str:
    """Each column's type, sum and range over all rows, and what was skipped or could be read two ways."""
    if not contents.tables:
        return ""
    limit = min(limit, TABLE_TOKENS)
    return cut_to_tokens(describe(tables_of(contents), max_chars=limit * _CHARS_PER_TOKEN), limit, count)


def overview(document: "Document", limit: int, count: Count) -> ReadResult:
    contents = document.contents
    size = extent(contents)
    lines = "" if "line" in size else f", {contents.lines:,} lines"
    opening = f"Overview: {document.content_type}, {size}{lines}, {contents.chars:,} characters."
    left = limit - count(opening) - _HEADINGS_COST
    tables = table_facts(contents, left * 2 // 3, count)
    left = max(0, min(TEXT_TOKENS, left - count(tables)))
    outline = outline_of(contents, left * 2 // 5, count)
    # Each is at most a third of the file, so that they never meet.
    share, third = (left - count(outline)) // 2, contents.size // 3
    span = min(share * BYTES_PER_TOKEN, third)
    start = cut_to_tokens(document.text_between(0, span), share, count) if span else ""
    end = (
        end_within_tokens(document.text_between(contents.size - span, contents.size), share, count)
        if span
        else ""
    )
    end_line = contents.lines - end.rstrip("\n").count("\n")
    blocks = [
        opening,
        tables,
        outline and f"Outline:\n{outline}",
        start and f"It starts:\n{start.rstrip()}",
        end and f"It ends, from line {end_line}:\n{end.rstrip()}",
    ]
    spans = [span_of(start, 0), (contents.size - len(end.encode()), contents.size)]
    return ReadResult("\n\n".join(filter(None, blocks)), spans)


def outline_of(contents: Contents, limit: int, count: Count) -> str:
    """As many upper levels as fit, and an even spread of the next, so that it covers the whole file."""
    entries = [(0, s.start, s.name, 0) for s in contents.sections if s.name]
    entries += [(h.level, h.start, h.title, h.line) for h in contents.headings]
    entries.sort()
    most = min(len(entries), limit // 5)
    while most:
        upper = [entry for entry in entries if entry[0] < entries[most - 1][0]]
        last = [entry for entry in entries if entry[0] == entries[most - 1][0]]
        room = most - len(upper)
        shown = upper + [last[number * len(last) // room] for number in range(room)]
        lines = [
            f"{'#' * level or '-'} {title[:100]} ({_place(contents, start, line)})"
            for level, start, title, line in sorted(shown, key=lambda entry: entry[1])
        ]
        if most < len(entries):
            lines.append(f"({most:,} of {len(entries):,} headings)")
        if count(outline := "\n".join(lines)) <= limit:
            return outline
        most -= 1 + most // 20
    return ""


def _place(contents: Contents, offset: int, line: int) -> str:
    section = contents.section_at(offset)
    return section.place if section and section.number and section.kind != "attachment" else f"line {line}"
