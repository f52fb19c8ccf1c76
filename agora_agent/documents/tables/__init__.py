"""Tables as people save them, made into a database that answers read-only SQL."""

from agora_agent.documents.tables.auto_aggregate import sums_for
from agora_agent.documents.tables.delimited import is_tab_separated, store_delimited
from agora_agent.documents.tables.facts import Column, Table, describe
from agora_agent.documents.tables.querying import QueryError, QueryResult, query
from agora_agent.documents.tables.storing import tables_in

__all__ = [
    "Column",
    "QueryError",
    "QueryResult",
    "Table",
    "describe",
    "is_tab_separated",
    "query",
    "store_delimited",
    "sums_for",
    "tables_in",
]
