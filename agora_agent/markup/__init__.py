"""Answers as HTML. A document can tell a model what to write, so nothing in one may run or load."""

from collections.abc import Iterable, Mapping
from typing import Any

__all__ = ["MARKUP_VERSION", "count_blocks", "to_html"]

# Raise it with any change to the output, so that stored HTML is rendered again.
MARKUP_VERSION = 2


def to_html(text: str, citations: Iterable[Mapping[str, Any]] = ()) -> str:
    """Markdown that would cost too much to render is shown as plain text. Each citation is a `<cite>`."""
    from agora_agent.markup.citations import put_back, set_aside
    from agora_agent.markup.rendering import render

    text, written = set_aside(text, citations)
    return put_back(render(text), written)


def count_blocks(text: str) -> int:
    """How many top-level elements `to_html` makes of it."""
    from agora_agent.markup.rendering import top_level_blocks

    return top_level_blocks(text)
