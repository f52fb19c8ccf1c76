"""From grids to a SQLite file: each table clean, each again as typed, and the facts about them."""

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from agora_agent.documents.tables.columns import Reading, is_figure, read_columns
from agora_agent.documents.tables.facts import AS_TYPED, DATA, Column, Table, identifier
from agora_agent.documents.tables.grid import Grid, Value, check_size, listed, quoted
from agora_agent.documents.tables.layout import Layout, layouts
from agora_agent.documents.tables.numbers import exact_sum, is_currency
from agora_agent.documents.tables.split_tables import side_by_side
from agora_agent.documents.tables.totals import find_totals

_LONGEST_NAME = 120
_ROW = "_row"
_STAND_INS = (-999, -999.9, -9999, -99999)
_OWN_TABLES = ("_facts", "_columns", "_categories")
# A column of text with no more values than this sorts its rows into groups.
_MAX_CATEGORIES = 1000
# Comparing with a literal of the other kind, as in `zip = 2134` or `year = '2024'`, then works.
_AFFINITY = {"integer": "INTEGER", "number": "REAL"}


def store_grids(grids: Sequence[Grid], database: Path) -> tuple[Table, ...]:
    """Write the grids' tables to a new file. There is no file if there is no table."""
    grids = [grid for grid in grids if grid.values]
    for grid in grids:
        check_size(len(grid.values), max(map(len, grid.values)))
    if not grids:
        return ()
    taken = set(_OWN_TABLES)
    names = [_table_name(grid.name or DATA, taken) for grid in grids]
    tables: list[Table] = []
    with closing(_new(database)) as connection:
        first = 0
        for grid, name in zip(grids, names, strict=True):
            if grid is next((each for each in grids if not each.is_hidden), grids[0]):
                first = len(tables)
            found = ((part, layout) for part in side_by_side(grid) for layout in layouts(part))
            for number, (part, layout) in enumerate(found, 1):
                own = name if number == 1 else _table_name(f"{name}_{number}", taken)
                tables.append(_store(connection, own, part, layout))
        return _finish(connection, tables, first)


def merge_databases(named: Sequence[tuple[str, Path]], database: Path) -> tuple[Table, ...]:
    """One file with the tables of several, such as an e-mail's attachments, each under its file's name."""
    if not named:
        return ()
    taken = set(_OWN_TABLES)
    tables = []
    with closing(_new(database)) as connection:
        for file_name, path in named:
            connection.execute("ATTACH ? AS other", (str(path),))
            for table in tables_in(path):
                name = _table_name(file_name if table.name == DATA else f"{file_name}: {table.name}", taken)
                for suffix in ("", AS_TYPED):
                    new, old = identifier(name + suffix), identifier(table.name + suffix)
                    connection.execute(f"CREATE TABLE {new} AS SELECT * FROM other.{old}")
                tables.append(replace(table, name=name, is_data=False))
            connection.execute("DETACH other")
        return _finish(connection, tables, 0)


