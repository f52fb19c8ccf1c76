"""What is known of a table, and how a model is told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from decimal import Decimal
from typing import Any, Literal

from agora_agent.documents.markdown import markdown_row

ColumnType = Literal["integer", "number", "date", "datetime", "time", "duration", "boolean", "text"]
NUMERIC = ("integer", "number", "duration")
# The name of a CSV's table, and of another file's first.
DATA = "data"
AS_TYPED = "_as_typed"
COLUMNS_TABLE = "_columns"
ROW = "_row"
CHECK = "Check: "
# A document's table of fewer rows is only named, and no more of them than this.
_FEW_ROWS, _NAMED_TABLES = 50, 8


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    # How many cells are NULL.
    empty: int = 0
    unit: str = ""
    # None where a sum could mislead.
    total: float | None = None
    least: float | str | None = None
    greatest: float | str | None = None
    # Sentences on what was ambiguous or could not be read.
    notes: tuple[str, ...] = ()
    # The decimal places of a number that adds exactly.
    scale: int | None = None
    # Its place among the file's columns, from 1. None for one that the app added.
    position: int | None = None
    # What each row of the header says of it, where several do.
    headers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Check:
    """A reason why a figure may be wrong."""

    text: str
    # Those that it touches. With none, it touches every figure.
    columns: tuple[str, ...] = ()
    # The numbers of the rows in doubt. A result that is the same without them is not touched.
    rows: tuple[int, ...] = ()
    # A query that reads one of these columns has taken care of it.
    unless: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    name: str
    rows: int
    columns: tuple[Column, ...]
    # Sentences on which rows were skipped, and why.
    notes: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    # Whether it also answers to `data`.
    is_data: bool = False
    # Where it stands in a document that is more than tables, such as "page 3".
    place: str = ""

    def to_json(self) -> dict[str, Any]:
        return _without_defaults(self) | {
            "columns": [*map(_without_defaults, self.columns)],
            "checks": [*map(_without_defaults, self.checks)],
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Table":
        parts: dict[str, Any] = {
            "columns": tuple(Column(**_with_tuples(each)) for each in stored["columns"]),
            "checks": tuple(Check(**_with_tuples(each)) for each in stored.get("checks", ())),
        }
        return cls(**_with_tuples(stored) | parts)


def _without_defaults(facts: Column | Check | Table) -> dict[str, Any]:
    return {f.name: value for f in fields(facts) if (value := getattr(facts, f.name)) != f.default}


def _with_tuples(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()}


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value + 0.0:.15g}"
    if isinstance(value, Decimal):
        return f"{value:f}".rstrip("0").rstrip(".") if "." in f"{value:f}" else f"{value:f}"
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def describe(tables: Sequence[Table], *, max_chars: int | None = None) -> str:
    """The tables' columns, figures and notes, as Markdown. What `max_chars` leaves out is named."""
    minor = {*[table.name for table in tables if table.place and table.rows < _FEW_ROWS][_NAMED_TABLES:]}
    tables = [table for table in tables if table.name not in minor]
    ending = "Not all tables, columns and notes are shown. To list the columns: SELECT * FROM _columns"
    whole = "\n\n".join(["\n".join(_lines(table)) for table in tables] + [ending] * bool(minor))
    if max_chars is None or len(whole) <= max_chars:
        return whole
    room = max_chars - len(ending)
    described = []
    for at, table in enumerate(tables):
        share = min(room, max(room // (len(tables) - at), 400))
        lines = []
        for line in _lines(table):
            if (share := share - len(line) - 2) < 0:
                break
            lines.append(line)
        if lines:
            described.append("\n".join(lines))
            room -= len(described[-1]) + 2
    return "\n\n".join([*described, ending])


def _lines(table: Table) -> list[str]:
    alias = f" (also `{DATA}`)" if table.is_data and table.name != DATA else ""
    title = f"Table {identifier(table.name)}{alias}"
    if table.place and table.rows < _FEW_ROWS:
        names = ", ".join(column.name for column in table.columns)
        return [f"{title}, {table.place}: {table.rows:,} rows of {names[:200]}"]
    lines = [
        f"{title}: {table.rows:,} rows, {len(table.columns):,} columns. "
        f"{'' if table.checks else 'The figures cover all rows. '}"
        f"{identifier(table.name + AS_TYPED)} has every row as typed.",
        *(f"- {CHECK}{check.text}" for check in table.checks),
        *(f"- {note}" for note in table.notes),
        *(f"- Column {identifier(c.name)}: {note}" for c in table.columns for note in c.notes),
        "",
        "| Column | Type | Sum | Least | Greatest | Empty |",
        "|---|---|---|---|---|---|",
    ]
    for column in table.columns:
        kind = f"{column.type} ({column.unit})" if column.unit else column.type
        figures = (column.total, column.least, column.greatest, column.empty)
        lines.append(markdown_row([column.name, kind, *map(shown, figures)]))
    return lines
