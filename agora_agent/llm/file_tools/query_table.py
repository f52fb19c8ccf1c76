from django.utils.text import Truncator
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ToolReturn

from agora_agent.documents import QueryError
from agora_agent.documents.fitting import delimited
from agora_agent.documents.overview import table_facts
from agora_agent.documents.tables.facts import shown
from agora_agent.llm.file_tools.context import ToolContext, document_of
from agora_agent.llm.job import DISPLAY

_DISPLAYED_ROWS, _DISPLAYED_CELL_CHARS = 50, 200


def query_table(context: ToolContext, file: str, sql: str) -> ToolReturn:
    """Run one read-only SQLite query over all rows of an attached table. Use it for any sum or count.

    Args:
        file: The name of a CSV file or a workbook, as it was shown.
        sql: A SELECT. A CSV is the table `data`, and so is a workbook's first sheet. Each sheet also has
            its own name. Put names in double quotes.
    """
    with context.opened(file) as found:
        document = document_of(found)
        try:
            result = document.query(sql)
        except QueryError as error:
            # The file's message may be gone from the request, and its columns with it.
            facts = table_facts(document.contents, context.limit // 4, context.count)
            raise ToolFailed(f"{error}\n\n{delimited(found.name, facts)}") from None
    chars = context.limit * 3
    while (
        context.count(text := result.as_text(max_chars=chars)) > context.limit and chars > context.limit // 2
    ):
        chars //= 2
    rows = [
        [None if cell is None else Truncator(shown(cell)).chars(_DISPLAYED_CELL_CHARS) for cell in row]
        for row in result.rows[:_DISPLAYED_ROWS]
    ]
    table = {
        "columns": result.columns,
        "rows": rows,
        "hasMore": result.has_more or len(rows) < len(result.rows),
    }
    return ToolReturn(
        delimited(found.name, text), metadata={DISPLAY: {"table": table, "notes": result.notes}}
    )
