"""A file's tables on disk. Each column is compressed apart, so that a query unpacks only those that it reads.

After the columns comes an index in JSON, and then the index's size. A zip would cost more than all else
that is done for a small table.
"""

import json
import re
import zlib
from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from agora_agent.documents.tables.facts import ROW, Table
from agora_agent.documents.tables.grid import SEPARATOR

if TYPE_CHECKING:
    from agora_agent.documents.tables.building import Built

# In place of a column's name: "0" for each row that is skipped. A batch's flags stop at its last such row.
COUNTED = ""
_BATCH_ROWS = 50_000
_BATCH = re.compile(rf"(?:[^\x1f]*+\x1f){{1,{_BATCH_ROWS}}}+")
_MAX_ROWS_APART = 2000
_SIZE_BYTES = 8
# An offset in the file, and a length.
Extent = tuple[int, int]


def write_table(file: IO[bytes], built: "Built") -> dict[str, Any]:
    """Gives the table's entry in the index."""
    body, typed, span = built.body, built.body.grid.typed, built.body.layout.span

    def write(data: str | bytes | bytearray) -> Extent:
        encoded = data.encode(errors="replace") if isinstance(data, str) else data
        return file.tell(), file.write(zlib.compress(encoded, 1))

    as_typed = {name: write(typed.packed(at, span)) for at, name in enumerate(body.names)}
    outside = chain(sorted(body.layout.skipped), range(span.start), range(span.stop, len(typed)))
    apart = "\n".join(cell[:200] for at in islice(outside, _MAX_ROWS_APART) for cell in typed[at][:20])
    return {
        "typed": as_typed,
        "values": {
            name: as_typed[name] if column.is_as_typed else write(column.packed())
            for name, column in built.columns.items()
        },
        "row_numbers": write(array("I", body.row_numbers).tobytes()),
        "counted": write(body.counted),
        "apart": write(apart.casefold()),
    }


def write_index(file: IO[bytes], tables: Sequence[Table], entries: Sequence[dict[str, Any]]) -> None:
    size = file.write(json.dumps([*zip(map(Table.to_json, tables), entries, strict=True)]).encode())
    file.write(size.to_bytes(_SIZE_BYTES))


def read_tables(path: Path) -> list["StoredTable"]:
    with path.open("rb") as file:
        end = file.seek(-_SIZE_BYTES, 2)
        file.seek(end - (size := int.from_bytes(file.read())))
        index = json.loads(file.read(size))
    return [StoredTable(path, Table.from_json(facts), **entry) for facts, entry in index]


@dataclass(eq=False)
class StoredTable:
    path: Path
    facts: Table
    # By each column's name.
    typed: Mapping[str, Extent]
    values: Mapping[str, Extent]
    row_numbers: Extent
    counted: Extent
    # The cells of the rows that are not in the table, in lower case.
    apart: Extent

    def read(self, extent: Extent) -> bytes:
        with self.path.open("rb") as file:
            file.seek(extent[0])
            return zlib.decompress(file.read(extent[1]))

    def batches(self, names: Sequence[str], *, as_typed: bool = False) -> Iterator[Sequence[str]]:
        """The same rows of each of these columns, packed. `ROW` and `COUNTED` are columns too."""

        def column(name: str) -> Iterator[str]:
            if name in (ROW, COUNTED):
                numbers = array("I", self.read(self.row_numbers)) if name == ROW else self.read(self.counted)
                for start in range(0, len(numbers), _BATCH_ROWS):
                    batch = numbers[start : start + _BATCH_ROWS]
                    yield SEPARATOR.join(map(str, batch.rstrip(b"\1") if isinstance(batch, bytes) else batch))
            else:
                packed = self.read((self.typed if as_typed else self.values)[name]).decode() + SEPARATOR
                yield from (batch[0][:-1] for batch in _BATCH.finditer(packed))

        return zip(*map(column, names), strict=True)
