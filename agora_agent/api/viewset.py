"""What every route shares. Of the host's DRF defaults, only authentication applies."""

import time
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, TypeVar, cast

from django.contrib.auth.decorators import login_not_required
from django.db import connections, transaction
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from pydantic_core import to_json
from rest_framework.permissions import SAFE_METHODS
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.settings import api_settings
from rest_framework.utils.urls import replace_query_param
from rest_framework.viewsets import ViewSet

from agora_agent._internal.database import sqlite_wait
from agora_agent._internal.routing import Mount, mounted
from agora_agent.api.bodies import BoundedJSONParser, UnreadBodyParser
from agora_agent.api.identity import resolve_actor
from agora_agent.api.openapi import LazySchema
from agora_agent.api.refusals import as_refusal, refusal_response
from agora_agent.conf import agent_settings
from agora_agent.errors import AgentError
from agora_agent.values import Actor
from agora_agent.visitors.arrival import VisitorRequest

T = TypeVar("T")


class _FastJSONRenderer(JSONRenderer):
    """A long thread is written in a quarter of the time that `json` takes."""

    def render(self, data: Any, accepted_media_type: Any = None, renderer_context: Any = None) -> bytes:
        # A label in the host's settings may be a lazy translation.
        return b"" if data is None else to_json(data, fallback=str)


class AgentViewSet(ViewSet):
    """After `initial`, `self.actor` is the caller."""

    actor: Actor
    # Groups its routes in OpenAPI.
    tag = ""
    renderer_classes = [_FastJSONRenderer]
    parser_classes = [BoundedJSONParser, UnreadBodyParser]
    metadata_class = None
    schema = LazySchema()
    versioning_class = None
    permission_classes = []
    throttle_classes = []
    lookup_value_regex = "[^/]+"

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # Before authentication, whose CSRF check may wait for the whole body.
        self.began = time.monotonic()

    @classmethod
    def as_view(cls, actions: Any = None, **initkwargs: Any) -> Any:
        # Operations own their transactions, and a refusal is JSON, never a redirect to a login page.
        view: Any = login_not_required(super().as_view(actions, **initkwargs))
        for alias in connections:
            view = transaction.non_atomic_requests(using=alias)(view)
        return view

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        self.http_request = request
        mount, self._all_kwargs = Mount.of(request), kwargs
        if mount:
            # Handlers take none of what the host's prefix captured.
            kwargs = cast(Any, request.resolver_match).captured_kwargs or {}
        self._visit = VisitorRequest(request)
        with mounted(mount), sqlite_wait():
            response = super().dispatch(request, **kwargs)
        self._visit.update_cookie(response)
        return response

    def get_authenticators(self) -> list[Any]:
        return [cast(Any, authenticator)() for authenticator in api_settings.DEFAULT_AUTHENTICATION_CLASSES]

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        # For the host's permissions.
        self.kwargs = self._all_kwargs
        # Negotiating would answer 406 to `Accept: text/event-stream`.
        request.accepted_renderer, request.accepted_media_type = _FastJSONRenderer(), "application/json"
        self.admit(request)

    def admit(self, request: Request) -> None:
        self.perform_authentication(request)
        self.actor = resolve_actor(request)
        for permission in (permission_class() for permission_class in agent_settings().permission_classes):
            if not permission.has_permission(request, self):
                raise AgentError(
                    "forbidden", str(getattr(permission, "message", "") or "You may not do this.")
                )
        self._visit.admit(writes=request.method not in SAFE_METHODS)

    @property
    def origin(self) -> str:
        return f"{self.request.scheme}://{self.request.get_host()}"

    def page_of(
        self, rows: Sequence[T], limit: int, cursor_of: Callable[[T], tuple[datetime, Any]]
    ) -> Sequence[T]:
        """The first `limit` rows. If there are more, the `Link` header leads to them."""
        if len(rows) > limit:
            moment, last_id = cursor_of(rows[limit - 1])
            url = replace_query_param(
                self.request.build_absolute_uri(), "cursor", f"{moment.isoformat()}_{last_id}"
            )
            self.headers["Link"] = f'<{url}>; rel="next"'
        return rows[:limit]

    def handle_exception(self, exc: Exception) -> Any:
        refusal = as_refusal(exc)
        if refusal is None:
            raise exc
        response = refusal_response(refusal)
        if refusal.status == 401 and (challenge := self.get_authenticate_header(self.request)):
            response["WWW-Authenticate"] = challenge
        return response

    def finalize_response(
        self, request: Request, response: HttpResponseBase, *args: Any, **kwargs: Any
    ) -> Any:
        # Answers are one actor's and hold signed URLs, so a site-wide cache must not keep them.
        response.setdefault("Cache-Control", "private, no-store")
        return super().finalize_response(request, cast(Any, response), *args, **kwargs)
