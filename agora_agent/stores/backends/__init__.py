"""One adapter for each storage that the host configured."""

import threading
from typing import IO

from django.core.files.storage import Storage, storages
from django.utils.module_loading import import_string

from agora_agent._internal.process import PerProcess
from agora_agent.models.media import Stored
from agora_agent.stores.backends.base import Backend
from agora_agent.stores.backends.database import DatabaseBackend

__all__ = ["IN_DATABASE", "Backend", "backend_for", "is_s3", "open_object"]

# In place of an alias.
IN_DATABASE = "(database)"

# By module name, so that no cloud's SDK is imported to find out.
_S3 = "storages.backends.s3"
_ADAPTERS = {
    "django.core.files.storage.filesystem": "agora_agent.stores.backends.local.LocalBackend",
    _S3: "agora_agent.stores.backends.s3.S3Backend",
    "storages.backends.gcloud": "agora_agent.stores.backends.clouds.GoogleBackend",
    "storages.backends.azure_storage": "agora_agent.stores.backends.clouds.AzureBackend",
}
_adapted: PerProcess[dict[str, tuple[Storage, Backend]]] = PerProcess(dict)
_adapting = PerProcess(threading.RLock)


def is_s3(alias: str) -> bool:
    return any(cls.__module__ == _S3 for cls in type(storages[alias]).__mro__)


def backend_for(alias: str) -> Backend:
    if alias == IN_DATABASE:
        return DatabaseBackend()
    # Otherwise each of a burst of first requests builds a storage and an adapter of its own.
    with _adapting():
        storage = storages[alias]
        known = _adapted().get(alias)
        if known is None or known[0] is not storage:
            path = next(
                (_ADAPTERS[c.__module__] for c in type(storage).__mro__ if c.__module__ in _ADAPTERS), None
            )
            known = _adapted()[alias] = (storage, import_string(path)(storage) if path else Backend(storage))
        return known[1]


def open_object(stored: Stored) -> IO[bytes]:
    """Raises `FileNotFoundError`."""
    if not stored.key:
        raise FileNotFoundError
    return backend_for(stored.storage).open(stored.key, stored.size_bytes)
