"""What a query is given and what it gives back. These pass between a worker and its caller."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from agora_agent.documents.markdown import markdown_row
from agora_agent.documents.tables.facts import DATA, Table, shown

MAX_SQL_CHARS = 20_000
# Of CPU time, for the query itself.
QUERY_SECONDS = 5
ONLY_SELECT = "Only one SELECT statement can run, and only on the attached files. A PIVOT needs its IN list."

Chart = Literal["bar", "line", "scatter", "pie"]


class QueryError(Exception):
    """Its message says what went wrong and what to try, for a model to read."""


@dataclass(frozen=True)
class QueryFile:
    name: str
    # Its archive of tables and its text, each where the query may need it.
    tables: Path | None = None
    text: Path | None = None
    # The offset of each label in the text, and the number of the page that it starts.
    labels: Mapping[int, int | None] = field(default_factory=dict)
    # Whether its tables also go by their own names, such as `data`.
    is_main: bool = False

    def names_of(self, table: Table) -> list[str]:
        """The shortest first."""
        own = [table.name, *[DATA] * table.is_data] if self.is_main else []
        return [*own, *[self.name] * table.is_data, f"{self.name}/{table.name}"]


@dataclass(frozen=True)
class Output:
    """A file that was made of a query's rows."""

    name: str
    content_type: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class QueryResult:
    columns: tuple[str, ...]
    # With Python's own types: an amount is a `Decimal`, and a date is a `date`.
    rows: tuple[tuple[Any, ...], ...]
    # Whether the query has rows after these.
    has_more: bool
    # What was skipped or ambiguous in what the query read. A doubt about this result starts "Check:".
    notes: tuple[str, ...] = ()
    # For whoever writes the next query.
    hints: tuple[str, ...] = ()
    outputs: tuple[Output, ...] = ()
    # The names of the files that it read.
    files: tuple[str, ...] = ()

    def as_text(self, *, max_chars: int = 12_000) -> str:
        """A Markdown table, then what was left out and how to get it, then the notes."""
        notes = cut("".join(f"\n- {note}" for note in (*self.notes, *self.hints)), max_chars // 3)
        lines = [cut(markdown_row(self.columns), max_chars // 4), "|" + "---|" * min(len(self.columns), 50)]
        room = max_chars - len(notes) - len("\n".join(lines)) - 200
        for row in self.rows:
            line = markdown_row(["NULL" if cell is None else shown(cell) for cell in row])
            if len(line) > room and len(lines) > 2:
                break
            lines.append(cut(line, max(room, 1)))
            room -= len(line) + 1
        count = len(lines) - 2
        ending = f"{count:,} {'row' if count == 1 else 'rows'}."
        if self.has_more or count < len(self.rows):
            ending = (
                f"Only the first {count:,} rows are shown. Aggregate, filter, or page with LIMIT and OFFSET."
            )
        return "\n".join([*lines, "", ending]) + (f"\nNotes:{notes}" if notes else "")


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text) - limit:,} more characters)"


def reads_lines(sql: str) -> bool:
    return re.search(r"""(?i)(?:\bfrom|\bjoin|,)\s*["']?lines\b""", sql) is not None


def mentions(sql: str, name: str) -> bool:
    """Whether a query may use this name, however it quotes it."""
    bare, name = (re.sub("[\"']", "", each.casefold()) for each in (sql, name))
    return name in bare and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", bare) is not None
