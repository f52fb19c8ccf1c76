"""Highlighted code, as spans with Pygments' short class names."""

import time
from functools import cache
from html import escape
from itertools import groupby
from typing import Any

from pygments.lexers import find_lexer_class_by_name, get_all_lexers
from pygments.token import STANDARD_TYPES

from agora_agent.markup.budget import Budget

# A lexer is regular expressions, which cannot be interrupted. So: only much-used ones, on short lines.
_LEXERS = """
    bash batch c clojure console cpp csharp css dart diff docker elixir go graphql haskell html
    html+django http ini java javascript json jsx kotlin lua make markdown matlab nginx objective-c perl
    php postgresql powershell protobuf pycon python ruby rust scala scss splus sql swift terraform tex
    toml tsx typescript django xml yaml
""".split()  # noqa: SIM905
_MORE_NAMES = {"yml": "yaml", "jsonc": "json", "svg": "xml", "vue": "html", "sqlite": "sql", "mysql": "sql"}
_MAX_BLOCK_CHARS = 30_000
_MAX_LINE_CHARS = 500
_UNSTYLED = ("", "n", "p", "w", "err")


def highlighted(code: str, language: str, budget: Budget) -> str:
    name = _lexer_names().get(language)
    if (
        name is None
        or len(code) > min(_MAX_BLOCK_CHARS, budget.code_chars)
        or max(map(len, code.split("\n"))) > _MAX_LINE_CHARS
    ):
        return escape(code, quote=False)
    budget.code_chars -= len(code)
    lexer, pieces = _lexer(name), []
    deadline = time.thread_time() + budget.code_seconds
    for kind, text in lexer.get_tokens(code):
        budget.code_seconds = deadline - time.thread_time()
        if budget.code_seconds < 0:
            break
        pieces.append((_class_of(kind), text))
    # What is copied from the page must be what the model wrote, and some lexers tidy it.
    if "".join(text for _, text in pieces) != code:
        return escape(code, quote=False)
    return "".join(
        _span(css_class, "".join(text for _, text in run))
        for css_class, run in groupby(pieces, lambda piece: piece[0])
    )


def _span(css_class: str, text: str) -> str:
    text = escape(text, quote=False)
    return f'<span class="{css_class}">{text}</span>' if css_class else text


@cache
def _lexer_names() -> dict[str, str]:
    chosen = (aliases for _, aliases, *_ in get_all_lexers(plugins=False) if {*aliases} & {*_LEXERS})
    return {alias: aliases[0] for aliases in chosen for alias in aliases} | _MORE_NAMES


def _lexer(name: str) -> Any:
    """A new one, since some keep state. Models write PHP without its opening tag."""
    return find_lexer_class_by_name(name)(stripnl=False, ensurenl=False, startinline=True)


@cache
def _class_of(kind: Any) -> str:
    while kind not in STANDARD_TYPES:
        kind = kind.parent
    return "" if STANDARD_TYPES[kind] in _UNSTYLED else STANDARD_TYPES[kind]
