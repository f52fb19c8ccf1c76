"""Describes each `@operation` to drf-spectacular."""

import inspect
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from types import NoneType
from typing import Any
from weakref import WeakKeyDictionary

from django.http.response import HttpResponseBase
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ComponentRegistry, ResolvedComponent, append_meta
from drf_spectacular.settings import spectacular_settings

from agora_agent.actors import session_actor
from agora_agent.api.openapi.components import COMPONENTS, PREFIX, Json, fields_of, schema_of
from agora_agent.api.operations import JSON, Reply, operation
from agora_agent.conf import agent_settings
from agora_agent.errors import STATUS_BY_CODE
from agora_agent.schemas.field_types import Id
from agora_agent.schemas.responses import Refusal

_ANY_ROUTE_REFUSES = ("invalid_request", "unauthorized", "forbidden", "storage_unavailable")
# How often each document has described each route: a host may mount the app more than once.
_described: WeakKeyDictionary[ComponentRegistry, Counter[str]] = WeakKeyDictionary()


class AgentSchema(AutoSchema):
    def get_operation(
        self, path: str, path_regex: str, path_prefix: str, method: str, registry: ComponentRegistry
    ) -> Json | None:
        view: Any = self.view
        handler = getattr(view, view.action)
        if not (route := getattr(handler, "operation", None)):
            return super().get_operation(path, path_regex, path_prefix, method, registry)
        self.registry, self.method = registry, method.upper()
        times = _described.setdefault(registry, Counter())
        times[route.name] += 1
        suffix = f"_{times[route.name]}" if times[route.name] > 1 else ""
        summary, _, description = (inspect.getdoc(handler) or "").partition("\n\n")
        content = {JSON: route.hints["body"]} if "body" in route.hints else route.content
        described = {
            "operationId": f"{PREFIX.lower()}_{route.name}{suffix}",
            "summary": summary.removesuffix("."),
            "description": description,
            "tags": [f"{PREFIX.lower()}-{view.tag}"],
            "parameters": list(_parameters(route, path)),
            "requestBody": content and {"required": not route.body_optional, "content": _content(content)},
            "security": self._security(route),
            "responses": {str(status): _response(reply) for status, reply in sorted(_replies(route).items())},
        }
        for name, schema in COMPONENTS.items():
            # drf-spectacular warns if the host has a component of the same name and another `object`.
            component = ResolvedComponent(  # type: ignore[no-untyped-call]
                PREFIX + name, ResolvedComponent.SCHEMA, _in_hosts_version(schema), AgentSchema
            )
            registry.register_on_missing(component)
        return {key: _in_hosts_version(value) for key, value in described.items() if value}

    def _security(self, route: operation) -> list[Json]:
        schemes = self.get_auth()
        is_optional = route.credentials_optional or agent_settings().actor_resolver is session_actor
        return [*schemes, {}] if is_optional and {} not in schemes else schemes


def _parameters(route: operation, path: str) -> Iterator[Json]:
    for name in re.findall(r"\{(\w+)\}", path):
        schema = schema_of(Id if name in ("thread_id", "message_id", "run_id") else str)
        yield {"in": "path", "name": name, "required": True, "schema": schema}
    for name, field in (fields_of(route.hints["query"]) if "query" in route.hints else {}).items():
        schema = {key: value for key, value in field.items() if key not in ("description", "nullable")}
        yield {"in": "query", "name": name, "schema": schema, "description": field.get("description", "")}
    for header in route.headers:
        described = {"description": header.description, "required": header.required}
        yield {"in": "header", "name": header.name, "schema": schema_of(header.type), **described}


def _replies(route: operation) -> dict[int, Reply]:
    codes = defaultdict(list)
    for code in dict.fromkeys(
        [*_ANY_ROUTE_REFUSES, *route.refusals, *(["rate_limited"] if route.rate else [])]
    ):
        codes[STATUS_BY_CODE[code]].append(f"`{code}`")
    replies = {
        status: Reply(", ".join(named), {JSON: Refusal}, {"Retry-After": int} if status == 429 else {})
        for status, named in codes.items()
    }
    if (returned := route.hints["return"]) is not HttpResponseBase:
        is_paged = "query" in route.hints and "cursor" in route.hints["query"].model_fields
        content = {} if returned is NoneType else {JSON: returned}
        replies[route.status] = Reply(
            HTTPStatus(route.status).phrase, content, {"Link": str} if is_paged else {}
        )
    return replies | dict(route.replies)


def _response(reply: Reply) -> Json:
    headers = {name: {"schema": schema_of(kind)} for name, kind in reply.headers.items()}
    response = {"description": reply.description, "content": _content(reply.content), "headers": headers}
    return {key: value for key, value in response.items() if value}


def _content(types: Mapping[str, Any]) -> Json:
    return {media_type: {"schema": schema_of(kind)} for media_type, kind in types.items()}


def _in_hosts_version(value: Any) -> Any:
    """A copy, since drf-spectacular's hooks and the host's edit a document in place."""
    if isinstance(value, list):
        return [_in_hosts_version(item) for item in value]
    if not isinstance(value, dict):
        return value
    copy = {key: _in_hosts_version(item) for key, item in value.items()}
    version = spectacular_settings.OAS_VERSION
    if isinstance(copy.get("title"), str):
        # Client generators would name the type after it, without our prefix.
        del copy["title"]
    if "$ref" in copy and len(copy) > 1:
        # 3.0 ignores whatever stands beside a `$ref`.
        return {"allOf": [{"$ref": copy.pop("$ref")}], **copy}
    if "contentSchema" in copy and version.startswith("3.0"):
        return {f"x-{key}" if key.startswith("content") else key: item for key, item in copy.items()}
    if "text/event-stream" in copy and not version.startswith(("3.0", "3.1")):
        # From 3.2 on, `schema` would be that of the whole stream.
        copy["text/event-stream"] = {"itemSchema": copy["text/event-stream"]["schema"]}
    return append_meta(copy, {}) if "nullable" in copy else copy
