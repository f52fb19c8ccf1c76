"""The kinds of value that settings hold, and what to tell a host who wrote another."""

import re
from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar

from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import PydanticCustomError

from agora_agent.documents import normalize_type

T = TypeVar("T")

UNKNOWN_KEY = "agora_agent.E001"
BAD_VALUE = "agora_agent.E002"
WILDCARD = "agora_agent.E003"
NOT_IMPORTABLE = "agora_agent.E004"

# By pydantic's name for the error.
_WANTED = {
    "bool_type": "True or False",
    "string_type": "a string",
    "string_too_short": "a string that is not empty",
    "tuple_type": "a list",
    "dict_type": "a dict",
    "model_type": "a dict",
    "callable_type": "a callable or the dotted path of one",
}
_SECONDS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_SECONDS |= {"d": 86400, "day": 86400}


class SettingError(ImproperlyConfigured):
    """`problems` are all that is wrong, each as its check's id and its message."""

    def __init__(self, problems: list[tuple[str, str]]) -> None:
        super().__init__(" ".join(message for _, message in problems))
        self.problems = problems


def problem(words: str, check_id: str = BAD_VALUE) -> PydanticCustomError:
    """To raise in a validator. The setting's name goes before `words`."""
    return PydanticCustomError("setting", "{words}", {"words": words, "check_id": check_id})


def parse(adapter: TypeAdapter[T], value: Any, name: str) -> T:
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        # Not chained, and no string is repeated: it may be a key or a password.
        raise SettingError(list(_explain(error, name))) from None


def _explain(error: ValidationError, root: str) -> Iterator[tuple[str, str]]:
    for found in error.errors():
        name, value, context = root, found["input"], found.get("ctx", {})
        for step in found["loc"]:
            if isinstance(step, int) or step == "[key]":
                name = f"An entry of {name}"
            else:
                name += f'["{step}"]'
        if wanted := context.get("wanted") or _WANTED.get(found["type"]):
            shown = repr(value) if isinstance(value, int | float | None) else f"a {type(value).__name__}"
            yield BAD_VALUE, f"{name} must be {wanted}{'' if isinstance(value, str) else f', not {shown}'}."
        else:
            yield context.get("check_id", BAD_VALUE), f"{name} {found['msg']}"


class Section(BaseModel):
    """A dict of settings. The field `max_bytes` is the key `MAX_BYTES`."""

    model_config = ConfigDict(alias_generator=str.upper, frozen=True, validate_default=True, defer_build=True)

    @classmethod
    def known_keys(cls) -> set[str]:
        return {field.alias or name for name, field in cls.model_fields.items()}

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, raw: Any) -> Any:
        known = cls.known_keys()
        for key in raw.keys() - known if isinstance(raw, Mapping) else ():
            choices = get_close_matches(str(key), known, n=1, cutoff=0.75) or sorted(known)
            raise problem(f"has no key {key!r}. Use {', '.join(choices)}.", UNKNOWN_KEY)
        return raw


def _at_least(least: int, wanted: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        if type(value) is not int or value < least:
            raise PydanticCustomError("setting", "{wanted}", {"wanted": wanted})
        return value

    return BeforeValidator(check)


def matching(pattern: str, wanted: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        if not isinstance(value, str) or not re.fullmatch(pattern, value):
            raise problem(f"must be {wanted}.")
        return value

    return BeforeValidator(check)


def one_of(*choices: str) -> BeforeValidator:
    return matching("|".join(choices), " or ".join(f'"{choice}"' for choice in choices))


def imported(value: Any) -> Any:
    """What a dotted path names. Anything else stands for itself."""
    try:
        return import_string(value) if isinstance(value, str) else value
    except ImportError as error:
        raise problem(f"cannot be imported: {error}. Correct the path.", NOT_IMPORTABLE) from None


def _no_wildcard(value: Any) -> Any:
    if isinstance(value, str) and "*" in value:
        raise problem(f"is the wildcard {value!r}. Types match exactly: list each one.", WILDCARD)
    return value


def _flag_or_function(value: Any) -> Any:
    if not (isinstance(value, bool) or callable(value := imported(value))):
        raise problem("must be True, False, a function or its dotted path.")
    return value


def _rate(value: Any) -> tuple[int, int]:
    amount, _, period = str(value).partition("/")
    if not amount.isdecimal() or period not in _SECONDS:
        raise problem('must be a rate such as "120/min" (per s, min, hour or day), or None.')
    return int(amount), _SECONDS[period]


Flag = Annotated[bool, Field(strict=True)]
Count = Annotated[int, _at_least(0, "a whole number, 0 or more")]
Positive = Annotated[int, _at_least(1, "a whole number above 0")]
Text = Annotated[str, Field(strict=True, min_length=1)]
Function = Annotated[Callable[..., Any], BeforeValidator(imported)]
FlagOrFunction = Annotated[bool | Callable[..., Any], PlainValidator(_flag_or_function)]
# "120/min" as (120, 60).
Rate = Annotated[tuple[int, int], PlainValidator(_rate)]
ContentType = Annotated[
    str,
    matching(r"(?i)[\w.+-]+/[\w.+-]+", 'a content type such as "image/png"'),
    BeforeValidator(_no_wildcard),
    AfterValidator(normalize_type),
]
ContentTypes = tuple[ContentType, ...]
