"""Paths to the app's own routes, wherever the host mounted them."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest
from django.urls import NoReverseMatch, get_resolver, get_urlconf, reverse

_APP_NAME = "agora_agent"


@dataclass(frozen=True)
class Mount:
    """How a request reached the app. `arguments` are what the host's prefix captured, such as a tenant."""

    namespace: str
    arguments: dict[str, Any]

    @classmethod
    def of(cls, request: HttpRequest) -> "Mount | None":
        match: Any = request.resolver_match
        if match is None or match.app_names[-1:] != [_APP_NAME]:
            return None
        others = (match.captured_kwargs or {}) | (match.extra_kwargs or {})
        return cls(
            match.namespace, {name: value for name, value in match.kwargs.items() if name not in others}
        )


_current: ContextVar[Mount | None] = ContextVar("agora_mount", default=None)


@contextmanager
def mounted(mount: Mount | None) -> Iterator[None]:
    token = _current.set(mount)
    try:
        yield
    finally:
        _current.reset(token)


def path_to(name: str, **arguments: str) -> str:
    if mount := _current.get():
        return reverse(f"{mount.namespace}:{name}", kwargs=mount.arguments | arguments)
    urlconf = get_urlconf() or getattr(settings, "ROOT_URLCONF", None)
    namespace = urlconf and _namespace_in(get_resolver(urlconf))
    if not namespace:
        raise ImproperlyConfigured('Add path("agent/", include("agora_agent.urls")) to your urlpatterns.')
    try:
        return reverse(f"{namespace}:{name}", kwargs=arguments)
    except NoReverseMatch:
        raise ImproperlyConfigured(
            "The app's URL prefix has arguments, which only its own requests know. "
            'Give {% agora_chat %} its `api`, and for links made in Python set "RESOLVE_URL".'
        ) from None


@lru_cache(maxsize=16)
def _namespace_in(root: Any) -> str | None:
    """It may be inside one of the host's own, as in "v1:agora_agent"."""
    waiting = deque([("", root)])
    while waiting:
        prefix, resolver = waiting.popleft()
        if _APP_NAME in resolver.app_dict:
            return prefix + _APP_NAME
        waiting.extend((f"{prefix}{name}:", inner) for name, (_, inner) in resolver.namespace_dict.items())
    return None
