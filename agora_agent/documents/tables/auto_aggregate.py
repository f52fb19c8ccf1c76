"""Counts and sums for the groups of rows that a question names, for a model that cannot run a query."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

from agora_agent.documents.tables.archive import COUNTED, StoredTable, read_tables
from agora_agent.documents.tables.columns import tidy_text
from agora_agent.documents.tables.dates import MONTHS
from agora_agent.documents.tables.facts import DATA, NUMERIC, identifier, literal
from agora_agent.documents.tables.grid import SEPARATOR
from agora_agent.documents.tables.querying import query
from agora_agent.documents.tables.results import QueryError, QueryFile

_MAX_QUESTION_CHARS = 2000
_MAX_TABLES, _MAX_SUMS, _MAX_VALUES, _MAX_GROUPS = 3, 6, 10, 25
# A column of text with no more values than this sorts its rows into groups.
_MAX_CATEGORIES = 1000
# "IN" is a country, and "in" is not.
_LONGEST_CODE = 3
_IN_A_WORD = r"[A-Za-zÀ-ɏЀ-ӿ\d]"
_PERIOD = re.compile(r"(?:\b([^\W\d]{3,10})\.? )?\b((?:19|20)\d\d)\b(-\d\d\b)?")


def sums_for(path: Path, question: str) -> list[str]:
    """Each is a query with its result, so that the model sees which rows were added up."""
    question = tidy_text(question[-_MAX_QUESTION_CHARS:])
    queries = [sql for stored in read_tables(path) for sql in _query(stored, question)]
    found = []
    for sql in queries[:_MAX_TABLES]:
        with suppress(QueryError):
            result = query([QueryFile(DATA, path, is_main=True)], sql, max_rows=_MAX_GROUPS)
            if result.rows:
                found.append(f"[worked out over all rows: {sql}]\n{result.as_text(max_chars=3000)}")
    return found


def _categories(stored: StoredTable, name: str) -> list[str]:
    values: set[str] = set()
    for cells, counted in stored.batches([name, COUNTED]):
        flagged = zip_longest(cells.split(SEPARATOR), counted.split(SEPARATOR))
        values.update(cell for cell, flag in flagged if flag != "0")
        if len(values) > min(_MAX_CATEGORIES, stored.facts.rows // 2):
            return []
    return sorted(values - {""})


def _query(stored: StoredTable, question: str) -> Iterator[str]:
    table = stored.facts
    # What to group by, with the values to keep.
    groups: dict[str, list[str]] = {}
    for name in (column.name for column in table.columns if column.type == "text"):
        values = _categories(stored, name)
        named = [value for value in values if _mentions(question, value)]
        # "York" is not meant where only "New York" is said.
        named = [value for value in named if _mentions(_without_longer(question, value, named), value)]
        if named or (0 < len(values) <= _MAX_GROUPS and _mentions(question, name)):
            groups[identifier(name)] = named[:_MAX_VALUES]
    dated = next((column.name for column in table.columns if column.type.startswith("date")), None)
    if dated and (periods := [*_periods(question)][:_MAX_VALUES]):
        length = min(map(len, periods))
        groups[f"strftime({identifier(dated)}, '{'%Y' if length == 4 else '%Y-%m'}')"] = [
            period[:length] for period in periods
        ]
    if not groups:
        return
    summed = [column.name for column in table.columns if column.type in NUMERIC]
    summed.sort(key=lambda name: not _mentions(question, name))
    shown = [*groups, "count(*)", *(f"sum({identifier(name)})" for name in summed[:_MAX_SUMS])]
    kept = [f"{key} IN ({', '.join(map(literal, values))})" for key, values in groups.items() if values]
    where = f" WHERE {' AND '.join(kept)}" if kept else ""
    yield f"SELECT {', '.join(shown)} FROM {identifier(table.name)}{where} GROUP BY ALL ORDER BY ALL"


def _mentions(question: str, value: str) -> bool:
    """As a word of its own, in scripts that part their words."""
    if len(value) > _LONGEST_CODE or not value.isupper():
        question, value = question.lower(), value.lower()
    if len(value) < 2 or value not in question:
        return False
    return re.search(rf"(?<!{_IN_A_WORD}){re.escape(value)}s?(?!{_IN_A_WORD})", question) is not None


def _without_longer(question: str, value: str, named: list[str]) -> str:
    for other in named:
        if len(other) > len(value):
            question = re.sub(re.escape(other), " ", question, flags=re.IGNORECASE)
    return question


def _periods(question: str) -> Iterator[str]:
    """Years and months, as ISO dates start."""
    for name, year, month in _PERIOD.findall(question.lower()):
        yield f"{year}-{MONTHS[name]:02}" if name in MONTHS else year + month
