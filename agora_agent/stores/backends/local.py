"""Files on a disk of this machine, or on one that it mounts."""

import os
from contextlib import suppress
from functools import cached_property
from io import BufferedReader
from pathlib import Path
from typing import IO

from django.conf import settings
from django.core.files.storage import FileSystemStorage

from agora_agent.conf import attachment_settings
from agora_agent.stores.backends.base import Backend
from agora_agent.stores.base import methods_beyond


class FinishedFile(BufferedReader):
    """A file in the storage's own folder that will never change, so a second name for it is a copy."""


class LocalBackend(Backend):
    storage: FileSystemStorage
    is_remote = False

    @cached_property
    def holds_plain_files(self) -> bool:
        """False for a subclass that may encrypt, compress or move what it is given."""
        return not methods_beyond(FileSystemStorage, self.storage) & {"save", "_save", "open", "_open"}

    def exposure(self) -> str:
        attachments = attachment_settings()
        for prefix in ("MEDIA", "STATIC") if attachments.visibility == "private" else ():
            root, url = getattr(settings, f"{prefix}_ROOT"), getattr(settings, f"{prefix}_URL")
            # Django puts the script prefix in place of a blank URL.
            if root and url not in (None, "", "/", f"{(settings.FORCE_SCRIPT_NAME or '').rstrip('/')}/"):
                folder = Path(self.storage.location, attachments.collection)
                if folder.resolve().is_relative_to(Path(root).resolve()):
                    return f"its folder is under {prefix}_ROOT, which is served to anyone at {prefix}_URL"
        return ""

    def save(self, key: str, file: IO[bytes], content_type: str) -> str:
        if isinstance(file, FinishedFile):
            # Some file systems have no hard links.
            with suppress(OSError):
                os.link(file.name, self.storage.path(key))
                return key
        return super().save(key, file, content_type)

    def open(self, key: str, size: int = 0) -> IO[bytes]:
        if self.holds_plain_files:
            # Its `name` is its path, so a worker can read it in place.
            return Path(self.storage.path(key)).open("rb")
        return super().open(key, size)

    def _may_use_a_thread(self) -> bool:
        return not self.holds_plain_files and super()._may_use_a_thread()
