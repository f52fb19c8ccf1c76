"""One adapter for each storage that the host configured."""

import threading
from typing import IO

from django.core.files.storage import Storage, default_storage, storages
from django.utils.module_loading import import_string

from agora_agent._internal.process import PerProcess
from agora_agent.models.media import Stored
from agora_agent.stores.backends.base import Backend
from agora_agent.stores.backends.in_database import DatabaseBackend

__all__ = ["IN_DATABASE", "Backend", "backend_for", "backend_of", "is_s3", "open_object"]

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
# By the storage's id. Holding the storage keeps that from being used again.
_adapted: PerProcess[dict[int, tuple[Storage, Backend]]] = PerProcess(dict)
_adapting = PerProcess(threading.RLock)


def is_s3(alias: str) -> bool:
    return any(cls.__module__ == _S3 for cls in type(storages[alias]).__mro__)


def backend_for(alias: str) -> Backend:
    if alias == IN_DATABASE:
        return DatabaseBackend()
    # Otherwise each of a burst of first requests builds a storage and a backend of its own.
    with _adapting():
        return backend_of(storages[alias])


def backend_of(storage: Storage) -> Backend:
    with _adapting():
        storage = storages["default"] if storage is default_storage else storage
        if id(storage) not in _adapted():
            paths = (_ADAPTERS[c.__module__] for c in type(storage).__mro__ if c.__module__ in _ADAPTERS)
            path = next(paths, None)
            _adapted()[id(storage)] = storage, import_string(path)(storage) if path else Backend(storage)
        return _adapted()[id(storage)][1]


def open_object(stored: Stored) -> IO[bytes]:
    """Raises `FileNotFoundError`."""
    if not stored.key:
        raise FileNotFoundError
    return backend_for(stored.storage).open(stored.key, stored.size_bytes)
