"""The configured store, and the limits that follow from it and the settings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from agora_agent.conf import attachment_settings
from agora_agent.documents import READABLE_TYPES, normalize_type
from agora_agent.stores.base import AttachmentStore
from agora_agent.stores.keepers import Keeper, keeper_for
from agora_agent.values import DEFAULT_CONTENT_TYPES

CONVERTED_BY_DEFAULT = ("image/heic", "image/heif", "image/avif")
_keepers: dict[Callable[..., Any], Keeper] = {}


@dataclass(frozen=True)
class UploadLimits:
    max_bytes: int
    allowed: tuple[str, ...]
    convertible: tuple[str, ...]
    readable: tuple[str, ...]
    # The types in `EXTRACTORS` that the other lists let in.
    read_by_host: tuple[str, ...]


def keeper() -> Keeper:
    backend = attachment_settings().backend
    if backend not in _keepers:
        _keepers.setdefault(backend, keeper_for(backend()))
    return _keepers[backend]


def get_store() -> AttachmentStore:
    """The process's one instance of `BACKEND`."""
    return keeper().store


def upload_limits() -> UploadLimits:
    settings, described = attachment_settings(), keeper().limits()
    if described.allowed_content_types is None:
        allowed = settings.allowed_content_types
    else:
        allowed = tuple(map(normalize_type, described.allowed_content_types))
    convertible = settings.convert_content_types
    if convertible is None:
        convertible = CONVERTED_BY_DEFAULT if allowed is None else ()
    readable = settings.read_content_types
    if readable is None:
        readable = tuple(sorted({*READABLE_TYPES, *settings.extractors})) if allowed is None else ()
    allowed = DEFAULT_CONTENT_TYPES if allowed is None else allowed
    read_by_host = tuple(each for each in settings.extractors if each in (*allowed, *readable))
    return UploadLimits(
        described.max_bytes or settings.max_bytes, allowed, convertible, readable, read_by_host
    )
