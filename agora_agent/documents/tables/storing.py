"""The one place where a file's table blocks, of whatever format, become tables to query."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from agora_agent.documents.blocks import Note, Parsed, Part, TableBlock
from agora_agent.documents.contents import Omission
from agora_agent.documents.tables.archive import write_facts, write_table
from agora_agent.documents.tables.building import build_tables, unique
from agora_agent.documents.tables.columns import is_figure
from agora_agent.documents.tables.facts import AS_TYPED, DATA, Table
from agora_agent.documents.tables.grid import Grid, check_size
from agora_agent.errors import AgentError

# Of a document that is more than tables.
MAX_BLOCKS = 300
COLUMNS_TABLE = "_columns"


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
    typed_names, main = [], []
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for each, name in zip(found, names, strict=True):
            try:
                grid = each.block.grid or Grid.of(each.rows)
                check_size(len(grid.values), grid.values.width)
            except AgentError as error:
                parsed.omissions.append(not_queried(error.message))
                continue
            for built in build_tables(grid):
                write_table(archive, len(tables), built)
                name = name or _name(each.name or unnamed, taken)
                if not grid.is_hidden and (each.block.grid or built.body.measures):
                    main.append(len(tables))
                tables.append(replace(built.table, name=name, place=each.place))
                typed_names.append(built.names)
                name, blocks = "", each.path[-1].blocks
                at = (
                    next(at for at, block in enumerate(blocks) if block is each.block) if built.colours else 0
                )
                blocks[at:at] = map(Note, built.colours)
        if tables:
            # A table that is itself named "data" keeps its name.
            first = next((at for at, t in enumerate(tables) if t.name.lower() == DATA), min(main, default=0))
            tables[first] = replace(tables[first], is_data=True)
        write_facts(archive, tables, typed_names)
    return tables


def _name(wanted: str, taken: set[str]) -> str:
    return unique(f"({wanted})" if wanted.strip().lower().endswith(AS_TYPED) else wanted, taken)


def _joined(parsed: Parsed) -> Iterator[_Found]:
    """Each table block, with those that carry it on over the next pages. A box around some text is none."""
    open_table: _Found | None = None
    for path, block in parsed.table_blocks():
        if open_table and _carries_on(open_table, path, block):
            header = [*map(list, open_table.rows[: max(1, block.header_rows)])]
            rest = (
                block.rows[len(header) :] if [*map(list, block.rows[: len(header)])] == header else block.rows
            )
            open_table.rows, open_table.last_page = [*open_table.rows, *rest], path[-1].number
        elif len(block.grid.values) if block.grid else len(block.rows) > 1 < max(map(len, block.rows)):
            if open_table:
                yield open_table
            open_table = _Found(path, block, block.rows, path[-1].number)
    if open_table:
        yield open_table


def _carries_on(table: _Found, path: tuple[Part, ...], block: TableBlock) -> bool:
    """It starts the next page, with the same header or with none, and no heading or title is over it."""
    page = path[-1]
    if page.kind != "page" or table.path[-1].kind != "page" or page.number != (table.last_page or 0) + 1:
        return False
    if not block.rows or len(block.rows[0]) != len(table.rows[0]):
        return False
    figures, above = ([*map(is_figure, row)] for row in (block.rows[0], table.rows[-1]))
    is_same = [*block.rows[0]] == [*table.rows[0]]
    if (
        is_same
        and {row[0] for row in block.rows[1:]} == {row[0] for row in table.rows[1:]}
        and len({row[0] for row in block.rows[1:]}) == len(block.rows) - 1
    ):
        return False  # The same lines again, as a budget's actuals are.
    are_years = all(len(cell) == 4 for cell in block.rows[0] if is_figure(cell))
    return is_same or (
        figures == above and not (are_years and any(figures)) and (any(figures) or not block.header_rows)
    )
