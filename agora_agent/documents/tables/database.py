"""DuckDB, cut off from the disk and the network, and filled with only what one query reads."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import duckdb

from agora_agent.documents.tables.archive import COUNTED, ROWS, Archive
from agora_agent.documents.tables.facts import AS_TYPED, ROW, Column, Table, identifier, shown
from agora_agent.documents.tables.grid import SEPARATOR
from agora_agent.documents.tables.results import ONLY_SELECT, QueryError, QueryFile, mentions
from agora_agent.documents.tables.storing import COLUMNS_TABLE
from agora_agent.documents.workers.process import memory_limit

_SETTINGS: dict[str, Any] = {
    "threads": 1,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # Sorting must not spill onto the disk.
    "temp_directory": "",
    "default_collation": "nocase",
}
# Any other function that gives a table tells of the machine, or changes a setting.
_TABLE_FUNCTIONS = re.compile(
    r"seq_scan|range|generate_series|unnest|json_(each|tree)|duckdb_(tables|columns|views)"
)
_TYPES = {
    "integer": "BIGINT",
    "number": "DOUBLE",
    "duration": "DOUBLE",
    "date": "DATE",
    "datetime": "TIMESTAMP",
    "time": "TIME",
    "boolean": "BOOLEAN",
    "text": "VARCHAR",
}
_LINES_BYTES = 2_000_000
_FACTS = ("type", "unit", "total", "least", "greatest", "empty")
# Gives the cells of these members in batches, packed.
Batches = Callable[[Sequence[str]], Iterator[list[str]]]


@dataclass
class Relation:
    """What a name in the query stands for."""

    # Each column's SQL type, and the member that holds its cells.
    columns: dict[str, tuple[str, str]]
    batches: Batches
    files: Sequence[QueryFile] = ()
    # Of a stored table, unless this is its cells as typed.
    table: Table | None = None
    apart: Callable[[], str] = str
    # The other names that a column answers to, which `*` does not list.
    aliases: dict[str, str] = field(default_factory=dict)
    # The columns that the query reads. None if it does not read the table at all.
    used: set[str] | None = None


def connect(*readable: Path) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config=_SETTINGS | {"memory_limit": f"{memory_limit() * 2 // 3}B"})
    connection.execute("SET allowed_paths = ?::VARCHAR[]", [[*map(str, readable)]])
    connection.execute(
        "SET TimeZone = 'UTC'; SET enable_external_access = false; SET lock_configuration = true"
    )
    return connection


class Database:
    def __init__(self, files: Sequence[QueryFile], sql: str, resources: ExitStack) -> None:
        self.connection = resources.enter_context(connect())
        self.archives = {
            f.name: Archive(resources.enter_context(ZipFile(f.tables))) for f in files if f.tables
        }
        self.sql, self.aggregates = sql, False
        self.relations: dict[str, Relation] = {}
        for name, relation in self._named(files):
            if mentions(sql, name) and name.casefold() not in map(str.casefold, self.relations):
                self.relations[name] = relation()
                self._declare(name)

    def _named(self, files: Sequence[QueryFile]) -> Iterator[tuple[str, Callable[[], Relation]]]:
        facts = []
        for file in sorted((file for file in files if file.tables), key=lambda file: not file.is_main):
            archive = self.archives[file.name]
            for index, table in enumerate(archive.tables):
                for name in file.names_of(table):
                    yield name, partial(_stored, archive, index, file)
                    yield name + AS_TYPED, partial(_as_typed, archive, index, file)
                facts.append((file.names_of(table)[0], table))
        yield COLUMNS_TABLE, partial(_columns, facts)
        yield "lines", partial(_lines, [file for file in files if file.text])

    def _declare(self, name: str) -> None:
        columns = ", ".join(
            f"{identifier(n)} {kind}" for n, (kind, _) in self.relations[name].columns.items()
        )
        self.connection.execute(f"CREATE OR REPLACE TABLE {identifier(name)} ({columns})")

    def bind(self) -> None:
        """Finds the query's mistakes, and what it reads, while the tables are empty."""
        statements = self.connection.extract_statements(self.sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise QueryError(ONLY_SELECT)
        plan = self._plan()
        if plan["error"]:
            for name, relation in self.relations.items():
                for alias, own in relation.aliases.items():
                    if mentions(self.sql, alias):
                        relation.columns[alias] = relation.columns.get(own, ("BIGINT", ROWS))
                self._declare(name)
            plan = self._plan()
        if plan["error"]:
            raise duckdb.Error(plan["error_message"])
        for node in _nodes(plan):
            self.aggregates |= node.get("type") in ("LOGICAL_AGGREGATE_AND_GROUP_BY", "LOGICAL_WINDOW")
            if "sleep_ms" in (node.get("name"), *node.get("qname", {}).get("path", ())):
                raise QueryError(ONLY_SELECT)
            if node.get("type") == "LOGICAL_GET":
                self._note_scan(node)

    def _plan(self) -> dict[str, Any]:
        ((plan,),) = self.connection.execute("SELECT json_serialize_plan(?)", [self.sql]).fetchall()
        return dict(json.loads(plan))

    def _note_scan(self, node: dict[str, Any]) -> None:
        if not _TABLE_FUNCTIONS.fullmatch(function := node["qname"]["path"][-1]):
            raise QueryError(ONLY_SELECT)
        if function == "seq_scan":
            relation, names = self.relations[node["function_data"]["table"]], node["names"]
            read = {names[each["index"]] for each in node["column_indexes"] if each["index"] < len(names)}
            relation.used = read | (relation.used or set())

    def files_read(self) -> tuple[str, ...]:
        read = (relation for relation in self.relations.values() if relation.used is not None)
        return tuple(dict.fromkeys(file.name for relation in read for file in relation.files))

    def load(self, fold: Callable[[str], str]) -> None:
        """`fold` is applied to all text."""
        for number, (name, relation) in enumerate(self.relations.items()):
            if relation.used is None:
                continue
            wanted = {n: each for n, each in relation.columns.items() if n in relation.used}
            if relation.table and any(check.rows for check in relation.table.checks):
                wanted[ROW] = ("BIGINT", ROWS)
            # A count of rows needs some column, and the first will do.
            wanted = wanted or {
                ROW: ("VARCHAR", ROWS if relation.table else next(iter(relation.columns.values()))[1])
            }
            members = [member for _, member in wanted.values()] + [COUNTED] * bool(relation.table)
            cells = ", ".join(f"unnest(string_split(?, chr(31))) AS c{at}" for at in range(len(members)))
            values = ", ".join(
                f"c{at}" if member == "text" else f"(CASE WHEN strlen(c{at}) > 0 THEN c{at} END)::{kind}"
                for at, (kind, member) in enumerate(wanted.values())
            )
            where = f"WHERE coalesce(ascii(c{len(wanted)}), 0) <> ascii('0')" if relation.table else ""
            declared = ", ".join(f"{identifier(n)} {kind}" for n, (kind, _) in wanted.items())
            self.connection.execute(f'CREATE TABLE "/{number}" ({declared}); DROP TABLE {identifier(name)}')
            insert = f'INSERT INTO "/{number}" SELECT {values} FROM (SELECT {cells}) {where}'
            for batch in relation.batches(members):
                self.connection.execute(insert, [*map(fold, batch)])
            self.show(name)

    def show(self, name: str, without_rows: Sequence[int] = ()) -> None:
        """Puts the loaded rows under their name. A column that the query does not read is NULL."""
        relation, number = self.relations[name], [*self.relations].index(name)
        columns = ", ".join(
            identifier(each) if each in (relation.used or ()) else f"NULL::{kind} AS {identifier(each)}"
            for each, (kind, _) in relation.columns.items()
        )
        where = (
            f'WHERE "/{number}".{ROW} NOT IN ({", ".join(map(str, without_rows))})' if without_rows else ""
        )
        self.connection.execute(
            f'CREATE OR REPLACE VIEW {identifier(name)} AS SELECT {columns} FROM "/{number}" {where}'
        )


def _nodes(plan: object) -> Iterator[dict[str, Any]]:
    waiting = [plan]
    while waiting:
        if isinstance(each := waiting.pop(), dict):
            yield each
        waiting += each.values() if isinstance(each, dict) else each if isinstance(each, list) else ()


def _sql_type(column: Column) -> str:
    # With two more places, a median or a percentile of amounts is exact too.
    return f"DECIMAL(38, {column.scale + 2})" if column.scale else _TYPES[column.type]


def _stored(archive: Archive, index: int, file: QueryFile) -> Relation:
    table = archive.tables[index]
    columns = {c.name: (_sql_type(c), archive.member_of(index, at)) for at, c in enumerate(table.columns)}
    aliases = {ROW: ROW}
    # A name without its first parts means more than one without its last.
    for is_ending in (False, True):
        meanings = defaultdict(set)
        for column in table.columns:
            stops = [len(column.headers)] if is_ending else range(len(column.headers))
            for alias in (" ".join(column.headers[start:stop]) for stop in stops for start in range(stop)):
                meanings[alias.casefold()].add(column.name)
        aliases |= {alias: names.pop() for alias, names in meanings.items() if len(names) == 1}
    aliases |= {f"column{gap}{c.position}": c.name for c in table.columns if c.position for gap in "_ "}
    taken = {name.casefold() for name in columns}
    aliases = {alias: name for alias, name in aliases.items() if alias not in taken}
    return Relation(
        columns, partial(archive.batches, index), [file], table, partial(archive.apart, index), aliases
    )


def _as_typed(archive: Archive, index: int, file: QueryFile) -> Relation:
    columns = {name: ("VARCHAR", f"typed {at}") for at, name in enumerate(archive.typed_names[index])}
    return Relation({ROW: ("BIGINT", ROWS)} | columns, partial(archive.batches, index), [file])


def _columns(tables: Sequence[tuple[str, Table]]) -> Relation:
    rows = [
        {
            "table_name": name,
            "name": c.name,
            **{fact: getattr(c, fact) for fact in _FACTS},
            "notes": " ".join(c.notes),
        }
        for name, table in tables
        for c in table.columns
    ]
    kinds = {"total": "DOUBLE", "empty": "BIGINT"}
    return Relation(
        {name: (kinds.get(name, "VARCHAR"), name) for name in ("table_name", "name", *_FACTS, "notes")},
        lambda members: iter([[SEPARATOR.join(shown(row[m]) for row in rows) for m in members]] * bool(rows)),
    )


def _lines(files: Sequence[QueryFile]) -> Relation:
    def batches(members: Sequence[str]) -> Iterator[list[str]]:
        for file in files:
            for batch in _lines_of(file):
                yield [SEPARATOR.join(batch[member]) for member in members]

    kinds = {"file": "VARCHAR", "page": "BIGINT", "line": "BIGINT", "text": "VARCHAR"}
    return Relation({name: (kind, name) for name, kind in kinds.items()}, batches, files)


def _lines_of(file: QueryFile) -> Iterator[dict[str, list[str]]]:
    """Lines are numbered as `read` numbers them. The app's own labels of pages are left out."""
    assert file.text
    number, offset, page = 0, 0, ""
    with file.text.open("rb") as text:
        while lines := text.readlines(_LINES_BYTES):
            batch: dict[str, list[str]] = {"page": [], "line": [], "text": []}
            for line in lines:
                number += 1
                if offset in file.labels:
                    page = shown(file.labels[offset])
                else:
                    batch["page"].append(page)
                    batch["line"].append(str(number))
                    batch["text"].append(line.decode(errors="replace").rstrip("\n").replace(SEPARATOR, " "))
                offset += len(line)
            if batch["line"]:
                yield batch | {"file": [file.name.replace(SEPARATOR, " ")] * len(batch["line"])}
