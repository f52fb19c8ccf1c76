"""Tables as people save them: found in a grid, typed, checked, stored, and queried with read-only SQL.

`storing` and `querying` are the two ways in. Both run in a worker, and only `querying` loads DuckDB.
"""

from agora_agent.documents.tables.facts import Check, Column, Table, describe
from agora_agent.documents.tables.results import Chart, QueryError, QueryResult

__all__ = ["Chart", "Check", "Column", "QueryError", "QueryResult", "Table", "describe"]
