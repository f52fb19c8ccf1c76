"""Reads JSON bodies, and refuses what is malformed or too large."""

import json
from typing import IO, Any

from django.http import QueryDict
from rest_framework.parsers import BaseParser

from agora_agent.conf import agent_settings
from agora_agent.errors import AgentError
from agora_agent.schemas.parsing import invalid

# A character outside the basic plane is twelve bytes as JSON escapes.
_BYTES_PER_CHAR = 12
_OTHER_FIELDS_BYTES = 64 * 1024


class BoundedJSONParser(BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        limit = agent_settings().max_message_chars * _BYTES_PER_CHAR + _OTHER_FIELDS_BYTES
        body = stream.read(limit + 1)
        if len(body) > limit:
            raise AgentError(
                "too_large", "The request is too large. Shorten the message, or attach it as a file."
            )
        return load_json(body)


class UnreadBodyParser(BaseParser):
    """The CSRF check looks for a form. This lets it pass over any other body without reading it."""

    media_type = "*/*"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        return QueryDict()


def load_json(body: bytes, **options: Any) -> Any:
    try:
        return json.loads(body, **options)
    except RecursionError:
        raise invalid("The JSON is nested too deeply.") from None
    except ValueError as error:
        raise invalid(f"The body is not valid JSON: {error}.") from None


def json_object(body: Any) -> dict[str, Any]:
    if type(body) is not dict:
        raise invalid(
            "The body must be a JSON object, sent with Content-Type: application/json and its length."
        )
    return body
