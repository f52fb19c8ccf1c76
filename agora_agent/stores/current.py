"""The configured store, and the limits that follow from it and the settings."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from agora_agent.conf import attachment_settings
from agora_agent.documents import CONVERTED_TYPES, DEFAULT_ACCEPTED_TYPES, READABLE_TYPES, normalize_type
from agora_agent.errors import AttachmentInventoryError
from agora_agent.stores.adapter import StoreAdapter
from agora_agent.stores.base import AttachmentStore, Limits, methods_beyond
from agora_agent.stores.media_store import MediaStore
from agora_agent.values import DEFAULT_CONTENT_TYPES, Actor

_adapters: dict[Callable[..., Any], MediaStore | StoreAdapter] = {}
# The kinds of audio and video that can reach an actor's models. The app sets it, from a higher layer.
recording_types: Callable[[Actor], Collection[str]] | None = None


@dataclass(frozen=True)
class UploadLimits:
    max_bytes: int
    allowed: tuple[str, ...]
    convertible: tuple[str, ...]
    readable: tuple[str, ...]
    # The types in `EXTRACTORS` that the other lists let in.
    read_by_host: tuple[str, ...]


def store_adapter() -> MediaStore | StoreAdapter:
    """What the app calls. `MediaStore` works in bulk, on its rows, wherever that bypasses no host's code."""
    backend = attachment_settings().backend
    if backend not in _adapters:
        store = backend()
        replaced = (methods_beyond(MediaStore, store) & vars(MediaStore).keys()) - {"__init__"}
        is_ours = isinstance(store, MediaStore) and not replaced
        _adapters.setdefault(backend, store if is_ours else StoreAdapter(store))
    return _adapters[backend]


def get_store() -> AttachmentStore:
    """The process's one instance of `BACKEND`."""
    adapter = store_adapter()
    return adapter.store if isinstance(adapter, StoreAdapter) else adapter


def store_can(*methods: str) -> bool:
    return methods_beyond(AttachmentStore, get_store()).issuperset(methods)


def require(*methods: str) -> None:
    for method in methods:
        if not store_can(method):
            raise AttachmentInventoryError(
                f"The attachment store cannot {method} files: it needs a `{method}` method."
            )


def upload_limits(actor: Actor | None = None) -> UploadLimits:
    """Recordings are listed only for an `actor`."""
    settings = attachment_settings()
    described = get_store().describe() if store_can("describe") else Limits()
    if described.allowed_content_types is None:
        allowed = settings.allowed_content_types
    else:
        allowed = tuple(map(normalize_type, described.allowed_content_types))
    added: tuple[str, ...] = ()
    if allowed is not None and set(allowed).issuperset(DEFAULT_ACCEPTED_TYPES):
        # A list that only adds to the defaults leaves them converted and read as they were.
        added = tuple(each for each in allowed if each not in DEFAULT_ACCEPTED_TYPES)
        allowed = None
    convertible = settings.convert_content_types
    if convertible is None:
        convertible = CONVERTED_TYPES if allowed is None else ()
    readable = settings.read_content_types
    if readable is None:
        recordings = recording_types(actor) if actor and recording_types and allowed is None else ()
        readable = (
            tuple(sorted({*READABLE_TYPES, *settings.extractors, *recordings})) if allowed is None else ()
        )
    allowed = (*DEFAULT_CONTENT_TYPES, *added) if allowed is None else allowed
    read_by_host = tuple(each for each in settings.extractors if each in (*allowed, *readable))
    return UploadLimits(
        described.max_bytes or settings.max_bytes, allowed, convertible, readable, read_by_host
    )
