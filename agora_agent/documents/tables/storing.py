"""The one place where a file's table blocks, of whatever format, become tables to query."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile
from pathlib import Path

from agora_agent.documents.blocks import Block, Heading, Note, Parsed, Part, TableBlock
from agora_agent.documents.contents import Omission
from agora_agent.documents.tables.archive import write_index, write_table
from agora_agent.documents.tables.body import unique
from agora_agent.documents.tables.building import build_tables
from agora_agent.documents.tables.columns import is_figure
from agora_agent.documents.tables.dates import FULL_YEAR
from agora_agent.documents.tables.facts import AS_TYPED, COLUMNS_TABLE, DATA, Table
from agora_agent.documents.tables.grid import Grid, check_size
from agora_agent.errors import AgentError

# Of a document that is more than tables.
MAX_BLOCKS = 300
_RUNNING_HEADERS = 3


@dataclass(eq=False)
class _Found:
    path: tuple[Part, ...]
    block: TableBlock
    # Those of a table that runs over several pages.
    rows: Sequence[Sequence[str]]
    last_page: int | None

    @property
    def name(self) -> str:
        names = [part.name for part in self.path if part.kind in ("attachment", "sheet")]
        return "/".join(filter(None, [*names, self.block.name]))

    @property
    def place(self) -> str:
        part = self.path[-1]
        if self.block.grid:
            return ""
        more = f" to {self.last_page}" if self.last_page != part.number else ""
        return f"on {part.kind} {part.number}{more}" if part.kind in ("page", "slide") else "in the text"

    def grid(self) -> Grid:
        grid: Grid = self.block.grid or Grid.of(self.rows)
        check_size(len(grid.values), grid.values.width)
        grid.stated.marks |= self.block.marks
        for number, row in enumerate(self.block.styled or (), 1):
            grid.stated.bold[number] = sum(cell.startswith("**") for cell in row)
        grid.notes += [f"This is the table {self.place}."] * (self.last_page != self.path[-1].number)
        return grid


def not_queried(reason: str) -> Omission:
    return Omission(f"It can be read, but not queried. {reason}")


def store_tables(parsed: Parsed, path: Path) -> list[Table]:
    """Writes a new file, unless there is no table. What could not be stored is added to the omissions."""
    found = [*_joined(parsed)]
    if extra := {*[each for each in found if not each.block.grid][MAX_BLOCKS:]}:
        found = [each for each in found if each not in extra]
        parsed.omissions.append(Omission(f"Its last {len(extra):,} tables can be read, but not queried."))
    if not found:
        return []
    unnamed = "table" if any(each.block.grid and each.name for each in found) else DATA
    taken = {COLUMNS_TABLE}
    # A sheet keeps its name, even if another's second table would have taken it.
    names = [_name(each.name or unnamed, taken) if each.block.grid else "" for each in found]
    tables: list[Table] = []
    entries, main = [], []
    with path.open("wb") as archive:
        for each, name in zip(found, names, strict=True):
            try:
                for built in build_tables(each.grid()):
                    entries.append(write_table(archive, built))
                    table = replace(
                        built.table, name=name or _name(each.name or unnamed, taken), place=each.place
                    )
                    is_like_data = built.body.measures or (each.block.grid and len(table.columns) > 1)
                    if is_like_data and not built.body.grid.is_hidden:
                        main.append(len(tables))
                    tables.append(table)
                    name, at = "", _index(each.block, each.path[-1])
                    each.path[-1].blocks[at:at] = map(Note, built.colours if each.block.grid else ())
            except AgentError as error:
                parsed.omissions.append(not_queried(error.message))
        if tables:
            # A table that is itself named "data" keeps its name.
            first = next((at for at, t in enumerate(tables) if t.name.lower() == DATA), min(main, default=0))
            tables[first] = replace(tables[first], is_data=True)
        write_index(archive, tables, entries)
    return tables


def _name(wanted: str, taken: set[str]) -> str:
    return unique(f"({wanted})" if wanted.strip().lower().endswith(AS_TYPED) else wanted, taken)


def _joined(parsed: Parsed) -> Iterator[_Found]:
    """Each table block, with those that carry it on over the next pages. A box around some text is none."""
    open_table: _Found | None = None
    for path, block in parsed.table_blocks():
        if open_table and _carries_on(open_table, path[-1], block):
            # Each page gets the header, since a page may be read without those before it.
            header = [*map(list, open_table.rows[: max(1, open_table.block.header_rows)])]
            rest = [*dropwhile(header.__contains__, map(list, block.rows))]
            shift = len(open_table.rows) + len(rest) - len(block.rows)
            for colour, columns in block.marks.items():
                for column, numbers in columns.items():
                    marked = open_table.block.marks.setdefault(colour, {}).setdefault(column, [])
                    marked += [number + shift for number in numbers]
            if len(rest) == len(block.rows):
                block.header_rows = open_table.block.header_rows
                block.rows = [*header[: block.header_rows], *rest]
                block.styled = block.styled and [*header[: block.header_rows], *block.styled]
            open_table.rows, open_table.last_page = [*open_table.rows, *rest], path[-1].number
        elif len(block.grid.values) if block.grid else len(block.rows) > 1 < max(map(len, block.rows)):
            if open_table:
                yield open_table
            open_table = _Found(path, block, block.rows, path[-1].number)
    if open_table:
        yield open_table


def _index(block: Block, part: Part) -> int:
    return next(at for at, each in enumerate(part.blocks) if each is block)


def _carries_on(table: _Found, page: Part, block: TableBlock) -> bool:
    """It starts the next page, with the same header or with none, and has other lines than the table had."""
    if page.kind != "page" or table.path[-1].kind != "page" or page.number != (table.last_page or 0) + 1:
        return False
    above = page.blocks[: _index(block, page)]
    if len(above) > _RUNNING_HEADERS or any(isinstance(each, Heading | TableBlock) for each in above):
        return False
    if not block.rows or len(first := block.rows[0]) != len(table.rows[0]):
        return False
    if [*first] == [*table.rows[0]]:
        # Years alone head any statement, and the same lines again are a budget's actuals.
        lines = [row[0] for row in block.rows[1:]]
        is_repeat = len({*lines}) == len(lines) and lines == [row[0] for row in table.rows[1:]]
        return not is_repeat and any(cell and not is_figure(cell) for cell in first[1:])
    figures = [*filter(is_figure, first)]
    is_header = all(map(FULL_YEAR.fullmatch, figures)) if figures else block.header_rows
    pairs = zip(first, table.rows[-1], strict=False)
    return not is_header and all(is_figure(one) == is_figure(other) for one, other in pairs if one and other)
