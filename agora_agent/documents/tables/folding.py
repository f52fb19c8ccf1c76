"""Comparisons of letters that DuckDB's `nocase` does not match, such as ß, a dotless i and full-width ones.

DuckDB takes no collation of ours. So both sides of each comparison are folded, and no cell is changed.
"""

import json
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import duckdb

from agora_agent.documents.tables.facts import literal
from agora_agent.documents.tables.grid import quoted

# With ligatures and half-width kana. A full-width % or _ must not become a wildcard.
_UNFOLDED = re.compile("(?![％＿＼])[ßẞıςﬀ-ﬆ\u3000！-ﾟ]")
_COMPARISONS = re.compile(r"COMPARE_(?:NOT_?)?(?:EQUAL|IN|DISTINCT_FROM)")
_SEARCHES = re.compile(r"!?~~\*?|(?:not_)?i?like_escape|contains|starts_with|ends_with|prefix|suffix")
# These compare by the collation alone.
_GROUPS = re.compile(r"(?i)\b(?:using|natural|group|distinct|partition|union|intersect|except)\b")
Node = dict[str, Any]


def letters_to_fold(text: str) -> set[str]:
    return set() if text.isascii() else {*_UNFOLDED.findall(text)}


def nodes_in(tree: object) -> Iterator[Node]:
    """Of a query or a plan that DuckDB gave as JSON."""
    waiting = [tree]
    while waiting:
        if isinstance(each := waiting.pop(), dict):
            yield each
        waiting += each.values() if isinstance(each, dict) else each if isinstance(each, list) else ()


def with_folded_comparisons(connection: duckdb.DuckDBPyConnection, sql: str, letters: Collection[str]) -> str:
    """`letters` are those to fold, of the query and of all that it reads."""

    def parsed(statement: str) -> Any:
        return json.loads(connection.execute("SELECT json_serialize_sql(?)", [statement]).fetchall()[0][0])

    text = "cell::VARCHAR"
    for letter in letters:
        text = f"replace({text}, {literal(letter)}, {literal(_folded(letter))})"
    connection.execute(
        "CREATE MACRO fold(cell) AS CASE WHEN typeof(cell) IN ('VARCHAR', 'VARCHAR[]') "
        f"THEN cast_to_type(nfc_normalize({text}), cell) ELSE cell END"
    )
    if (tree := parsed(sql))["error"]:
        return sql
    call = parsed("SELECT fold(1)")["statements"][0]["node"]["select_list"][0]
    for operand in [operand for node in nodes_in(tree) for operand in _operands(node)]:
        if operand["class"] != "CONSTANT":
            inner = operand.copy()
            operand.clear()
            operand.update(call, alias=inner["alias"], arguments=[{"expression": inner | {"alias": ""}}])
        elif operand["literal"]["kind"] == "STRING":
            # It stays a literal, which alone can be compared with a date or a number.
            folded = _UNFOLDED.sub(lambda found: _folded(found[0]), operand["literal"]["text"])
            operand["literal"]["text"] = unicodedata.normalize("NFC", folded)
    return str(connection.execute("SELECT json_deserialize_sql(?)", [json.dumps(tree)]).fetchall()[0][0])


def kept_apart(connection: duckdb.DuckDBPyConnection, sql: str, columns: Sequence[str]) -> Iterator[str]:
    """Says where a query may take two spellings for two values. `columns` each select some text."""
    if columns and _GROUPS.search(sql):
        cells = f"(SELECT DISTINCT * FROM ({' UNION ALL '.join(columns)})) AS cells(cell)"
        pair = f"SELECT list(cell) FROM {cells} GROUP BY fold(cell) HAVING count(*) > 1 LIMIT 1"
        for (spellings,) in connection.execute(pair).fetchall():
            yield (
                f"{' and '.join(quoted([each]) for each in sorted(spellings)[:2])} match with =, but are "
                "two values in GROUP BY, DISTINCT and USING. Join with ON, and add up such groups."
            )


def _folded(letter: str) -> str:
    return unicodedata.normalize("NFKC", letter.upper().casefold())


def _operands(node: Node) -> list[Node]:
    if _SEARCHES.fullmatch(node.get("function_name", "")):
        return [argument["expression"] for argument in node["arguments"]]
    if node.get("class") == "SUBQUERY":
        selected = node["subquery"]["node"].get("select_list", [])
        is_plain = node.get("child") and [each["class"] != "STAR" for each in selected] == [True]
        return [node["child"], *selected] if is_plain else []
    if _COMPARISONS.fullmatch(str(node.get("type"))) and "class" in node:
        return node.get("children") or [node["left"], node["right"]]
    return []
