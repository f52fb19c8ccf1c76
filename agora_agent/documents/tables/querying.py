"""One read-only SQL statement on the tables of some files, and what must be said of its result."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import duckdb

from agora_agent.documents.tables.archive import StoredTable, read_tables
from agora_agent.documents.tables.database import Database, connect
from agora_agent.documents.tables.facts import AS_TYPED, CHECK, ROW, Check, identifier, shown
from agora_agent.documents.tables.grid import listed
from agora_agent.documents.tables.outputs import MAX_OUTPUT_ROWS, make_outputs
from agora_agent.documents.tables.relations import Relation, relations_in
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
# What DuckDB says, and what to try then.
_ADVICE = {
    r"\(VARCHAR\)|VARCHAR and type|convert string": "Text is no number or date. TRY_CAST turns it into one.",
    r"\(TIME\b": "For hours since midnight, write epoch(a_time) / 3600.",
    r"\(INTERVAL\)": "For hours, write epoch(an_interval) / 3600.",
    r"\((?:DATE|TIMESTAMP), ": "For a date's parts, write year(day) or strftime(day, '%Y-%m').",
}
# By their files' names.
Tables = Mapping[str, Sequence[StoredTable]]


def query(
    files: Sequence[QueryFile], sql: str, max_rows: int = 200, save_as: str = "", chart: Chart | None = None
) -> QueryResult:
    """Runs in a worker, which ends if the query passes its limit: DuckDB cannot stop inside a function."""
    tables = {file.name: read_tables(file.tables) if file.tables else [] for file in files}
    with connect() as connection:
        database = Database(connection, sql, relations_in(sql, files, tables))
        try:
            with cpu_limit(QUERY_SECONDS):
                database.bind()
            database.load()
            with cpu_limit(QUERY_SECONDS):
                rows = database.run(MAX_OUTPUT_ROWS if save_as or chart else max_rows)
            outputs, said = make_outputs(database.columns, rows, save_as, chart)
            with cpu_limit(QUERY_SECONDS):
                notes = [*dict.fromkeys(_notes(database, sql, rows[: max_rows + 1]))]
        except (duckdb.OutOfMemoryException, MemoryError):
            raise QueryError("The query needs too much memory. Filter or aggregate earlier.") from None
        except (duckdb.Error, ValueError, OverflowError, RecursionError) as error:
            raise QueryError(_advice(str(error), database, files, tables)) from None
    notes.sort(key=lambda note: not note.startswith(CHECK))
    hints, first = tuple(dict.fromkeys(_hints(database, tables, bool(notes)))), _first(rows, max_rows)
    read = (file.name for each in database.relations.values() if each.used is not None for file in each.files)
    return QueryResult(
        database.columns,
        first,
        len(first) < len(rows),
        (*notes, *said),
        hints,
        outputs,
        (*dict.fromkeys(read),),
    )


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


def _read(database: Database) -> list[tuple[str, Relation, StoredTable]]:
    """The stored tables that the query reads."""
    relations = database.relations.items()
    return [(name, each, each.stored) for name, each in relations if each.stored and each.used is not None]


def _notes(database: Database, sql: str, rows: list[tuple[Any, ...]]) -> Iterator[str]:
    read = _read(database)
    yield from (CHECK + doubt for doubt in database.doubts)
    for name, relation, stored in read:
        table, used = stored.facts, {relation.aliases.get(each, each) for each in relation.used or ()}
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
            apart = stored.read(stored.apart).decode()
            wanted = (text.strip("%").casefold() for text in _TOKENS.findall(sql))
            if word := next((word for word in wanted if len(word) > 2 and word in apart), None):
                notes.append(
                    f'{CHECK}No row matched, but "{word[:60]}" is in a row that is not part of this table.'
                )
        for note in notes:
            yield note if len(read) == 1 else f"{note} (In {identifier(name)}.)"


def _changes_without(check: Check, name: str, database: Database, rows: list[tuple[Any, ...]]) -> bool:
    database.show(name, check.rows)
    try:
        return sorted(map(repr, database.run(max(len(rows) - 1, 1)))) != sorted(map(repr, rows))
    except duckdb.Error:
        return True
    finally:
        database.show(name)


def _hints(database: Database, tables: Tables, has_notes: bool) -> Iterator[str]:
    read = _read(database)
    for name, relation, stored in read:
        (file,), table = relation.files, stored.facts
        for alias in sorted((relation.used or set()) & relation.aliases.keys() - {ROW}):
            yield f"{identifier(alias)} is the column {identifier(relation.aliases[alias])}."
        if has_notes:
            yield f"{identifier(name + AS_TYPED)} has every row as typed. In both, _row is the row's number."
        others = [each.facts for each in tables[file.name] if not any(each is other for *_, other in read)]
        if others and (table.is_data or any(other.name.startswith(f"{table.name}_") for other in others)):
            names = [identifier(file.names_of(each)[0]) for each in others]
            yield f"This query did not read the file's other tables: {listed(names, 10)}."
    for relation in database.relations.values():
        if len(relation.files) > 1 and relation.used is not None and "file" not in relation.used:
            yield f"lines holds {len(relation.files)} files. To count one, filter by its column file."


def _advice(message: str, database: Database, files: Sequence[QueryFile], tables: Tables) -> str:
    message = re.split(r"\n\s*(?:Candidate functions|LINE \d)", message)[0].strip()
    # DuckDB takes an unknown name that ends as a file's does for a path.
    message = re.sub(r"Cannot access file (.*) - file system .*", r"The table \1 does not exist.", message)
    advice = next((advice for said, advice in _ADVICE.items() if re.search(said, message)), "")
    named = [relation.stored for relation in database.relations.values()]
    described = [
        f"{identifier(file.names_of(each.facts)[0])} "
        f"({listed([f'{identifier(c.name)} {c.type}' for c in each.facts.columns], 40)})"
        for file in files
        for each in sorted(tables[file.name], key=lambda each: each not in named)
    ]
    return (
        f"{cut(message, 400)}\nThis is DuckDB: put \"names\" in double quotes and 'text' in "
        f"single. {advice}\n"
        f"Tables: {cut(listed([*described, 'lines (file, page, line, text)'], 20), 3_000)}."
    )
