"""Reads what a client sent into a request's shape, or refuses it."""

from collections.abc import Mapping
from typing import Any, Self

from django.http import QueryDict
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from agora_agent.errors import AgentError


def invalid(message: str) -> AgentError:
    return AgentError("invalid_request", message)


def whole_number(value: str, name: str) -> int:
    if not (value.isascii() and value.isdigit() and len(value) <= 18):
        raise invalid(f"`{name}` must be a whole number.")
    return int(value)


class RequestShape(BaseModel):
    """`media_id` is `mediaId` in JSON. Nothing is coerced, so 1 does not pass for "1"."""

    model_config = ConfigDict(strict=True, alias_generator=to_camel, defer_build=True)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """`null` counts as absent, and in a query so does a blank value."""
        absent = "" if isinstance(given, QueryDict) else None
        try:
            return cls.model_validate({name: value for name, value in given.items() if value != absent})
        except ValidationError as error:
            problems = error.errors(include_input=False)
            raise invalid(" ".join(f"`{p['loc'][0]}`: {p['msg']}." for p in problems)) from None
