"""`{% load agora_agent %}{% agora_chat %}`."""

import json
from collections.abc import Mapping
from typing import Any

from django import template
from django.core.serializers.json import DjangoJSONEncoder
from django.template.context import Context
from django.utils.translation import get_language, get_language_bidi

from agora_agent._internal.routing import path_to
from agora_agent.templatetags._strings import script_strings

register = template.Library()

_THEMES = ("auto", "light", "dark")
# Not None, which is what an empty field gives.
_THE_TABS_LAST = object()


@register.simple_tag(takes_context=True)
def agora_chat(
    context: Context,
    *,
    id: str = "agora-chat",
    theme: str = "auto",
    thread: Any = _THE_TABS_LAST,
    sidebar: bool = True,
    welcome: str = "",
    api: str = "",
    nonce: str = "",
    autofocus: bool = True,
    page_context: Mapping[str, Any] | None = None,
) -> str:
    """The chat, with its script and styles. The options are in docs/chat-page.md."""
    if theme not in _THEMES:
        raise template.TemplateSyntaxError(f"agora_chat's theme must be one of {', '.join(_THEMES)}.")
    chat = {
        "id": id,
        "theme": theme,
        "thread": None if thread is _THE_TABS_LAST else thread or "",
        "autofocus": autofocus,
        "page_context": json.dumps(dict(page_context), cls=DjangoJSONEncoder) if page_context else "",
        "sidebar": sidebar,
        "welcome": welcome,
        "api": api or path_to("config-list").removesuffix("/").removesuffix("config"),
        "nonce": nonce or _nonce(context),
        "language": get_language(),
        "direction": "rtl" if get_language_bidi() else "ltr",
        "strings": script_strings(),
    }
    assert context.template is not None
    # With the page's variables, which the welcome template may need.
    variables: Any = context.flatten()
    own = context.new(variables | {"agora_chat": chat})
    own.autoescape = True
    return context.template.engine.get_template("agora_agent/chat.html").render(own)


def _nonce(context: Context) -> str:
    """Django's own, or django-csp's. Both are lazy, and false until they are turned into text."""
    for nonce in (context.get("csp_nonce"), getattr(context.get("request"), "csp_nonce", None)):
        if nonce is not None:
            return str(nonce)
    return ""
