"""JSON and JSON Lines. The text is as it is, and each list of records in it can be queried."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from agora_agent.documents.blocks import Parsed, Source, TableBlock
from agora_agent.documents.contents import Omission
from agora_agent.documents.readers.delimited import read_with_tables
from agora_agent.documents.tables.grid import BATCH_ROWS, EXACT, Cells, Grid, check_size

_MAX_LISTS = 20
_MAX_DEPTH = 4


def read(source: Source) -> Parsed:
    return read_with_tables(source, _tables)


def _tables(content: str, omissions: list[Omission]) -> Iterator[TableBlock]:
    found = sorted(_lists(_parsed(content, omissions), ""), key=lambda each: -len(each[1]))
    for name, records in found[:_MAX_LISTS]:
        grid = records_grid(records)
        # A short list inside other data, as in a settings file, does not make the file a table.
        is_main = not name or len(str(records[:100])) * max(1, len(records) / 100) > len(content) / 4
        yield TableBlock(grid.typed, name=name, grid=grid if is_main else None, verbatim="")


def _parsed(content: str, omissions: list[Omission]) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(content)
    records, broken = [], []
    for number, line in enumerate(content.split("\n"), 1):
        try:
            records += [json.loads(line)] if line.strip() else []
        except (ValueError, RecursionError):
            broken.append(number)
    if len(broken) >= len(records):
        return None
    if broken:
        omissions.append(
            Omission(f"Lines that are not JSON are in no query: {len(broken):,}, from line {broken[0]}.")
        )
    return records


def _lists(value: object, path: str) -> Iterator[tuple[str, list[Any]]]:
    if isinstance(value, list) and any(isinstance(each, dict) and each for each in value[:10]):
        yield path, value
    elif isinstance(value, dict) and path.count(".") < _MAX_DEPTH:
        for key, inner in value.items():
            yield from _lists(inner, f"{path}.{key}".lstrip("."))


def records_grid(records: Sequence[object]) -> Grid:
    places: dict[str, int] = {}
    for record in records:
        for name, _ in _fields(record, ""):
            places.setdefault(name, len(places))
        check_size(len(records), len(places))
    grid = Grid(Cells([[*places]]), Cells([[*places]]), [*range(len(records) + 1)], is_records=True)
    for start in range(0, len(records), BATCH_ROWS):
        rows = [dict(_fields(record, "")) for record in records[start : start + BATCH_ROWS]]
        add_records(grid, [[row.get(name) for name in places] for row in rows])
    return grid


def add_records(grid: Grid, rows: Sequence[Sequence[object]]) -> None:
    values = [[_spelt(cell) for cell in row] for row in rows]
    grid.values.add_rows(values)
    grid.typed.add_rows([[cell.removeprefix(EXACT) for cell in row] for row in values])


def _fields(record: object, prefix: str) -> Iterator[tuple[str, object]]:
    """A record inside another gives columns such as `address.town`."""
    if isinstance(record, dict) and prefix.count(".") < _MAX_DEPTH:
        for key, value in record.items():
            yield from _fields(value, f"{prefix}.{key}" if prefix else str(key) or "_")
    elif record is not None or prefix:
        yield prefix or "value", record


def _spelt(cell: object) -> str:
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, int | float | Decimal):
        return f"{EXACT}{cell}".lower()
    return "" if cell is None else str(cell).replace("\0", "")
