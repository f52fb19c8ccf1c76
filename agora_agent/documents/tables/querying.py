"""One read-only SQL statement on the tables of some files, and what must be said of its result."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import duckdb

from agora_agent.documents.tables.database import Database, Relation
from agora_agent.documents.tables.facts import CHECK, Check, Table, identifier, shown
from agora_agent.documents.tables.grid import listed
from agora_agent.documents.tables.outputs import MAX_OUTPUT_ROWS, make_outputs
from agora_agent.documents.tables.results import (
    QUERY_SECONDS,
    Chart,
    QueryError,
    QueryFile,
    QueryResult,
    cut,
)
from agora_agent.documents.workers.process import cpu_limit

_MAX_CELL_CHARS = 2_000
_MAX_RESULT_CHARS = 2_000_000
# A longer table is not queried a second time to see whether a doubt touches the result.
_MAX_RETRIED_ROWS = 100_000
_TOKENS = re.compile(r"""'((?:[^']|'')*)'|"[^"]*"|--[^\n]*|/\*.*?\*/""", re.DOTALL)
_FINAL_SIGMA = re.compile(r"(?<=[ά-ώΐ])Σ(?!\w)")
# What DuckDB says, and what to try then.
_ADVICE = {
    r"\(VARCHAR\)|VARCHAR and type|convert string": "Text is no number or date. TRY_CAST turns it into one.",
    r"\(TIME\b": "For hours since midnight, write epoch(a_time) / 3600.",
    r"\(INTERVAL\)": "For hours, write epoch(an_interval) / 3600.",
    r"\((?:DATE|TIMESTAMP), ": "For a date's parts, write year(day) or strftime(day, '%Y-%m').",
}


def query(
    files: Sequence[QueryFile], sql: str, max_rows: int = 200, save_as: str = "", chart: Chart | None = None
) -> QueryResult:
    """Runs in a worker, which ends if the query passes its limit: DuckDB cannot stop inside a function."""
    literals = [token[1] for token in _TOKENS.finditer(sql) if token[1]]
    # DuckDB takes a final sigma for another letter than a capital one. So it is given only capitals.
    fold = _with_capital_sigma if re.search("[Σςσ]", "".join(literals)) else str
    sql = _TOKENS.sub(lambda token: fold(token[0]) if token[1] else token[0], sql)
    with ExitStack() as resources:
        database = Database(files, sql, resources)
        try:
            with cpu_limit(QUERY_SECONDS):
                database.bind()
            database.load(fold)
            with cpu_limit(QUERY_SECONDS):
                columns, rows = _run(database, MAX_OUTPUT_ROWS if save_as or chart else max_rows)
            if fold is not str:
                rows = [tuple(map(_with_final_sigma, row)) for row in rows]
            outputs, said = make_outputs(columns, rows, save_as, chart)
            with cpu_limit(QUERY_SECONDS):
                notes = [*dict.fromkeys(_notes(database, rows[: max_rows + 1], literals))]
        except (duckdb.OutOfMemoryException, MemoryError):
            raise QueryError("The query needs too much memory. Filter or aggregate earlier.") from None
        except (duckdb.Error, ValueError, OverflowError, RecursionError) as error:
            raise QueryError(_advice(str(error), database, files)) from None
    notes.sort(key=lambda note: not note.startswith(CHECK))
    hints, first = tuple(dict.fromkeys(_hints(database, bool(notes)))), _first(rows, max_rows)
    return QueryResult(
        columns, first, len(first) < len(rows), (*notes, *said), hints, outputs, database.files_read()
    )


def _with_capital_sigma(text: str) -> str:
    return text.replace("ς", "Σ")


def _with_final_sigma(cell: object) -> object:
    return _FINAL_SIGMA.sub("ς", cell) if isinstance(cell, str) else cell


def _run(database: Database, max_rows: int) -> tuple[tuple[str, ...], list[tuple[Any, ...]]]:
    """With one row more than `max_rows`, if there is one."""
    cursor = database.connection.execute(database.sql)
    return tuple(column[0] for column in cursor.description), cursor.fetchmany(max_rows + 1)


def _first(rows: Sequence[tuple[Any, ...]], max_rows: int) -> tuple[tuple[Any, ...], ...]:
    kept, room = [], _MAX_RESULT_CHARS
    for row in rows[:max_rows]:
        kept.append(tuple(map(_tidy, row)))
        if (room := room - len(str(kept[-1]))) < 0:
            break
    return tuple(kept)


