"""DuckDB, cut off from the disk and the network, and filled with only what one query reads."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import duckdb

from agora_agent.documents.tables.archive import COUNTED
from agora_agent.documents.tables.facts import ROW, identifier
from agora_agent.documents.tables.folding import (
    kept_apart,
    letters_to_fold,
    nodes_in,
    with_folded_comparisons,
)
from agora_agent.documents.tables.relations import Relation
from agora_agent.documents.tables.results import ONLY_SELECT, QueryError, mentions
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
_MAX_COMPARED_COLUMNS = 20


def connect(*readable: Path) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config=_SETTINGS | {"memory_limit": f"{memory_limit() * 2 // 3}B"})
    connection.execute("SET allowed_paths = ?::VARCHAR[]", [[*map(str, readable)]])
    connection.execute(
        "SET TimeZone = 'UTC'; SET enable_external_access = false; SET lock_configuration = true"
    )
    return connection


class Database:
    """Call `bind`, then `load`, then `run`."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, sql: str, relations: dict[str, Relation]
    ) -> None:
        self._connection, self._sql, self.relations = connection, sql, relations
        # Those of the result.
        self.columns: tuple[str, ...] = ()
        self.aggregates = False
        # What folding could not settle.
        self.doubts: list[str] = []

    def bind(self) -> None:
        """Finds the query's mistakes, and what it reads, while the tables are empty."""
        statements = self._connection.extract_statements(self._sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise QueryError(ONLY_SELECT)
        if (plan := self._plan())["error"]:
            for relation in self.relations.values():
                for alias, own in relation.aliases.items():
                    if mentions(self._sql, alias):
                        relation.columns[alias] = relation.columns.get(own, "BIGINT")
            if (plan := self._plan())["error"]:
                raise duckdb.Error(plan["error_message"])
        for node in nodes_in(plan):
            self.aggregates |= node.get("type") in ("LOGICAL_AGGREGATE_AND_GROUP_BY", "LOGICAL_WINDOW")
            if "sleep_ms" in (node.get("name"), *node.get("qname", {}).get("path", ())):
                raise QueryError(ONLY_SELECT)
            if node.get("type") == "LOGICAL_GET":
                self._note_scan(node)
        self.columns = tuple(self._connection.sql(self._sql).columns)

    def _create(self, name: str, columns: Mapping[str, str]) -> None:
        declared = ", ".join(f"{identifier(column)} {kind}" for column, kind in columns.items())
        self._connection.execute(f"CREATE OR REPLACE TABLE {identifier(name)} ({declared})")

    def _plan(self) -> dict[str, Any]:
        for name, relation in self.relations.items():
            self._create(name, relation.columns)
        ((plan,),) = self._connection.execute("SELECT json_serialize_plan(?)", [self._sql]).fetchall()
        return dict(json.loads(plan))

    def _note_scan(self, node: dict[str, Any]) -> None:
        if not _TABLE_FUNCTIONS.fullmatch(function := node["qname"]["path"][-1]):
            raise QueryError(ONLY_SELECT)
        if function == "seq_scan":
            relation, names = self.relations[node["function_data"]["table"]], node["names"]
            read = {names[each["index"]] for each in node["column_indexes"] if each["index"] < len(names)}
            relation.used = read | (relation.used or set())

    def load(self) -> None:
        letters, texts = letters_to_fold(self._sql), list[str]()
        for name, relation in self.relations.items():
            if relation.used is None:
                continue
            wanted = {column: kind for column, kind in relation.columns.items() if column in relation.used}
            if relation.stored and (not wanted or any(check.rows for check in relation.stored.facts.checks)):
                wanted[ROW] = "BIGINT"
            # A count of rows needs some column.
            wanted = wanted or dict([*relation.columns.items()][:1])
            names = [relation.aliases.get(column, column) for column in wanted]
            names += [COUNTED] * bool(relation.stored)
            cells = ", ".join(f"unnest(string_split(?, chr(31))) AS c{at}" for at in range(len(names)))
            # An empty line is a text, and an empty cell is not.
            values = ", ".join(
                f"c{at}" if (name, column) == ("lines", "text") else f"if(strlen(c{at}) > 0, c{at}, NULL)"
                for at, column in enumerate(wanted)
            )
            where = f"WHERE coalesce(ascii(c{len(wanted)}), 0) <> ascii('0')" if relation.stored else ""
            self._create(f"/{name}", wanted)
            insert = f"INSERT INTO {identifier('/' + name)} SELECT {values} FROM (SELECT {cells}) {where}"
            for batch in relation.batches(names):
                letters.update(*map(letters_to_fold, batch))
                self._connection.execute(insert, batch)
            self._connection.execute(f"DROP TABLE {identifier(name)}")
            self.show(name)
            words = (column for column, kind in wanted.items() if kind == "VARCHAR" and relation.stored)
            texts += (f"SELECT {identifier(column)} FROM {identifier(name)}" for column in words)
        if letters:
            sql, self._sql = self._sql, with_folded_comparisons(self._connection, self._sql, letters)
            self.doubts += kept_apart(self._connection, sql, texts[:_MAX_COMPARED_COLUMNS])

    def show(self, name: str, without_rows: Sequence[int] = ()) -> None:
        """Puts the loaded rows under their name. A column that the query does not read is NULL."""
        relation = self.relations[name]
        columns = ", ".join(
            identifier(each) if each in (relation.used or ()) else f"NULL::{kind} AS {identifier(each)}"
            for each, kind in relation.columns.items()
        )
        where = f"WHERE loaded.{ROW} NOT IN ({', '.join(map(str, without_rows))})" if without_rows else ""
        rows = f"SELECT {columns} FROM {identifier('/' + name)} AS loaded {where}"
        self._connection.execute(f"CREATE OR REPLACE VIEW {identifier(name)} AS {rows}")

    def run(self, max_rows: int) -> list[tuple[Any, ...]]:
        """With one row more than `max_rows`, if there is one."""
        return self._connection.execute(self._sql).fetchmany(max_rows + 1)
