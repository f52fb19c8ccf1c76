"""The shapes as OpenAPI 3.0 schemas, which is the version that drf-spectacular converts from."""

from functools import cache
from typing import Any, Literal

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from agora_agent.schemas.frames import EVENTS, Frame

Json = dict[str, Any]

# On every component and operation id, so that none clashes with the host's.
PREFIX = "Agora"
_REF = f"#/components/schemas/{PREFIX}{{model}}"
# Filled by `schema_of`.
COMPONENTS: dict[str, Json] = {}


class _OpenAPI30(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> Json:
        return self.generate_inner(schema["schema"])

    def nullable_schema(self, schema: Any) -> Json:
        # 3.0 has no way to say that a `$ref` may be null.
        return self.resolve_ref_schema(self.generate_inner(schema["schema"])) | {"nullable": True}

    def literal_schema(self, schema: Any) -> Json:
        values = schema["expected"]
        enum = {"type": "string", "enum": values} | ({"nullable": True} if None in values else {})
        # drf-spectacular gathers and renames each enum that is a property, and the host's along with it.
        return enum if "ref" in schema else {"allOf": [enum]}


@cache
def schema_of(annotation: Any) -> Json:
    if annotation is Frame:
        return _stream_event()
    return _generated(annotation)


def _generated(annotation: Any) -> Json:
    # In a list, so that a shape at the top is a component like any other.
    schema = TypeAdapter(list[annotation]).json_schema(ref_template=_REF, schema_generator=_OpenAPI30)
    COMPONENTS.update(schema.get("$defs", {}))
    return dict(schema["items"])


def fields_of(shape: Any) -> dict[str, Json]:
    return dict(shape.model_json_schema(schema_generator=_OpenAPI30)["properties"])


def _stream_event() -> Json:
    events = [
        {
            "type": "object",
            "description": description,
            "properties": {
                "event": schema_of(Literal[name]),
                "id": {"type": "string"},
                "data": {
                    "type": "string",
                    "contentMediaType": "application/json",
                    "contentSchema": _generated(data),
                },
            },
            # An event without a name is a "message", and one without an id keeps the last.
            "required": ["data"] if name == "message" else ["data", "event"],
        }
        for name, (data, description) in EVENTS.items()
    ]
    COMPONENTS["StreamEvent"] = {"description": "One server-sent event. Its `data` is JSON.", "anyOf": events}
    return {"$ref": _REF.format(model="StreamEvent")}
