"""Serializers as OpenAPI 3.0 components, and the stream's events.

drf-spectacular's own mapping would rename the host's enums for ours, and follow the host's settings.
"""

from typing import Any

from rest_framework.serializers import ListSerializer

from agora_agent.api.serializers.base import Choice, Shape, Text
from agora_agent.api.serializers.frames import FRAMES, StreamHtml
from agora_agent.api.serializers.sending import Refusal, StreamMeta

Json = dict[str, Any]

# On every component and operation id, so that none clashes with the host's.
PREFIX = "Agora"
# Filled as the routes name their serializers.
COMPONENTS: dict[str, Json] = {}


def ref(shape: type[Shape]) -> Json:
    return _component(shape.__name__, _object(shape()))


def list_of(shape: type[Shape]) -> Json:
    return {"type": "array", "items": ref(shape)}


def _component(name: str, schema: Json) -> Json:
    COMPONENTS[name] = schema
    return {"$ref": f"#/components/schemas/{PREFIX}{name}"}


def _beside(schema: Json, **more: Any) -> Json:
    """OpenAPI 3.0 ignores whatever stands beside a `$ref`."""
    return ({"allOf": [schema]} if "$ref" in schema else schema) | more


def _exactly(value: str) -> Json:
    """Nested, since drf-spectacular gathers and renames each enum that is a property."""
    return {"allOf": [Choice(value).schema]}


def _object(shape: Shape, **first: Json) -> Json:
    required = [*first, *(name for name, field in shape.fields.items() if field.required)]
    properties = first | {name: _property(field) for name, field in shape.fields.items()}
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def _property(field: Any) -> Json:
    if isinstance(field, ListSerializer):
        schema = list_of(type(field.child))  # type: ignore[arg-type]
    elif isinstance(field, Shape):
        # 3.0 has no way to say that a `$ref` may be null.
        schema = _object(field) | {"nullable": True} if field.allow_null else ref(type(field))
    elif isinstance(field, Choice) and field.name:
        nullable = {"enum": [*field.choices, None], "nullable": True} if field.allow_null else {}
        schema = _component(field.name, field.schema | nullable)
    elif isinstance(field, Choice):
        schema = _exactly(*field.choices)
    else:
        schema = field.schema | ({"nullable": True} if field.allow_null else {})
    return _beside(schema, description=field.help_text) if field.help_text else schema


def _frame() -> Json:
    refs = {
        kind: _component(f"{kind.title().replace('-', '')}Frame", _object(shape(), kind=_exactly(kind)))
        for kind, shape in FRAMES.items()
    }
    mapping = {kind: each["$ref"] for kind, each in refs.items()}
    union = {"oneOf": list(refs.values()), "discriminator": {"propertyName": "kind", "mapping": mapping}}
    return _component("Frame", union)


def _event(name: str, data: Json, description: str) -> Json:
    content = Text.schema | {"contentMediaType": "application/json", "contentSchema": data}
    return {
        "type": "object",
        "description": description,
        "properties": {"event": _exactly(name), "id": Text.schema, "data": content},
        # An event without a name is a "message", and one without an id keeps the last.
        "required": ["data"] if name == "message" else ["data", "event"],
    }


STREAM_EVENT = _component(
    "StreamEvent",
    {
        "description": "One server-sent event. Its `data` is JSON.",
        "anyOf": [
            _event("meta", ref(StreamMeta), "The first event."),
            _event("message", _frame(), "A frame. Its `id` is the same on every connection."),
            _event("html", ref(StreamHtml), "The whole answer so far. Only with `?html=1`."),
            _event("done", {"type": "object"}, "The last event. The answer has been stored."),
            _event("error", ref(Refusal), "The last event of a run that failed."),
        ],
    },
)
