"""Hands the descriptions to drf-spectacular. Nothing else imports it."""

import re
from collections import Counter
from typing import Any
from weakref import WeakKeyDictionary

from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ComponentRegistry, ResolvedComponent, append_meta
from drf_spectacular.settings import spectacular_settings

from agora_agent.actors import session_actor
from agora_agent.api.schema.building import STRING, UUID, Route
from agora_agent.api.schema.chat_routes import CHAT_ROUTES
from agora_agent.api.schema.components import COMPONENTS, PREFIX, Json
from agora_agent.api.schema.file_routes import FILE_ROUTES
from agora_agent.conf import agent_settings

_ROUTES = CHAT_ROUTES | FILE_ROUTES
_UUID_PARAMETERS = ("thread_id", "message_id", "run_id")
# How often each document has described each route: a host may mount the app more than once.
_described: WeakKeyDictionary[ComponentRegistry, Counter[str]] = WeakKeyDictionary()


class AgentSchema(AutoSchema):
    def get_operation(
        self, path: str, path_regex: str, path_prefix: str, method: str, registry: ComponentRegistry
    ) -> Json | None:
        view: Any = self.view
        route = _ROUTES.get(getattr(type(view), view.action).__qualname__)
        if route is None:
            return super().get_operation(path, path_regex, path_prefix, method, registry)
        self.registry, self.method = registry, method.upper()
        if registry not in _described:
            _add_components(registry)
        times = _described.setdefault(registry, Counter())
        times[route.name] += 1
        suffix = f"_{times[route.name]}" if times[route.name] > 1 else ""
        operation = {
            "operationId": f"{PREFIX.lower()}_{route.name}{suffix}",
            "summary": route.summary,
            "description": route.description,
            "tags": [f"{PREFIX.lower()}-{route.tag}"],
            "parameters": [*map(_path_parameter, re.findall(r"\{(\w+)\}", path)), *route.parameters],
            "requestBody": route.request,
            "security": self._security(route),
            "responses": route.responses(),
        }
        return {key: _in_hosts_version(value) for key, value in operation.items() if value}

    def _security(self, route: Route) -> list[Json]:
        schemes = self.get_auth()
        is_optional = route.credentials_optional or agent_settings().actor_resolver is session_actor
        return [*schemes, {}] if is_optional and {} not in schemes else schemes


def _add_components(registry: ComponentRegistry) -> None:
    for name, schema in COMPONENTS.items():
        # drf-spectacular warns if the host has a component of the same name and another `object`.
        component = ResolvedComponent(  # type: ignore[no-untyped-call]
            PREFIX + name, ResolvedComponent.SCHEMA, _in_hosts_version(schema), AgentSchema
        )
        registry.register_on_missing(component)


def _path_parameter(name: str) -> Json:
    return {
        "in": "path",
        "name": name,
        "required": True,
        "schema": UUID if name in _UUID_PARAMETERS else STRING,
    }


def _in_hosts_version(value: Any) -> Any:
    """A copy, since drf-spectacular's hooks and the host's edit a document in place."""
    if isinstance(value, list):
        return [_in_hosts_version(item) for item in value]
    if not isinstance(value, dict):
        return value
    copy = {key: _in_hosts_version(item) for key, item in value.items()}
    version = spectacular_settings.OAS_VERSION
    if "contentSchema" in copy and version.startswith("3.0"):
        return {f"x-{key}" if key.startswith("content") else key: item for key, item in copy.items()}
    if "text/event-stream" in copy and not version.startswith(("3.0", "3.1")):
        # From 3.2 on, `schema` would be that of the whole stream.
        copy["text/event-stream"] = {"itemSchema": copy["text/event-stream"]["schema"]}
    return append_meta(copy, {}) if "nullable" in copy else copy
