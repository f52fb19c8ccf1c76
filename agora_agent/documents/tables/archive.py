"""A file's tables on disk: a zip of their columns as text, so that a query unpacks only those that it reads.

The members of table 0 are `0/counted`, `0/rows`, `0/typed 0`, `0/values 0` and so on, in batches.
"""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from zipfile import ZipFile

from agora_agent.documents.tables.building import Built
from agora_agent.documents.tables.facts import Table
from agora_agent.documents.tables.grid import SEPARATOR

COUNTED, ROWS = "counted", "rows"
_BATCH_ROWS = 50_000
_BATCH = re.compile(rf"(?:[^\x1f]*+\x1f){{1,{_BATCH_ROWS}}}+")
_MAX_ROWS_APART = 2000


def write_table(archive: ZipFile, index: int, built: Built) -> None:
    body, grid = built.body, built.body.grid

    def write(member: str, packed: str) -> None:
        for number, batch in enumerate(_BATCH.finditer(packed + SEPARATOR)):
            archive.writestr(f"{index}/{member}/{number}", batch[0][:-1].encode(errors="replace"))

    # A batch's flags stop at its last skipped row.
    for number, start in enumerate(range(0, body.size, _BATCH_ROWS)):
        flags = body.counted[start : start + _BATCH_ROWS].rstrip(b"\1")
        archive.writestr(f"{index}/{COUNTED}/{number}", SEPARATOR.join(map(str, flags)))
        rows = body.row_numbers[start : start + _BATCH_ROWS]
        archive.writestr(f"{index}/{ROWS}/{number}", SEPARATOR.join(map(str, rows)))
    for at in range(grid.typed.width):
        write(f"typed {at}", grid.typed.packed(at, body.layout.span))
    for at, reading in enumerate(built.readings):
        if not reading.is_as_typed:
            write(f"values {at}", reading.packed)
    outside = chain(
        sorted(body.layout.skipped), range(body.start), range(body.layout.span.stop, len(grid.typed))
    )
    apart = "\n".join(cell[:200] for at in islice(outside, _MAX_ROWS_APART) for cell in grid.typed[at][:20])
    archive.writestr(f"{index}/apart", apart.casefold().encode(errors="replace"))


def write_facts(archive: ZipFile, tables: Sequence[Table], typed_names: Sequence[Sequence[str]]) -> None:
    archive.writestr("facts", json.dumps([[*map(Table.to_json, tables)], typed_names]))


class Archive:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        stored, self.typed_names = json.loads(archive.read("facts"))
        self.tables = [*map(Table.from_json, stored)]

    @cached_property
    def _members(self) -> set[str]:
        return set(self._archive.namelist())

    def member_of(self, index: int, column: int) -> str:
        """A column that needed no change is stored once."""
        if f"{index}/values {column}/0" in self._members:
            return f"values {column}"
        return f"typed {(self.tables[index].columns[column].position or 1) - 1}"

    def batches(self, index: int, members: Sequence[str]) -> Iterator[list[str]]:
        number = 0
        while f"{index}/{COUNTED}/{number}" in self._members:
            yield [self._archive.read(f"{index}/{member}/{number}").decode() for member in members]
            number += 1

    def apart(self, index: int) -> str:
        """The cells of the rows that are not in the table, in lower case."""
        return self._archive.read(f"{index}/apart").decode()
