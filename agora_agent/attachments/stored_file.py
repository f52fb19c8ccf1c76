"""Where the bytes of a file and of its renditions are, whichever store or field holds them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import IO
from urllib.request import urlopen

from agora_agent import documents
from agora_agent._internal.database import release_connections
from agora_agent.attachments import extraction
from agora_agent.attachments.changes import notice_change
from agora_agent.attachments.field_files import open_original
from agora_agent.attachments.rendition_builder import Recipe
from agora_agent.attachments.renditions import RenditionSet, load_rows
from agora_agent.documents import recordings
from agora_agent.errors import AgentError
from agora_agent.execution.executors import local_executor
from agora_agent.models import Media, Rendition
from agora_agent.models.media import Stored, Variant
from agora_agent.stores.backends import backend_for, open_object
from agora_agent.stores.base import storage_failures
from agora_agent.stores.cache import cache
from agora_agent.stores.current import store_adapter, store_can
from agora_agent.stores.deadlines import current_deadline
from agora_agent.stores.links import Links, can_run_scripts
from agora_agent.stores.writing import Content, Outputs
from agora_agent.values import MessageAttachment


class StoredFile:
    """Its access has been checked. Methods block, and raise `AgentError`."""

    # Downloads a URL of a host's store that has no `open`.
    fetch: Callable[[str], bytes] | None = None

    def __init__(self, media: Media, links: Links | None = None, store_url: str | None = None) -> None:
        self.media, self.links = media, links or Links()
        # What a host's `resolve` answered. It stands for the file itself, not for its renditions.
        self.store_url = store_url
        # A thread may show it under another.
        self.name = media.name
        # Whether a host's file is known not to have changed.
        self.is_fresh = bool(media.storage)

    @cached_property
    def renditions(self) -> RenditionSet:
        return RenditionSet(self.media)

    @property
    def content_type(self) -> str:
        """Of the file as it was uploaded. `media.content_type` is that of its conversion, if any."""
        return self.source().content_type

    @property
    def owner(self) -> str:
        return self.media.owner_id

    def url(self, variant: Variant = "file") -> str:
        return self.outside_url(self.media.copy_for(variant)) or self.links.content_link(self.media, variant)

    def outside_url(self, stored: Stored) -> str | None:
        """A URL that this app does not serve itself."""
        stored = self.media if stored.key == self.media.key else stored
        if stored is self.media and self.store_url:
            # We cannot tell a host's server to send a page as a download, so we serve it if we can.
            is_ours_to_serve = not self.media.storage and can_run_scripts(stored.content_type)
            return None if is_ours_to_serve and store_can("open") else self.store_url
        return self.links.outside_url(self.media, stored) if stored.key else None

    def as_attachment(self) -> MessageAttachment:
        return MessageAttachment(self.media.id, self.url(), self.media.content_type, self.media.name)

    @cached_property
    def version(self) -> str:
        """That of the code which reads it."""
        self.refresh()
        return extraction.text_version(self.media)

    def refresh(self) -> None:
        """Forgets what was made of a host's file whose bytes have changed. It looks once."""
        if not self.is_fresh:
            if notice_change(self.media, self.open):
                load_rows([self.renditions])
            self.is_fresh = True

    def for_maker(self) -> "StoredFile":
        """A copy for a recipe, which may go on after this one's caller has stopped waiting."""
        other = StoredFile(self.media, self.links, self.store_url)
        other.fetch, other.is_fresh = self.fetch, self.is_fresh
        # Work that runs on its caller's thread has to stop when that caller does.
        is_apart = local_executor().supports_background
        other.renditions.deadline = current_deadline() if is_apart else self.renditions.deadline
        return other

    def source(self) -> Rendition:
        """The file as it was uploaded."""
        return self.renditions.get("original") or self._itself()

    def recording(self) -> recordings.Recording:
        def make(folder: Path, names: list[str]) -> Outputs:
            with self._on_disk(self.source()) as path:
                found = documents.in_worker(recordings.measure, path, self.content_type, owner=self.owner)
            return {("recording", ""): Content(None, self.content_type, asdict(found))}

        (row,) = self.renditions.get_or_make(Recipe("recording", self.version, make), [""])
        return recordings.Recording(**row.facts)

    def open(self, stored: Stored | None = None) -> IO[bytes]:
        """The file, or that rendition. Raises `inventory_unavailable` when only a URL leads to the bytes."""
        with storage_failures(), suppress(FileNotFoundError):
            if stored and stored.key != self.media.key:
                return open_object(stored)
            if self.media.origin:
                return open_original(self.media)
            return store_adapter().open_row(self.media) or BytesIO(self._downloaded)
        raise AgentError("not_found", "The file is no longer in storage.")

    def read(self, rendition: Rendition, start: int = 0, end: int | None = None) -> bytes:
        with self.renditions.deadline.applied(), storage_failures(), ExitStack() as stack:
            path = stack.enter_context(self._on_disk(rendition)) if _is_cached(rendition) else None
            file = stack.enter_context(closing(path.open("rb") if path else self.open(rendition)))
            if start:
                file.seek(start)
            return file.read() if end is None else file.read(max(0, end - start))

    @contextmanager
    def local_path(self, rendition: Rendition) -> Iterator[Path]:
        with ExitStack() as stack:
            with self.renditions.deadline.applied():
                path = stack.enter_context(self._on_disk(rendition))
            yield path

    def _itself(self, row: Rendition | None = None) -> Rendition:
        """The file, in the place of a rendition that needed no bytes of its own."""
        media = self.media
        return Rendition(
            pk=row.pk if row else None,
            kind=row.kind if row else "file",
            storage=media.storage,
            key=media.key,
            content_type=(row or media).content_type,
            size_bytes=media.size_bytes,
            facts=row.facts if row else {},
        )

    @cached_property
    def _downloaded(self) -> bytes:
        url = self.store_url or ""
        if url.startswith("data:"):
            # The standard library's decoder. Nothing is fetched.
            with urlopen(url) as decoded:
                return bytes(decoded.read())
        if self.fetch is None or not url.lower().startswith(("http://", "https://")):
            raise AgentError("inventory_unavailable", "The attachment store needs an `open` method.")
        return self.fetch(url)

    @contextmanager
    def _on_disk(self, rendition: Rendition) -> Iterator[Path]:
        with ExitStack() as stack:
            with storage_failures():
                if _is_cached(rendition):
                    path = stack.enter_context(cache().path_of(rendition, lambda: self.open(rendition)))
                else:
                    file = stack.enter_context(closing(self.open(rendition)))
                    path = stack.enter_context(documents.on_disk(file))
            release_connections()
            yield path


def _is_cached(rendition: Rendition) -> bool:
    return bool(rendition.key) and backend_for(rendition.storage).is_remote
