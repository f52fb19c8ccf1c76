"""One read-only SQL statement on one file's tables."""

import math
import re
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from agora_agent.documents.tables.facts import Table, identifier, markdown_row, shown
from agora_agent.documents.tables.grid import listed, quoted
from agora_agent.documents.tables.storing import open_read_only, tables_in
from agora_agent.documents.tables.sums import Average, Sum

MAX_SQL_CHARS = 20_000
_MAX_VALUE_BYTES = 25_000_000
_MAX_CELL_CHARS = 2_000
_MAX_RESULT_CHARS = 2_000_000
_STEPS_BETWEEN_CHECKS = 10_000
_TOKENS = re.compile(r"""'[^']*'|--[^\n]*|/\*.*?\*/|`[^`]*`|\[[^\]]*\]|"((?:[^"]|"")*)\"""", re.DOTALL)
# Such a window can be empty, and then Python crashes in a window function of ours. SQLite's own serve there.
_OWN_FRAME = re.compile(
    r"(?is)\b(?:rows|range|groups)\s+(?:between|\S+\s+(?:preceding|row))\b"
    r"|\bfilter\b.*\bover\b"
)
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_UNSAFE_FUNCTIONS = {"load_extension", "fts3_tokenizer"}
_ONLY_SELECT = "Only one SELECT statement can run, and only on this file's tables."

Cell = str | float | None


class QueryError(Exception):
    """Its message says what went wrong and what to try, for a model to read."""


@dataclass(frozen=True)
class QueryResult:
    columns: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    # Whether the query has rows after these.
    has_more: bool
    # What was skipped or ambiguous in the tables and columns that the query read.
    notes: tuple[str, ...]

    def as_text(self, *, max_chars: int = 12_000) -> str:
        """A Markdown table, then what was left out and how to get it, then the notes."""
        notes = _cut("".join(f"\n- {note}" for note in self.notes), max_chars // 3)
        lines = [_cut(markdown_row(self.columns), max_chars // 4), "|" + "---|" * min(len(self.columns), 50)]
        room = max_chars - len(notes) - len("\n".join(lines)) - 200
        for row in self.rows:
            line = markdown_row("NULL" if cell is None else shown(cell) for cell in row)
            if len(line) > room and len(lines) > 2:
                break
            lines.append(_cut(line, max(room, 1)))
            room -= len(line) + 1
        count = len(lines) - 2
        ending = f"{count:,} {'row' if count == 1 else 'rows'}."
        if self.has_more or count < len(self.rows):
            ending = (
                f"Only the first {count:,} rows are shown. Aggregate, filter, or page with LIMIT and OFFSET."
            )
        return "\n".join([*lines, "", ending]) + (f"\nNotes:{notes}" if notes else "")


def query(database: Path, sql: str, *, max_rows: int = 200, seconds: float = 5.0) -> QueryResult:
    """Run `sql` for at most `seconds` of CPU time. Memory is bounded by the worker that this runs in."""
    if len(sql) > MAX_SQL_CHARS:
        raise QueryError(f"The query is longer than {MAX_SQL_CHARS:,} characters. Shorten it.")
    tables = tables_in(database)
    read: set[tuple[str, str]] = set()
    refused: list[object] = []
    bare_sql = _TOKENS.sub(" ", sql)
    deadline = time.thread_time() + seconds
    with closing(open_read_only(database)) as connection:
        # Sorting must not spill onto the disk.
        connection.execute("PRAGMA temp_store = MEMORY")
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        if not _OWN_FRAME.search(bare_sql):
            for name, kind in (("sum", Sum), ("total", Sum), ("avg", Average)):
                connection.create_window_function(name, 1, partial(kind, refused))
        # SQLite's own know only ASCII.
        for name, change in (("lower", str.lower), ("upper", str.upper)):
            connection.create_function(
                name, 1, lambda cell, to=change: cell if cell is None else to(shown(cell))
            )
        connection.set_authorizer(partial(_authorize, read))
        connection.set_progress_handler(lambda: time.thread_time() > deadline, _STEPS_BETWEEN_CHECKS)
        try:
            cursor = connection.execute(_TOKENS.sub(_strict_name, sql))
            if cursor.description is None:
                raise QueryError(_ONLY_SELECT)
            columns = tuple(column[0].replace("`", '"') for column in cursor.description)
            rows, has_more = _fetch(cursor, max_rows, _largest(tables, read))
        except MemoryError:
            raise QueryError("The query needs too much memory. Filter or aggregate earlier.") from None
        except (sqlite3.Error, ValueError) as error:
            raise QueryError(_advice(error, tables, refused, seconds)) from None
    return QueryResult(columns, rows, has_more, _notes(tables, read, bare_sql))


def _strict_name(token: re.Match[str]) -> str:
    """SQLite takes a misspelt "name" for a string, and answers wrongly. A `name` is an error."""
    return token[0] if token[1] is None else "`" + token[1].replace('""', '"').replace("`", "``") + "`"


def _authorize(
    read: set[tuple[str, str]], action: int, first: str | None, second: str | None, *_: object
) -> int:
    if action == sqlite3.SQLITE_READ:
        read.add(((first or "").lower(), second or ""))
    is_unsafe = action == sqlite3.SQLITE_FUNCTION and second in _UNSAFE_FUNCTIONS
    return sqlite3.SQLITE_OK if action in _READING and not is_unsafe else sqlite3.SQLITE_DENY


def _largest(tables: Sequence[Table], read: set[tuple[str, str]]) -> float:
    """The greatest figure that the query's arithmetic starts from."""
    columns = (c for table in tables for c in table.columns if (table.name.lower(), c.name) in read)
    figures = (figure for c in columns if c.type == "number" for figure in (c.total, c.least, c.greatest))
    return max((abs(figure) for figure in figures if isinstance(figure, float)), default=0)


def _fetch(
    cursor: sqlite3.Cursor, max_rows: int, largest: float
) -> tuple[tuple[tuple[Cell, ...], ...], bool]:
    rows: list[tuple[Cell, ...]] = []
    room = _MAX_RESULT_CHARS
    for row in cursor:
        if len(rows) == max_rows or room < 0:
            return tuple(rows), True
        rows.append(tuple(_tidy(cell, largest) for cell in row))
        room -= len(str(rows[-1]))
    return tuple(rows), False


def _tidy(cell: Cell | bytes, largest: float) -> Cell:
    if isinstance(cell, bytes):
        return f"({len(cell):,} bytes)"
    if isinstance(cell, str):
        return _cut(cell.replace("\0", ""), _MAX_CELL_CHARS)
    if not isinstance(cell, float) or math.isinf(cell):
        return cell
    # The difference of two amounts keeps their noise: 1000000.1 - 1000000 is 0.0999999999767169.
    near = round(cell, 4)
    is_noise = abs(cell - near) <= min(largest * 1e-13, abs(near) * 1e-7 or 1e-10, 1e-6)
    return near + 0.0 if is_noise else float(shown(cell))


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text) - limit:,} more characters)"


