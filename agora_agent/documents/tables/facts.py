"""What is known of a table, and how a model is told."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

ColumnType = Literal["integer", "number", "date", "datetime", "text"]
# The name of a CSV's table, and of a workbook's first.
DATA = "data"
AS_TYPED = "_as_typed"


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    # How many cells are NULL.
    empty: int
    unit: str = ""
    total: float | None = None
    least: float | str | None = None
    greatest: float | str | None = None
    # Sentences on what was ambiguous or could not be read.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    name: str
    rows: int
    columns: tuple[Column, ...]
    # Sentences on which rows were skipped, and why.
    notes: tuple[str, ...] = ()
    # Whether it also answers to `data`.
    is_data: bool = False

    @property
    def typed_name(self) -> str:
        """The table of every row as typed, skipped ones too. `_row` has the row's number."""
        return self.name + AS_TYPED

    def to_json(self) -> dict[str, Any]:
        columns = [{**asdict(column), "notes": list(column.notes)} for column in self.columns]
        return {**vars(self), "columns": columns, "notes": list(self.notes)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Table":
        columns = tuple(Column(**{**each, "notes": tuple(each["notes"])}) for each in stored["columns"])
        return cls(**{**stored, "columns": columns, "notes": tuple(stored["notes"])})


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value + 0.0:.15g}"
    return "" if value is None else str(value)


def markdown_row(cells: Iterable[str]) -> str:
    row = " | ".join([cell.replace("|", "\\|") for cell in cells])
    return f"| {row} |".replace("\r\n", "\n").replace("\r", "\n").replace("\n", "<br>")


def describe(tables: Sequence[Table], *, max_chars: int | None = None) -> str:
    """The tables' columns, figures and notes, as Markdown. What `max_chars` leaves out is named."""
    lengths = [len("\n".join(_lines(table))) + 2 for table in tables]
    if max_chars is None or sum(lengths) <= max_chars:
        return "\n\n".join("\n".join(_lines(table)) for table in tables)
    ending = "Not all tables, columns and notes are shown. To list the columns: SELECT * FROM _columns"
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
    lines = [
        f"Table {identifier(table.name)}{alias}: {table.rows:,} rows, {len(table.columns):,} columns. "
        f"The figures cover all rows. {identifier(table.typed_name)} has every row as typed.",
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
