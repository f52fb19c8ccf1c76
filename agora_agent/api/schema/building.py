"""Short ways to write an operation of an OpenAPI 3.0 document."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agora_agent.api.schema.components import Json, ref
from agora_agent.api.serializers.base import Bytes, Count, Id, Shape, Text
from agora_agent.api.serializers.sending import Refusal
from agora_agent.errors import STATUS_BY_CODE

STRING, COUNT, UUID, BYTES = Text.schema, Count.schema, Id.schema, Bytes.schema
NEXT_PAGE = {"Link": STRING | {"description": 'The next page, as `<url>; rel="next"`, if there is one.'}}

_ANY_ROUTE_REFUSES = ("invalid_request", "unauthorized", "forbidden", "storage_unavailable")


def queries(shape: type[Shape]) -> list[Json]:
    fields: Mapping[str, Any] = shape().fields
    return [query(name, field.schema, field.help_text) for name, field in fields.items()]


def query(name: str, schema: Json, description: str) -> Json:
    return {"in": "query", "name": name, "schema": schema, "description": description}


def header(name: str, schema: Json, description: str, *, required: bool = False) -> Json:
    return query(name, schema, description) | {"in": "header", "required": required}


def body(schema: Json, media_type: str = "application/json") -> Json:
    return {"required": True, "content": {media_type: {"schema": schema}}}


def answer(description: str, schema: Json | None = None, headers: Mapping[str, Json] | None = None) -> Json:
    response: Json = {"description": description}
    if schema:
        response["content"] = {"application/json": {"schema": schema}}
    if headers:
        response["headers"] = {name: {"schema": value} for name, value in headers.items()}
    return response


@dataclass(frozen=True)
class Route:
    """One operation. `refusals` are its error codes, besides those that any route can give."""

    name: str
    tag: str
    summary: str
    answers: Mapping[int, Json]
    refusals: Sequence[str] = ()
    parameters: Sequence[Json] = ()
    request: Json | None = None
    description: str = ""
    credentials_optional: bool = False

    def responses(self) -> Json:
        responses = _refusals([*_ANY_ROUTE_REFUSES, *self.refusals]) | dict(self.answers)
        return {str(status): responses[status] for status in sorted(responses)}


def _refusals(codes: Iterable[str]) -> dict[int, Json]:
    by_status = defaultdict(list)
    for code in codes:
        by_status[STATUS_BY_CODE[code]].append(f"`{code}`")
    return {
        status: answer(", ".join(named), ref(Refusal), {"Retry-After": COUNT} if status == 429 else None)
        for status, named in by_status.items()
    }
