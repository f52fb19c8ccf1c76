"""What the names in a query stand for: a file's tables, the same as typed, `_columns` and `lines`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from agora_agent.documents.tables.archive import StoredTable
from agora_agent.documents.tables.facts import AS_TYPED, COLUMNS_TABLE, ROW, Column, Table, shown
from agora_agent.documents.tables.grid import SEPARATOR
from agora_agent.documents.tables.results import QueryFile, mentions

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
_COLUMNS = dict.fromkeys(
    ("table_name", "name", "type", "unit", "total", "least", "greatest", "empty", "notes"), "VARCHAR"
) | {"total": "DOUBLE", "empty": "BIGINT"}
_LINES = {"file": "VARCHAR", "page": "BIGINT", "line": "BIGINT", "text": "VARCHAR"}
_BATCH_ROWS = 20_000


@dataclass
class Relation:
    # The SQL type of each column.
    columns: dict[str, str]
    # Gives the cells of some columns in batches, packed.
    batches: Callable[[Sequence[str]], Iterator[Sequence[str]]]
    files: Sequence[QueryFile] = ()
    # None for a table's cells as typed, too.
    stored: StoredTable | None = None
    # The other names that a column answers to, which `*` does not list.
    aliases: dict[str, str] = field(default_factory=dict)
    # The columns that the query reads. None if it does not read the table at all.
    used: set[str] | None = None


def relations_in(
    sql: str, files: Sequence[QueryFile], tables: Mapping[str, Sequence[StoredTable]]
) -> dict[str, Relation]:
    """Those that a query may name. `tables` go by their files' names."""
    named: list[tuple[str, Callable[[], Relation]]] = []
    listing: list[tuple[str, Table]] = []
    for file in sorted(files, key=lambda file: not file.is_main):
        for stored in tables[file.name]:
            for name in (names := file.names_of(stored.facts)):
                named.append((name, partial(_stored, stored, file)))
                named.append((name + AS_TYPED, partial(_as_typed, stored, file)))
            listing.append((names[0], stored.facts))
    texts = [file for file in files if file.text]
    named.append((COLUMNS_TABLE, partial(_of_rows, _COLUMNS, _columns(listing))))
    named.append(("lines", partial(_of_rows, _LINES, _lines(texts), texts)))
    found: dict[str, Relation] = {}
    for name, relation in named:
        if mentions(sql, name) and name.casefold() not in map(str.casefold, found):
            found[name] = relation()
    return found


def _sql_type(column: Column) -> str:
    # With two more places, a median or a percentile of amounts is exact too.
    return f"DECIMAL(38, {column.scale + 2})" if column.scale else _TYPES[column.type]


def _stored(stored: StoredTable, file: QueryFile) -> Relation:
    columns, aliases = stored.facts.columns, {ROW: ROW}
    # A name without its first parts means more than one without its last.
    for is_ending in (False, True):
        meanings = defaultdict(set)
        for column in columns:
            stops = [len(column.headers)] if is_ending else range(len(column.headers))
            for alias in (" ".join(column.headers[start:stop]) for stop in stops for start in range(stop)):
                meanings[alias.casefold()].add(column.name)
        aliases |= {alias: names.pop() for alias, names in meanings.items() if len(names) == 1}
    aliases |= {f"column{gap}{c.position}": c.name for c in columns if c.position for gap in "_ "}
    taken = {column.name.casefold() for column in columns}
    aliases = {alias: name for alias, name in aliases.items() if alias not in taken}
    return Relation({c.name: _sql_type(c) for c in columns}, stored.batches, [file], stored, aliases)


def _as_typed(stored: StoredTable, file: QueryFile) -> Relation:
    columns = {ROW: "BIGINT"} | dict.fromkeys(stored.typed, "VARCHAR")
    return Relation(columns, partial(stored.batches, as_typed=True), [file])


def _of_rows(
    types: dict[str, str], rows: Iterator[Sequence[str]], files: Sequence[QueryFile] = ()
) -> Relation:
    def batches(names: Sequence[str]) -> Iterator[Sequence[str]]:
        while batch := [*islice(rows, _BATCH_ROWS)]:
            columns = dict(zip(types, zip(*batch, strict=True), strict=True))
            yield [SEPARATOR.join(columns[name]) for name in names]

    return Relation(types, batches, files)


def _columns(tables: Sequence[tuple[str, Table]]) -> Iterator[Sequence[str]]:
    for name, table in tables:
        for c in table.columns:
            facts = (name, c.name, c.type, c.unit, c.total, c.least, c.greatest, c.empty, " ".join(c.notes))
            yield [*map(shown, facts)]


def _lines(files: Sequence[QueryFile]) -> Iterator[Sequence[str]]:
    """Lines are numbered as `read` numbers them. The app's own labels of pages are left out."""
    for file in files:
        assert file.text
        name, offset, page = file.name.replace(SEPARATOR, " "), 0, ""
        with file.text.open("rb") as text:
            for number, line in enumerate(text, 1):
                if offset in file.labels:
                    page = shown(file.labels[offset])
                else:
                    yield (
                        name,
                        page,
                        str(number),
                        line.decode(errors="replace").rstrip("\n").replace(SEPARATOR, " "),
                    )
                offset += len(line)
