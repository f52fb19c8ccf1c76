"""Renditions for a site that has no storage to put them in: every machine sees them, and no URL does."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO

from agora_agent._internal.batches import in_batches
from agora_agent.models.renditions import RenditionBlock
from agora_agent.stores.backends.base import SPOOL_BYTES, Backend

_BLOCK_BYTES = 1024 * 1024


class DatabaseBackend(Backend):
    def __init__(self) -> None:
        pass

    def exposure(self) -> str:
        return ""

    def save(self, key: str, file: IO[bytes], content_type: str) -> str:
        file.seek(0)
        # The first block even if it is empty, so that the object exists.
        RenditionBlock.objects.create(key=key, data=file.read(_BLOCK_BYTES))
        for data in iter(partial(file.read, _BLOCK_BYTES), b""):
            RenditionBlock.objects.create(key=key, data=data)
        return key

    def open(self, key: str, size: int = 0) -> IO[bytes]:
        blocks = list(RenditionBlock.objects.filter(key=key).order_by("pk").values_list("pk", flat=True))
        with ExitStack() as on_failure:
            file = on_failure.enter_context(SpooledTemporaryFile(SPOOL_BYTES))
            for pk in blocks or [0]:
                data = RenditionBlock.objects.filter(pk=pk).values_list("data", flat=True).first()
                if data is None:
                    raise FileNotFoundError(key)
                file.write(data)
            on_failure.pop_all()
        file.seek(0)
        return file

    def delete(self, keys: Sequence[str]) -> set[str]:
        for batch in in_batches(keys):
            RenditionBlock.objects.filter(key__in=batch).only("pk").delete()
        return set()

    def public_url(self, key: str) -> None:
        return None