def _notes(tables: Sequence[Table], read: set[tuple[str, str]], bare_sql: str) -> tuple[str, ...]:
    notes = []
    names = {name for name, _ in read}
    for table in tables:
        if table.name.lower() in names or (table.is_data and "data" in names):
            used = [column for column in table.columns if (table.name.lower(), column.name) in read]
            found = [f"Column {identifier(c.name)}: {note}" for c in used for note in c.notes] + [
                *table.notes
            ]
            if found:
                notes += [*found, f"{identifier(table.typed_name)} has every row as typed, numbered in _row."]
            has_whole = any(column.type == "integer" for column in used) or "count" in bare_sql.lower()
            if has_whole and "/" in bare_sql and not re.search(r"(?i)\d\.\d|\breal\b", bare_sql):
                notes.append("Dividing integers drops the fraction. Write 1.0 * a / b to keep it.")
    if "data" in names and (others := [identifier(t.name) for t in tables if t.name.lower() not in names]):
        notes.append(f"This query did not read the file's other tables: {listed(others, 10)}.")
    return tuple(dict.fromkeys(notes))


def _advice(error: Exception, tables: Sequence[Table], refused: list[object], seconds: float) -> str:
    message = _cut(str(error), 300)
    if refused:
        return (
            f"Text cannot be added up, and the query tried to add {quoted([str(refused[0])])}. "
            "Use a column of numbers, or turn the text into one with replace() and CAST(... AS REAL). "
            f"{_schema(tables)}"
        )
    if message == "interrupted":
        return (
            f"The query ran for more than {seconds:g} seconds. Avoid cross joins and correlated subqueries."
        )
    if "authoriz" in message or "one statement" in message or "may not be modified" in message:
        return _ONLY_SELECT
    if message.startswith("no such function"):
        return f"{message}. This is SQLite. Dates are ISO text: use strftime('%Y-%m', column) or substr()."
    return (
        f"{message}. This is SQLite: put \"names\" in double quotes and 'text' in single. {_schema(tables)}"
    )


def _schema(tables: Sequence[Table]) -> str:
    described = [
        f"{identifier(table.name)} ({listed([f'{identifier(c.name)} {c.type}' for c in table.columns], 40)})"
        for table in tables
    ]
    return _cut(f"Tables: {listed(described, 20)}.", 3_000)
