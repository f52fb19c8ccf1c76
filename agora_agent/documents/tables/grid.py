"""The cells of a file or a sheet, before anything is known about them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from agora_agent.errors import AgentError

# SQLite allows 2,000, and the table of cells as typed needs one for the row's number.
MAX_COLUMNS = 1_999
MAX_ROWS = 2_000_000
MAX_CELLS = 12_000_000

Value = str | float


@dataclass
class Grid:
    """The rows that hold anything. They may differ in length, and an empty cell is `""`."""

    # Empty for a CSV.
    name: str
    # Each row's number in the sheet, or its first line in the file.
    numbers: list[int]
    typed: Sequence[Sequence[str]]
    # As `typed`, except that a workbook gives numbers in full and dates in ISO form.
    values: Sequence[Sequence[Value]]
    # The positions of the rows that follow an empty one.
    gaps: set[int] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    # Semicolons part the fields where a comma is the decimal sign and the day comes first.
    is_continental: bool = False
    is_hidden: bool = False
    # Each column's place in the sheet, where the empty ones have been left out.
    columns: Sequence[int] = ()


def check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise AgentError(
            "too_large",
            f"A table can have at most {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells.",
        )


def quoted(cells: Iterable[Value], limit: int = 60) -> str:
    """A cell or a row, shortened, to cite in a note."""
    text = " | ".join(filter(None, (" ".join(str(cell).split()) for cell in cells)))
    return f'"{text[:limit]}…"' if len(text) > limit else f'"{text}"'


def listed(items: Sequence[object], limit: int = 5) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(str, items[:limit])) + more
