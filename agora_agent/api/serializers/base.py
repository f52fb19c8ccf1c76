"""Fields that coerce nothing and know their JSON Schema, and the serializer that holds them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import MAXYEAR, MINYEAR, datetime
from functools import cache
from typing import Any, ClassVar

from rest_framework import serializers
from rest_framework.request import Request

from agora_agent._internal.times import iso
from agora_agent.api.bodies import invalid, json_object, whole_number
from agora_agent.chat.shapes import absolute
from agora_agent.errors import words_of
from agora_agent.models.media import database_time
from agora_agent.values import is_id

MAX_PAGE = 200


class Value(serializers.Field):  # type: ignore[type-arg]
    """Any JSON. DRF's own fields would take 1 for "1", and trim or refuse what a person wrote."""

    schema: dict[str, Any] = {}
    kind: ClassVar[type | None] = None
    wanted = ""
    default_error_messages = {"required": "is required."}

    def __init__(self, help_text: str | None = None, **options: Any) -> None:
        super().__init__(help_text=help_text, **options)

    def accepts(self, data: Any) -> bool:
        return self.kind in (None, type(data))

    def to_internal_value(self, data: Any) -> Any:
        if not self.accepts(data):
            raise serializers.ValidationError(f"must be {self.wanted}.")
        return data

    def to_representation(self, value: Any) -> Any:
        return value


class Text(Value):
    schema, kind, wanted = {"type": "string"}, str, "a string"

    def __init__(self, help_text: str | None = None, *, most: int | None = None, **options: Any) -> None:
        super().__init__(help_text, **options)
        self._most = most
        if most:
            self.schema, self.wanted = (
                self.schema | {"maxLength": most},
                f"a string of up to {most} characters",
            )

    def accepts(self, data: Any) -> bool:
        return super().accepts(data) and len(data) <= (self._most or len(data))


class Id(Text):
    """A malformed one passes, to be answered like any other that is unknown."""

    schema = {"type": "string", "format": "uuid"}


class Url(Text):
    """Made absolute with the context's `origin`."""

    def to_representation(self, value: str) -> str:
        return absolute(value, self.context["origin"])


class Flag(Value):
    schema, kind, wanted = {"type": "boolean"}, bool, "true or false"


class Count(Value):
    schema, kind, wanted = {"type": "integer", "minimum": 0}, int, "a whole number, 0 or more"

    def accepts(self, data: Any) -> bool:
        return super().accepts(data) and data >= 0


class Object(Value):
    schema, kind, wanted = {"type": "object"}, dict, "an object"


class Texts(Value):
    schema = {"type": "array", "items": Text.schema}


class Bytes(Value):
    schema = {"type": "string", "format": "binary"}


class Time(Value):
    schema = {"type": "string", "format": "date-time"}

    def to_representation(self, value: datetime) -> str:
        return iso(value)


class Choice(Value):
    """With a `name` it is a component of its own."""

    def __init__(self, *choices: str, name: str = "", **options: Any) -> None:
        super().__init__(**options)
        self.name, self.choices = name, choices
        self.schema, self.wanted = {"type": "string", "enum": list(choices)}, f"one of {', '.join(choices)}"

    def accepts(self, data: Any) -> bool:
        return data in self.choices


class Switch(Value):
    """In a query."""

    schema = {"type": "string", "enum": ["1"]}

    def to_internal_value(self, data: str) -> bool:
        return data in ("1", "true")


class Limit(Value):
    """In a query."""

    schema = {"type": "integer", "minimum": 1}

    def to_internal_value(self, data: str) -> int:
        if not (limit := whole_number(data, "limit")):
            raise serializers.ValidationError("must be 1 or more.")
        return min(limit, MAX_PAGE)


class Cursor(Value):
    """The time and the id of the last entry on the page before."""

    schema = Text.schema

    def __init__(self, id_type: Callable[[str], Any]) -> None:
        super().__init__("Opaque. It comes from the `Link` header.", default=None)
        self._id_type = id_type

    def to_internal_value(self, data: str) -> tuple[datetime, Any]:
        written, _, last_id = data.partition("_")
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(written)
            if is_id(last_id) and MINYEAR < moment.year < MAXYEAR:
                return database_time(moment), self._id_type(last_id)
        raise serializers.ValidationError("must come from the Link header of the page before.")


class Shape(serializers.Serializer):  # type: ignore[type-arg]
    """`media_id` is `mediaId` in JSON. A trailing underscore frees a name that Python or DRF has taken."""

    def get_fields(self) -> dict[str, Any]:
        fields = {}
        for name, field in super().get_fields().items():
            first, *rest = name.removesuffix("_").split("_")
            json_name = first + "".join(map(str.title, rest))
            if rest and not field.source:
                field.source = name
            fields[json_name] = field
        return fields

    @classmethod
    def of_body(cls, request: Request) -> dict[str, Any]:
        return cls.of_object(json_object(request))

    @classmethod
    def of_object(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """`null` counts as absent."""
        return cls._read({name: value for name, value in given.items() if value is not None})

    @classmethod
    def of_query(cls, request: Request) -> dict[str, Any]:
        """A blank value counts as absent."""
        return cls._read({name: value for name, value in request.query_params.items() if value})

    @classmethod
    def _read(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        try:
            return dict(cls._reader().run_validation(given))
        except serializers.ValidationError as error:
            problems = serializers.as_serializer_error(error).items()
            raise invalid(" ".join(f"`{name}` {words_of(words)}" for name, words in problems)) from None

    @classmethod
    @cache
    def _reader(cls) -> "Shape":
        """Validating keeps no state, and DRF would copy every field for each request."""
        return cls()


class PageQuery(Shape):
    limit = Limit(f"More than {MAX_PAGE} counts as {MAX_PAGE}.", default=50)
