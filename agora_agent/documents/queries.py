"""One query over several documents. Only what it names is fetched, and it runs in a worker."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from agora_agent.documents.names import clean_name
from agora_agent.documents.tables.facts import AS_TYPED
from agora_agent.documents.tables.results import (
    MAX_SQL_CHARS,
    QUERY_SECONDS,
    Chart,
    QueryError,
    QueryFile,
    QueryResult,
    mentions,
    reads_lines,
)
from agora_agent.documents.workers import in_worker
from agora_agent.errors import AgentError

if TYPE_CHECKING:
    from agora_agent.documents.document import Document

# For loading the tables and writing a file. The query itself has its own limit.
_JOB_SECONDS = 60


def may_read(sql: str, name: str) -> bool:
    """Whether a query may read the file of that name, without its being the main one."""
    return reads_lines(sql) or _names_tables_of(sql, name)


def _names_tables_of(sql: str, name: str) -> bool:
    return any(mentions(sql, each) for each in (name, name + AS_TYPED, "_columns"))


def query(
    documents: Sequence["Document"],
    sql: str,
    *,
    main: "Document | None" = None,
    save_as: str = "",
    chart: Chart | None = None,
) -> QueryResult:
    """Each document is a table under its name. Those of `main` also have their own. Raises `QueryError`."""
    if len(sql) > MAX_SQL_CHARS:
        raise QueryError(f"The query is longer than {MAX_SQL_CHARS:,} characters. Shorten it.")
    if "\0" in sql or sql != sql.encode(errors="replace").decode():
        raise QueryError("The query holds a character that is not text.")
    if save_as and not (save_as := clean_name(save_as)).lower().endswith((".xlsx", ".csv")):
        raise QueryError('save_as is a name such as "result.xlsx" or "result.csv".')
    with ExitStack() as stack:
        files = []
        for document in documents:
            file, contents = QueryFile(document.name, is_main=document is main), document.contents
            if contents.tables and (file.is_main or _names_tables_of(sql, file.name)):
                file = replace(file, tables=stack.enter_context(document.store.local("table")))
            if contents.size and reads_lines(sql):
                unit = contents.unit
                labels = {
                    each.start: each.number if each.kind == unit else None for each in contents.sections
                }
                file = replace(file, text=stack.enter_context(document.store.local("text")), labels=labels)
            files.append(file)
        owner = documents[0].store.owner if documents else ""
        try:
            return in_worker(_query, files, sql, save_as, chart, owner=owner, seconds=_JOB_SECONDS)
        except AgentError as error:
            if error.code not in ("too_large", "unreadable_file"):
                raise
            raise QueryError(
                f"The query was stopped: it needs more than {QUERY_SECONDS} seconds, or too much memory. "
                "Avoid cross joins, endless recursion and very long strings, or filter earlier."
            ) from None


def sums_for(document: "Document", question: str) -> list[str]:
    """Counts and sums for the groups of rows that a question names, each with its query."""
    with document.store.local("table") as path:
        return in_worker(_sums_for, path, question, owner=document.store.owner)


def _query(files: Sequence[QueryFile], sql: str, save_as: str, chart: Chart | None) -> QueryResult:
    from agora_agent.documents.tables import querying

    return querying.query(files, sql, save_as=save_as, chart=chart)


def _sums_for(path: Path, question: str) -> list[str]:
    from agora_agent.documents.tables import auto_aggregate

    return auto_aggregate.sums_for(path, question)
