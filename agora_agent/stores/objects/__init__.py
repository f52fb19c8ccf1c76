"""One adapter for each storage that the host configured."""

import threading

from django.core.files.storage import Storage, storages
from django.utils.module_loading import import_string

from agora_agent._internal.process import PerProcess
from agora_agent.stores.objects.base import Objects
from agora_agent.stores.objects.database import DatabaseObjects

__all__ = ["IN_DATABASE", "Objects", "is_s3", "objects_for"]

# In place of an alias.
IN_DATABASE = "(database)"

# By module name, so that no cloud's SDK is imported to find out.
_S3 = "storages.backends.s3"
_ADAPTERS = {
    "django.core.files.storage.filesystem": "agora_agent.stores.objects.local.LocalObjects",
    _S3: "agora_agent.stores.objects.s3.S3Objects",
    "storages.backends.gcloud": "agora_agent.stores.objects.clouds.GoogleObjects",
    "storages.backends.azure_storage": "agora_agent.stores.objects.clouds.AzureObjects",
}
_adapted: PerProcess[dict[str, tuple[Storage, Objects]]] = PerProcess(dict)
_adapting = PerProcess(threading.RLock)


def is_s3(alias: str) -> bool:
    return any(cls.__module__ == _S3 for cls in type(storages[alias]).__mro__)


def objects_for(alias: str) -> Objects:
    if alias == IN_DATABASE:
        return DatabaseObjects()
    # Otherwise each of a burst of first requests builds a storage and an adapter of its own.
    with _adapting():
        storage = storages[alias]
        known = _adapted().get(alias)
        if known is None or known[0] is not storage:
            path = next(
                (_ADAPTERS[c.__module__] for c in type(storage).__mro__ if c.__module__ in _ADAPTERS), None
            )
            known = _adapted()[alias] = (storage, import_string(path)(storage) if path else Objects(storage))
        return known[1]
