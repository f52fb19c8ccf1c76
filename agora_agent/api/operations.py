"""`@operation` makes a view's signature the one description of its route, for parsing and for OpenAPI."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Literal, get_type_hints

from django.http.response import HttpResponseBase
from rest_framework.request import Request
from rest_framework.response import Response

from agora_agent.api.bodies import json_object
from agora_agent.api.rates import count_request

JSON = "application/json"


@dataclass(frozen=True)
class Reply:
    """A response that the return annotation cannot describe. `content` has a type for each media type."""

    description: str
    content: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, type] = field(default_factory=dict)


@dataclass(frozen=True)
class Header:
    name: str
    type: Any
    description: str
    required: bool = False


@dataclass
class operation:
    """Parses the view's `body` and `query` by their annotations, and sends what it returns as JSON.

    The docstring is the summary. `refusals` are the error codes besides those that any route can give.
    """

    name: str
    refusals: Sequence[str] = ()
    status: int = 200
    # The request counts against this entry of RATE_LIMITS, before its body is read.
    rate: Literal["upload", "chat"] | None = None
    replies: Mapping[int, Reply] = field(default_factory=dict)
    headers: Sequence[Header] = ()
    # A body that the view reads itself: its type, by media type.
    content: Mapping[str, Any] = field(default_factory=dict)
    body_optional: bool = False
    credentials_optional: bool = False

    def __call__(self, handler: Callable[..., Any]) -> Callable[..., Any]:
        self.hints = hints = get_type_hints(handler)

        @wraps(handler)
        def view(viewset: Any, request: Request, **arguments: Any) -> HttpResponseBase:
            if self.rate:
                count_request(self.rate, request, viewset.actor)
            if "query" in hints:
                arguments["query"] = hints["query"].parse(request.query_params)
            if "body" in hints:
                arguments["body"] = hints["body"].parse(json_object(request.data))
            result = handler(viewset, request, **arguments)
            return result if isinstance(result, HttpResponseBase) else Response(result, status=self.status)

        view.operation = self  # type: ignore[attr-defined]
        return view
