"""Turns one raw setting into its typed value. Each parser takes the value and the name to blame."""

import re
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from agora_agent.files import is_detectable, normalize_type

T = TypeVar("T")
Parser = Callable[[Any, str], T]

UNKNOWN_KEY = "agora_agent.E001"
BAD_VALUE = "agora_agent.E002"
WILDCARD = "agora_agent.E003"
NOT_IMPORTABLE = "agora_agent.E004"

_SECONDS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_SECONDS |= {"d": 86400, "day": 86400}


class SettingError(ImproperlyConfigured):
    def __init__(self, message: str, check_id: str = BAD_VALUE) -> None:
        super().__init__(message)
        self.check_id = check_id


def _must_be(name: str, wanted: str, value: object) -> SettingError:
    # A string is not repeated, since it may be a key or a password.
    shown = repr(value) if isinstance(value, int | float | None) else f"a {type(value).__name__}"
    return SettingError(f"{name} must be {wanted}{'' if isinstance(value, str) else f', not {shown}'}.")


def boolean(value: Any, name: str) -> bool:
    if not isinstance(value, bool):
        raise _must_be(name, "True or False", value)
    return value


def count(value: Any, name: str) -> int:
    if type(value) is not int or value < 0:
        raise _must_be(name, "a whole number, 0 or more", value)
    return value


def positive(value: Any, name: str) -> int:
    if type(value) is not int or value < 1:
        raise _must_be(name, "a whole number above 0", value)
    return value


def text(value: Any, name: str) -> str:
    if not isinstance(value, str) or not value:
        raise _must_be(name, "a string that is not empty", value)
    return value


def matching(pattern: str, wanted: str) -> Parser[str]:
    compiled = re.compile(pattern)

    def parse(value: Any, name: str) -> str:
        if not isinstance(value, str) or not compiled.fullmatch(value):
            raise _must_be(name, wanted, value)
        return value

    return parse


def one_of(*choices: str) -> Parser[str]:
    return matching("|".join(choices), " or ".join(f'"{choice}"' for choice in choices))


def mapping(value: Any, name: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise _must_be(name, "a dict with string keys", value)
    return value


def known_keys(value: Any, name: str, known: Collection[str]) -> Mapping[str, Any]:
    # Settings are read on each use, some thirty times in a request.
    if type(value) is dict and not value.keys() - known:
        return value
    raw = mapping(value, name)
    for key in raw:
        if key not in known:
            choices = get_close_matches(key, known, n=1, cutoff=0.75) or sorted(known)
            raise SettingError(f"{name} has no key {key!r}. Use {', '.join(choices)}.", UNKNOWN_KEY)
    return raw


def imported(value: Any, name: str) -> Any:
    """What a dotted path names. Anything else stands for itself."""
    try:
        return import_string(value) if isinstance(value, str) else value
    except ImportError as error:
        raise SettingError(
            f"{name} cannot be imported: {error}. Correct the path.", NOT_IMPORTABLE
        ) from error


def function(value: Any, name: str) -> Callable[..., Any]:
    value = imported(value, name)
    if not callable(value):
        raise _must_be(name, "a callable or the dotted path of one", value)
    return value  # type: ignore[no-any-return]


def optional(parse: Parser[T]) -> Parser[T | None]:
    return lambda value, name: None if value is None else parse(value, name)


def list_of(parse: Parser[T]) -> Parser[tuple[T, ...]]:
    def parse_all(value: Any, name: str) -> tuple[T, ...]:
        if not isinstance(value, list | tuple | set | frozenset):
            raise _must_be(name, "a list", value)
        return tuple(parse(item, f"An entry of {name}") for item in value)

    return parse_all


_type_syntax = matching(r"(?i)[\w.+-]+/[\w.+-]+", 'a content type such as "image/png"')


def content_type(value: Any, name: str) -> str:
    if isinstance(value, str) and "*" in value:
        raise SettingError(f"{name} is the wildcard {value!r}. Types match exactly: list each one.", WILDCARD)
    return normalize_type(_type_syntax(value, name))


def encodings(value: Any, name: str) -> tuple[str, ...]:
    names = list_of(text)(value, name)
    if not names:
        raise SettingError(f'{name} needs at least one encoding, such as "utf-8".')
    for encoding in names:
        if not is_detectable(encoding):
            raise SettingError(f'{name} has {encoding!r}, which cannot be detected. Use one like "cp1250".')
    return names


def rate(value: Any, name: str) -> tuple[int, int]:
    """`"120/min"` as (120, 60)."""
    requests, _, period = text(value, name).partition("/")
    if not requests.isdecimal() or period not in _SECONDS:
        raise SettingError(f'{name} must be a rate such as "120/min" (per s, min, hour or day), or None.')
    return int(requests), _SECONDS[period]
