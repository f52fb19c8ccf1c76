from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Literal

from django.utils.text import Truncator
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import BinaryContent, ToolReturn

from agora_agent.documents import QueryError, queries
from agora_agent.documents.fitting import cut_to_tokens, delimited
from agora_agent.documents.tables.facts import CHECK, DATA, identifier, shown
from agora_agent.documents.tables.grid import listed
from agora_agent.documents.tables.results import QueryResult, mentions, reads_lines
from agora_agent.llm.delivery.loader import ThreadFile
from agora_agent.llm.delivery.sources import SOURCES, source_of
from agora_agent.llm.file_tools.context import ToolContext, document_of
from agora_agent.llm.job import DISPLAY

_DISPLAYED_ROWS, _DISPLAYED_CELL_CHARS = 50, 200
_MAX_FILES = 200


def query_table(
    context: ToolContext,
    sql: str,
    file: str | None = None,
    save_as: str | None = None,
    chart: Literal["bar", "line", "scatter", "pie"] | None = None,
) -> ToolReturn:
    """Run one read-only DuckDB query over all rows of the attached files. Use it for any sum, count or join.

    Each file is a table under its name, such as "orders.csv", "book.xlsx/Costs" or "report.pdf/data_2".
    `_columns` lists them all. `lines(file, page, line, text)` has every line of every file, to count or list
    matches. Text matches in any case. A duration is a number of hours. A note that starts with "Check:" means
    that the figure may be wrong: look at the rows that it names, or tell the person.

    Args:
        sql: A SELECT. Put names in double quotes.
        file: A file whose first table is then `data`, and whose sheets go by their own names.
        save_as: "name.xlsx" or "name.csv", to give the person all the result's rows as a file.
        chart: To give the person a chart. The first column is the axis, and the others are series.
    """
    main = context.named(file) if file else None
    wanted = _wanted(context, sql, main)
    files = context.files.reopened(wanted[-_MAX_FILES:])
    notes = [f"{CHECK}Only {_MAX_FILES} of the {len(wanted):,} files were read. Name the others."] * (
        len(wanted) > len(files)
    )
    with ExitStack() as stack:
        readable = []
        for each in files:
            try:
                with context.explained(each):
                    readable.append(stack.enter_context(document_of(each)))
            except ToolFailed as failure:
                if (main and each.name == main.name) or mentions(sql, each.name):
                    raise
                notes += [f"{CHECK}The lines of a file are missing. {failure.message}"] * reads_lines(sql)
        mains = [each for each in readable if (each.name == main.name if main else each.contents.tables)]
        if main and not any(each.contents.tables for each in readable) and not reads_lines(sql):
            raise ToolFailed(f"{main.name} holds no table. Use read_file or search_files, or query `lines`.")
        try:
            only = mains[0] if len(mains) == 1 else None
            result = queries.query(readable, sql, main=only, save_as=save_as or "", chart=chart)
        except QueryError as error:
            names = listed([identifier(each.name) for each in context.files.by_id.values()][::-1], 20)
            said = cut_to_tokens(f"{error}\nThe files are {names}.", context.limit // 2, context.count)
            raise ToolFailed(delimited(file or "query", said)) from None
        except Exception as error:
            raise ToolFailed(
                context.files.explain(files[0], error).reason if files else "Try again."
            ) from None
    sources = [source_of(each, "excerpts") for each in files if each.name in result.files]
    notes += _without_text(files) if reads_lines(sql) else ()
    result = replace(result, notes=(*notes, *result.notes))
    return ToolReturn(
        delimited(listed(result.files, 3) or "query", _fitted(result, context)),
        content=[
            BinaryContent(each.data, media_type=each.content_type, identifier=each.name)
            for each in result.outputs
        ]
        or None,
        metadata={DISPLAY: _display(result), SOURCES: sources},
    )


def _wanted(context: ToolContext, sql: str, main: ThreadFile | None) -> list[ThreadFile]:
    """The files that the query may read, the surest last. With no `file`, any of them may be `data`."""
    files = [f for f in context.files.by_id.values() if f.kind != "image" or f.media.text_chars is not None]
    named = [file for file in files if file is not main and queries.may_read(sql, file.name)]
    wanted = [*named, main] if main else files if not named or mentions(sql, DATA) else named
    return sorted(wanted, key=lambda file: file is main or mentions(sql, file.name))


def _without_text(files: Sequence[ThreadFile]) -> Iterator[str]:
    for file in files:
        sections = file.contents.sections if file.contents else ()
        if scans := sum(each.look == "scan" and not each.is_ocr for each in sections):
            yield f"{CHECK}Scanned pages of {file.name} have no lines, and are not counted: {scans:,}."


def _fitted(result: QueryResult, context: ToolContext) -> str:
    chars = context.limit * 3
    while (
        context.count(text := result.as_text(max_chars=chars)) > context.limit and chars > context.limit // 2
    ):
        chars = chars * 3 // 4
    return text


def _display(result: QueryResult) -> dict[str, Any]:
    rows = [
        [None if cell is None else Truncator(shown(cell)).chars(_DISPLAYED_CELL_CHARS) for cell in row]
        for row in result.rows[:_DISPLAYED_ROWS]
    ]
    has_more = result.has_more or len(rows) < len(result.rows)
    return {"table": {"columns": result.columns, "rows": rows, "hasMore": has_more}, "notes": result.notes}
