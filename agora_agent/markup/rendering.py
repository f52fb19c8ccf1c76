"""The parser, with our rules, and the tags that differ from its own."""

import re
from contextlib import suppress
from functools import cache
from html import escape
from typing import Any

from markdown_it import MarkdownIt

from agora_agent.markup import maths, rules
from agora_agent.markup.budget import MAX_CHARS, MAX_NESTING, Budget, CountedTokens, TooCostly
from agora_agent.markup.code import highlighted
from agora_agent.markup.maths import typeset

_OTHER_SCHEME = re.compile(r"(?!(?:https?|mailto|tel):)[^/?#]*:", re.IGNORECASE)
_OUTWARD = {"target": "_blank", "rel": "noopener noreferrer nofollow"}


def render(text: str) -> str:
    if len(text) <= MAX_CHARS:
        budget = Budget.for_text(text)
        limit = budget.html_chars
        try:
            html = str(_parser().render(text, {"budget": budget}))
        except (TooCostly, RecursionError):
            pass
        else:
            if len(html) <= limit:
                return html
    return f'<p class="plain">{escape(text, quote=False)}</p>\n'


def top_level_blocks(text: str) -> int:
    if len(text) <= MAX_CHARS:
        with suppress(TooCostly, RecursionError):
            tokens = _parser().parse(text, {"budget": Budget.for_text(text)})
            return sum(token.level == 0 and token.nesting >= 0 for token in tokens)
    return 1


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt(
        "js-default", {"html": False, "breaks": True, "linkify": True, "maxNesting": MAX_NESTING}
    )
    parser.validateLink = lambda url: not _OTHER_SCHEME.match(url)  # type: ignore[method-assign]
    # Or "notes.md" and "main.py" would be web sites.
    parser.linkify.set({"fuzzy_link": False})  # type: ignore[union-attr]
    parser.core.ruler.before("block", "count_tokens", _count_tokens)
    parser.inline.ruler.before("text", "count_steps", _count_steps)
    maths.add_to(parser)
    rules.add_to(parser)
    for name, rule in {
        "link_open": _link_open,
        "image": _image,
        "th_open": _cell_open,
        "td_open": _cell_open,
        "fence": _fence,
        "maths": _maths,
    }.items():
        parser.add_render_rule(name, rule)
    return parser


def _count_tokens(state: Any) -> None:
    state.tokens = CountedTokens(state.env["budget"])


def _count_steps(state: Any, silent: bool) -> bool:
    state.env["budget"].step()
    return False


def _charged(html: str, env: Any) -> str:
    """A reference can repeat one long URL for three characters."""
    env["budget"].html_chars -= len(html)
    if env["budget"].html_chars < 0:
        raise TooCostly
    return html


def _link_open(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    tokens[index].attrs.update(_OUTWARD)
    return _charged(renderer.renderToken(tokens, index, options, env), env)


def _image(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    """A link. Loading an image would send its URL, and whatever the model put in it, to a stranger."""
    image = tokens[index]
    url = image.attrs["src"]
    label = escape(renderer.renderInlineAsText(image.children, options, env) or url)
    if not url or image.meta.get("in_link"):
        return _charged(label, env)
    image.attrs = {"class": "image", "href": url, **_OUTWARD}
    return _charged(f"<a{renderer.renderAttrs(image)}>{label}</a>", env)


def _cell_open(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> Any:
    # A strict Content-Security-Policy refuses `style` attributes.
    if style := tokens[index].attrs.pop("style", None):
        tokens[index].attrs["align"] = style.removeprefix("text-align:")
    return renderer.renderToken(tokens, index, options, env)


def _fence(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    code, named = tokens[index].content, re.match(r"\s*([\w+#.-]{1,40})", tokens[index].info)
    language = named[1].lower() if named else ""
    if language == "math" and (mathml := typeset(code, env["budget"], display=True)):
        return f"<p>{mathml}</p>\n"
    attribute = f' class="language-{language}"' if language else ""
    return f"<pre><code{attribute}>{highlighted(code, language, env['budget'])}</code></pre>\n"


def _maths(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    token = tokens[index]
    html = typeset(token.content, env["budget"], display=token.meta["display"])
    html = html or f'<code class="tex">{escape(token.markup)}</code>'
    return f"<p>{html}</p>\n" if token.block else html