def _new(database: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(database)
    connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
    return connection


def _finish(connection: sqlite3.Connection, tables: list[Table], first: int) -> tuple[Table, ...]:
    # A sheet that is itself named "data" keeps its name.
    first = next((at for at, table in enumerate(tables) if table.name.lower() == DATA), first)
    tables[first] = replace(tables[first], is_data=True)
    for suffix in ("", AS_TYPED):
        source = identifier(tables[first].name + suffix)
        connection.execute(f"CREATE VIEW IF NOT EXISTS {DATA}{suffix} AS SELECT * FROM {source}")
    _store_facts(connection, tables)
    connection.commit()
    return tuple(tables)


def open_read_only(database: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{database.resolve().as_uri()}?mode=ro&immutable=1", uri=True)


def tables_in(database: Path) -> tuple[Table, ...]:
    with closing(open_read_only(database)) as connection:
        return tuple(
            Table.from_json(json.loads(row[0])) for row in connection.execute("SELECT * FROM _facts")
        )


def _store_facts(connection: sqlite3.Connection, tables: Sequence[Table]) -> None:
    _create(connection, "_facts", ["facts"], [(json.dumps(table.to_json()),) for table in tables])
    rows = [
        (table.name, c.name, c.type, c.unit, c.total, c.least, c.greatest, c.empty, " ".join(c.notes))
        for table in tables
        for c in table.columns
    ]
    names = ["table_name", "name", "type", "unit", "total", "least", "greatest", "empty", "notes"]
    _create(connection, "_columns", names, rows)
    categories = []
    for table in tables:
        for name in (column.name for column in table.columns if column.type == "text"):
            sql = f"SELECT DISTINCT {identifier(name)} FROM {identifier(table.name)} LIMIT ?"
            found = connection.execute(sql, (_MAX_CATEGORIES + 1,)).fetchall()
            if len(found) <= min(_MAX_CATEGORIES, table.rows // 2):
                categories += [(table.name, name, value) for (value,) in found if value]
    _create(connection, "_categories", ["table_name", "name", "value"], categories)


def _create(connection: sqlite3.Connection, name: str, columns: list[str], rows: Iterable[Any]) -> None:
    connection.execute(f"CREATE TABLE {identifier(name)} ({', '.join(columns)})")
    connection.executemany(f"INSERT INTO {identifier(name)} VALUES ({', '.join('?' * len(columns))})", rows)


def _unique(wanted: str, taken: set[str]) -> str:
    name = wanted = " ".join(wanted.replace("\0", "").split())[:_LONGEST_NAME] or "_"
    number = 1
    while name.lower() in taken:
        number += 1
        name = f"{wanted}_{number}"
    taken.add(name.lower())
    return name


def _table_name(wanted: str, taken: set[str]) -> str:
    # SQLite keeps names that start with "sqlite_" for itself.
    if wanted.strip().lower().startswith("sqlite_") or wanted.strip().lower().endswith(AS_TYPED):
        wanted = f"({wanted})"
    return _unique(wanted, taken)


def _columns_of(rows: Iterable[Sequence[Any]], width: int) -> list[Sequence[Any]]:
    columns: list[Sequence[Any]] = list(zip_longest(*rows, fillvalue=""))
    return columns + [("",) * len(columns[0] if columns else ())] * (width - len(columns))


def _store(connection: sqlite3.Connection, name: str, grid: Grid, layout: Layout) -> Table:
    span = slice(layout.span.start, layout.span.stop)
    width = max(map(len, grid.typed[span]))
    taken = {_ROW}
    names = [_unique(layout.names.get(at) or f"column_{at + 1}", taken) for at in range(width)]
    _create(
        connection,
        name + AS_TYPED,
        [f"{_ROW} INTEGER PRIMARY KEY", *(f"{identifier(each)} TEXT" for each in names)],
        zip(grid.numbers[span], *_columns_of(grid.typed[span], width), strict=True),
    )
    notes = [*grid.notes, *layout.notes]
    readings = _read_body(grid, layout, names, notes)
    for at, reading in readings.items():
        if reading.type == "text" and (currencies := _currencies(reading)):
            notes.append(
                f"The rows are in several currencies ({listed(currencies)}), so a sum of amounts must "
                f"group by {identifier(names[at])}."
            )
    columns, values = [], []
    for at, reading in readings.items():
        column = _facts(names[at], reading, layout.units.get(at, ""))
        columns.append(column)
        values.append(reading.values)
        if reading.units and len(columns) < width * 2 < 2000:
            units = _unique(f"{column.name}_unit", taken)
            columns.append(Column(units, "text", reading.units.count(None)))
            values.append(reading.units)
    declared = [f"{identifier(column.name)} {_AFFINITY.get(column.type, 'TEXT')}" for column in columns]
    _create(connection, name, declared, zip(*values, strict=True))
    return Table(name, len(layout.body), tuple(columns), (*_skipped(grid, layout), *notes))


def _read_body(grid: Grid, layout: Layout, names: list[str], notes: list[str]) -> dict[int, Reading]:
    """Each column by its position, after moving the totals from the layout's body to its skipped rows."""

    def read() -> tuple[dict[int, Sequence[Value]], list[Reading]]:
        everything = _columns_of([grid.values[at] for at in layout.body], len(names))
        columns = {
            at: cells
            for at, cells in enumerate(everything)
            if at in layout.names or any(str(cell).strip() for cell in cells)
        } or {0: everything[0]}
        rows = [grid.numbers[at] for at in layout.body]
        wanted = [names[at] for at in columns]
        return columns, read_columns(wanted, [*columns.values()], rows, is_continental=grid.is_continental)

    columns, readings = read()
    gaps = [place for place, at in enumerate(layout.body) if at in grid.gaps]
    # Notes and sums that someone typed beside the table say nothing of its rows.
    last_named = max(layout.names, default=len(names))
    own = sum(at <= last_named for at in columns)
    totals = find_totals([*columns.values()][:own], readings[:own], gaps)
    if doubtful := [layout.body[place] for place in totals.doubtful]:
        notes.append(f"Counted as data, but perhaps a total or a note: {_cited(grid, doubtful)}.")
    if totals.skipped:
        layout.skipped |= {layout.body[place]: reason for place, reason in totals.skipped.items()}
        layout.body = [at for at in layout.body if at not in layout.skipped]
        del columns, readings
        columns, readings = read()
    if not grid.name and max(columns) > last_named:
        long = [at for at in layout.body if "".join(grid.typed[at][last_named + 1 :]).strip()]
        notes.append(
            "More cells than the header has names, so values may stand in the wrong columns "
            f"and sums may be wrong: {_cited(grid, long)}."
        )
    if short := [] if grid.name else _shifted(grid, layout, dict(zip(columns, readings, strict=True))):
        notes.append(
            "Fewer cells than the header has names, so values may stand in the wrong columns "
            f"and sums may be wrong: {_cited(grid, short)}."
        )
    return dict(zip(columns, readings, strict=True))


def _shifted(grid: Grid, layout: Layout, readings: dict[int, Reading]) -> list[int]:
    """Short rows with a figure among words. Other short rows only lack their last, empty cells."""
    words = [at for at, reading in readings.items() if reading.type == "text"]
    width = max(layout.names, default=0) + 1
    short = [at for at in layout.body if len(grid.values[at]) < width]
    if len(short) * 2 > len(layout.body):
        return []
    full = next((grid.values[at] for at in layout.body if len(grid.values[at]) >= width), ())
    words = [at for at in words if at < len(full) and not is_figure(full[at])]
    return [
        at
        for at in short
        if any(map(is_figure, (grid.values[at][n] for n in words if n < len(grid.values[at]))))
    ]


def _currencies(reading: Reading) -> list[str]:
    """Those that a column names, if it is a column of currencies and they differ."""
    found = set(reading.values) - {None}
    is_such = 1 < len(found) < 200 and all(len(each) <= 3 for each in found)
    return sorted(found) if is_such and sum(map(is_currency, found)) * 2 >= len(found) else []


def _cited(grid: Grid, rows: Sequence[int]) -> str:
    cited = [f"row {grid.numbers[at]} {quoted(grid.typed[at])}" for at in rows[:4]]
    return ", ".join(cited) + (f" and {len(rows) - 4:,} more" if len(rows) > 4 else "")


def _skipped(grid: Grid, layout: Layout) -> list[str]:
    by_reason = defaultdict(list)
    for at in sorted(layout.skipped):
        by_reason[layout.skipped[at]].append(at)
    notes = [f"Skipped as {reason}: {_cited(grid, rows)}." for reason, rows in by_reason.items()]
    if layout.body and (gaps := sum(layout.body[0] < at <= layout.body[-1] for at in grid.gaps)):
        notes.append(f"Skipped empty rows in {gaps:,} {'place' if gaps == 1 else 'places'}.")
    if len(layout.span) < len(grid.values):
        first, last = grid.numbers[layout.span[0]], grid.numbers[layout.span[-1]]
        notes.append(f"This table is rows {first} to {last}. The other rows are in tables of their own.")
    return notes


def _facts(name: str, reading: Reading, unit: str) -> Column:
    filled = [value for value in reading.values if value is not None]
    column = Column(name, reading.type, len(reading.values) - len(filled), reading.unit or unit)
    notes = list(reading.notes)
    if reading.unit == "%":
        notes.append("Percentages are fractions: 12.5% is 0.125.")
    if reading.units:
        units = listed(sorted({each or "none" for each in reading.units}))
        notes.append(f"It mixes units ({units}), so a sum must group by {identifier(name + '_unit')}.")
    elif filled and reading.type != "text":
        column = replace(column, least=min(filled), greatest=max(filled))
        if reading.type == "integer":
            column = replace(column, total=sum(filled))
        elif reading.type == "number" and (magnitude := sum(map(abs, filled))) < math.inf:
            column = replace(column, total=exact_sum(math.fsum(filled), magnitude))
    if column.least in _STAND_INS:
        notes.append(f"{column.least:g} is counted as a number, but may stand for no value.")
    if isinstance(column.total, int) and abs(column.total) >= 2**63:
        column = replace(column, total=float(column.total))
    return replace(column, notes=tuple(notes))
