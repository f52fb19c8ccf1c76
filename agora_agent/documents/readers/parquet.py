"""Parquet. Its text is its rows as a table."""

from agora_agent.documents.blocks import Parsed, Part, Source, TableBlock
from agora_agent.documents.readers.records import add_records
from agora_agent.documents.refusals import too_much_text
from agora_agent.documents.tables.database import connect
from agora_agent.documents.tables.grid import BATCH_ROWS, Cells, Grid, check_size


def check(source: Source) -> None:
    with connect(source.path) as connection:
        connection.execute("DESCRIBE FROM read_parquet(?)", [str(source.path)])


def read(source: Source) -> Parsed:
    with connect(source.path) as connection:
        rows = connection.execute("FROM read_parquet(?, hive_partitioning = false)", [str(source.path)])
        names, room = [column[0] for column in rows.description], source.max_text_chars
        grid = Grid(Cells([names]), Cells([names]), is_records=True)
        while batch := rows.fetchmany(BATCH_ROWS):
            check_size(len(grid.typed), len(names))
            if (room := room - sum(len(str(cell)) + 3 for row in batch for cell in row)) < 0:
                raise too_much_text(source.max_text_chars)
            add_records(grid, batch)
    grid.numbers.extend(range(len(grid.typed)))
    return Parsed([Part([TableBlock(grid.typed, grid=grid)])])
