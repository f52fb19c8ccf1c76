"""Field types that requests and responses share."""

from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

# A malformed id passes, to be answered like any other that is unknown.
Id = Annotated[str, WithJsonSchema({"type": "string", "format": "uuid"})]
Time = Annotated[str, WithJsonSchema({"type": "string", "format": "date-time"})]
Count = Annotated[int, Field(ge=0)]


def about(description: str) -> Any:
    return Field(description=description)