def _tidy(cell: object) -> object:
    if isinstance(cell, bytes):
        return f"({len(cell):,} bytes)"
    if isinstance(cell, str | list | dict | tuple):
        return cut(_spelt(cell).replace("\0", ""), _MAX_CELL_CHARS)
    # Without the noise that adding binary fractions leaves in the last digit.
    return float(f"{cell:.14g}") if isinstance(cell, float) else cell


def _spelt(cell: object) -> str:
    if isinstance(cell, dict):
        return "{" + ", ".join(f"{key}: {_spelt(value)}" for key, value in cell.items()) + "}"
    return f"[{', '.join(map(_spelt, cell))}]" if isinstance(cell, list | tuple) else shown(cell)


def _read(database: Database) -> Iterator[tuple[str, Relation, Table, set[str]]]:
    """The stored tables that the query reads, with the columns under their own names."""
    for name, relation in database.relations.items():
        if relation.table and relation.used is not None:
            yield name, relation, relation.table, {relation.aliases.get(each, each) for each in relation.used}


def _notes(database: Database, rows: list[tuple[Any, ...]], literals: list[str]) -> Iterator[str]:
    read = [*_read(database)]
    for name, relation, table, used in read:
        notes = [
            *table.notes,
            *(f"Column {identifier(c.name)}: {n}" for c in table.columns if c.name in used for n in c.notes),
        ]
        for check in table.checks:
            if (check.columns and used.isdisjoint(check.columns)) or not used.isdisjoint(check.unless):
                continue
            if not check.rows:
                notes.append(CHECK * database.aggregates + check.text)
            elif table.rows > _MAX_RETRIED_ROWS or _changes_without(check, name, database, rows):
                notes.append(CHECK + check.text)
        if not any(map(any, rows)):
            wanted = (literal.strip("%").casefold() for literal in literals)
            if word := next((word for word in wanted if len(word) > 2 and word in relation.apart()), None):
                notes.append(
                    f'{CHECK}No row matched, but "{word[:60]}" is in a row that is not part of this table.'
                )
        for note in notes:
            yield note if len(read) == 1 else f"{note} (In {identifier(name)}.)"


def _changes_without(check: Check, name: str, database: Database, rows: list[tuple[Any, ...]]) -> bool:
    database.show(name, check.rows)
    try:
        return sorted(map(repr, _run(database, max(len(rows) - 1, 1))[1])) != sorted(map(repr, rows))
    except duckdb.Error:
        return True
    finally:
        database.show(name)


def _hints(database: Database, has_notes: bool) -> Iterator[str]:
    read = [*_read(database)]
    for name, relation, table, _ in read:
        (file,) = relation.files
        for alias in sorted((relation.used or set()) & relation.aliases.keys() - {"_row"}):
            yield f"{identifier(alias)} is the column {identifier(relation.aliases[alias])}."
        if has_notes:
            yield (
                f"{identifier(name + '_as_typed')} has every row as typed. In both, _row is the row's number."
            )
        tables = database.archives[file.name].tables
        others = [each for each in tables if not any(each is other[2] for other in read)]
        if others and (table.is_data or any(other.name.startswith(f"{table.name}_") for other in others)):
            names = [identifier(file.names_of(each)[0]) for each in others]
            yield f"This query did not read the file's other tables: {listed(names, 10)}."
    for relation in database.relations.values():
        if len(relation.files) > 1 and relation.used is not None and "file" not in relation.used:
            yield f"lines holds {len(relation.files)} files. To count one, filter by its column file."


def _advice(message: str, database: Database, files: Sequence[QueryFile]) -> str:
    message = re.split(r"\n\s*(?:Candidate functions|LINE \d)", message)[0].strip()
    # DuckDB takes an unknown name that ends as a file's does for a path.
    message = re.sub(r"Cannot access file (.*) - file system .*", r"The table \1 does not exist.", message)
    advice = next((advice for said, advice in _ADVICE.items() if re.search(said, message)), "")
    described = [
        f"{identifier(file.names_of(table)[0])} "
        f"({listed([f'{identifier(c.name)} {c.type}' for c in table.columns], 40)})"
        for file in files
        if file.tables
        for table in sorted(
            database.archives[file.name].tables,
            key=lambda t: not any(t is r.table for r in database.relations.values()),
        )
    ]
    return (
        f"{cut(message, 400)}\nThis is DuckDB: put \"names\" in double quotes and 'text' in "
        f"single. {advice}\n"
        f"Tables: {cut(listed([*described, 'lines (file, page, line, text)'], 20), 3_000)}."
    )
