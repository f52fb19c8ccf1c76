"""Generates and validates the OpenAPI document, and writes the client's TypeScript types from it.

python -m scripts.generate_types [--check] [--openapi FILE]
"""

import argparse
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

import django

TARGET = Path(__file__).parent.parent / "agora_agent/static/agora_agent/client/shapes.d.ts"
# The npm package's names, where they are not those of the components.
RENAMED = {
    "Answer": "WholeAnswer",
    "AttachmentConfig": "AttachmentLimits",
    "Catalog": "Models",
    "Frame": "ServerFrame",
    "QueueEdit": "QueueChanges",
    "Queued": "QueuedSend",
    "QueuedMessage": "QueueItem",
    "Send": "SendFields",
}
# No caller of the client sees these.
LEFT_OUT = ("FileForm", "StreamEvent")
# What a caller passes in, which may be a readonly array.
INPUTS = ("SendFields", "QueueChanges")
HEAD = "// The API's JSON. Generated from agora_agent/schemas by `make types`: do not edit.\n"
TAIL = """\
/** The client gives the named events as frames too. */
export type Frame = ServerFrame | ({ kind: "meta" } & StreamMeta) | ({ kind: "html" } & StreamHtml);

/** `frames` tells it from a send that streams. */
export type Queued = QueuedSend & { frames?: undefined };
"""
SCALARS = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean"}


def name_of(reference: str) -> str:
    name = reference.rpartition("/")[2].removeprefix("Agora")
    return RENAMED.get(name, name)


def type_of(schema: dict[str, Any], indent: str = "") -> str:
    if "enum" in schema:
        return " | ".join(map(json.dumps, schema["enum"]))
    if schema.get("nullable"):
        return f"{type_of(schema | {'nullable': False}, indent)} | null"
    if "$ref" in schema:
        return name_of(schema["$ref"])
    if members := schema.get("allOf") or schema.get("oneOf") or schema.get("anyOf"):
        return (" & " if "allOf" in schema else " | ").join(type_of(member, indent) for member in members)
    if "properties" in schema:
        return object_of(schema, indent)
    if schema.get("type") == "array":
        item = type_of(schema["items"], indent)
        return f"({item})[]" if " | " in item else f"{item}[]"
    if schema.get("type") == "object":
        values = schema.get("additionalProperties")
        return f"Record<string, {type_of(values, indent)}>" if isinstance(values, dict) else "object"
    return SCALARS[schema["type"]] if "type" in schema else "unknown"


def object_of(schema: dict[str, Any], indent: str) -> str:
    lines = []
    for name, field in schema["properties"].items():
        lines += [f"/** {field['description']} */"] if "description" in field else []
        mark = "" if name in schema.get("required", ()) else "?"
        lines.append(f"{name}{mark}: {type_of(field, indent + '  ')};")
    return "".join(["{\n", *(f"{indent}  {line}\n" for line in lines), indent, "}"])


def declaration_of(name: str, schema: dict[str, Any]) -> str:
    text = type_of(schema)
    if name in INPUTS:
        text = re.sub(r"(\w+\[\])", r"readonly \1", text)
    if "properties" in schema:
        return f"export interface {name} {text}\n"
    alternatives = text.replace(" | ", "\n  | ")
    return (
        f"export type {name} = {text};\n"
        if len(text) < 80
        else f"export type {name} =\n  | {alternatives};\n"
    )


def typescript(document: dict[str, Any]) -> str:
    schemas = {name_of(name): schema for name, schema in document["components"]["schemas"].items()}
    declarations = [declaration_of(name, schemas[name]) for name in sorted(schemas) if name not in LEFT_OUT]
    return "\n".join([HEAD, *declarations, TAIL])


def openapi() -> dict[str, Any]:
    from drf_spectacular.generators import SchemaGenerator
    from drf_spectacular.validation import validate_schema

    document = SchemaGenerator(urlconf="agora_agent.urls").get_schema(public=True)
    validate_schema(document)
    return document


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the types are out of date")
    parser.add_argument("--openapi", type=Path, help="also write the document there, as JSON")
    options = parser.parse_args()
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    document = openapi()
    if options.openapi:
        options.openapi.write_text(json.dumps(document, indent=2), encoding="utf-8")
    if not options.check:
        TARGET.write_text(typescript(document), encoding="utf-8")
    elif TARGET.read_text(encoding="utf-8") != typescript(document):
        sys.exit(f"{TARGET.name} is out of date. Run `make types`.")


if __name__ == "__main__":
    main()
