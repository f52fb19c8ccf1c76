"""Gives a host's store the methods that the app calls on `MediaStore`, and each of its files a row."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from io import BytesIO
from typing import IO

from agora_agent._internal.batches import in_batches
from agora_agent._internal.database import write_transaction
from agora_agent._internal.logs import logger
from agora_agent._internal.names import name_pattern
from agora_agent.documents import clean_name, normalize_type
from agora_agent.errors import AgentError
from agora_agent.models import Media, Rendition
from agora_agent.models.media import database_time
from agora_agent.stores.backends import open_object
from agora_agent.stores.backends.base import digest_of
from agora_agent.stores.base import AttachmentStore, Page, Upload, methods_beyond, storage_failures
from agora_agent.stores.media_store import Found
from agora_agent.stores.rows import (
    actors_with_uploads,
    described_by,
    erase_bytes,
    erase_renditions,
    new_row,
    upload_gone,
    uploading_row,
)
from agora_agent.stores.writing import copies_of, rendition_storage, writing
from agora_agent.values import Actor, MessageAttachment, StagedAttachment


class StoreAdapter:
    def __init__(self, store: AttachmentStore) -> None:
        self.store, self._methods = store, methods_beyond(AttachmentStore, store)

    def reservation_for(self, upload: Upload) -> Media:
        return uploading_row(upload.actor, **described_by(upload))

    def version_of(self, media_id: str) -> str | None:
        if "version" not in self._methods:
            return None
        with storage_failures():
            return digest_of(BytesIO(f"version {self.store.version(media_id)}".encode()))

    def stage(self, upload: Upload) -> MessageAttachment:
        reserved = upload.reserved
        assert reserved
        # A store that changed a converted upload would otherwise cost it its original.
        digest = "" if upload.original else digest_of(upload.file)
        upload.file.seek(0)
        with storage_failures():
            attachment = self.store.stage(upload)
        if attachment.media_id == reserved.id and reserved.state == Media.State.READY:
            # A subclass of MediaStore has filled the reservation.
            return attachment
        row = new_row(
            upload.actor, id=attachment.media_id, language=reserved.language, **described_by(upload)
        )
        with suppress(AgentError):
            row.source_version = self.version_of(row.id) or digest
        with write_transaction():
            is_wanted = Media.objects.filter(pk=reserved.pk, state=Media.State.UPLOADING).update(size_bytes=0)
            is_new = not Media.objects.filter(pk=row.pk).exists()
            Media.objects.bulk_create([row], ignore_conflicts=True)
            if not is_wanted:
                Media.objects.filter(pk=row.pk).update(state=Media.State.DELETING)
        if not is_wanted:
            if not self.erase_rows([row]):
                row.delete()
            raise upload_gone()
        if is_new:
            _keep_copies(row, upload)
        return attachment

    def find_usable(self, actor: Actor, media_ids: Sequence[str]) -> Found:
        found: Found = {}
        for media_id in media_ids:
            if resolved := self._resolve(actor, media_id):
                if (row := _ready_row(media_id)) is None:
                    _adopt(actor, [replace(resolved, media_id=media_id)])
                    # Still none while the file is being deleted.
                    row = _ready_row(media_id)
                if row and row.may_be_used_by(actor, True):
                    found[row], row.recheck = resolved.url, True
        return found

    def still_usable(self, actor: Actor, rows: Iterable[Media], *, in_own_thread: bool) -> Found:
        """One that the store fails for is left out."""
        found: Found = {}
        # First, so that an error of CAN_ACCESS is not taken for the store's.
        for row in [row for row in rows if row.may_be_used_by(actor, True)]:
            with suppress(AgentError):
                if resolved := self._resolve(actor, row.id):
                    found[row] = resolved.url
        return found

    def list_page(self, actor: Actor, page: Page) -> Sequence[StagedAttachment]:
        # The store goes on listing a file whose deletion the sweep has yet to finish.
        deleting = Media.objects.filter(owner_id=actor.id, state=Media.State.DELETING)
        deleted = set(deleting.values_list("pk", flat=True))
        limit = None if page.limit is None or page.search or page.after else page.limit + len(deleted)
        with storage_failures():
            files = list(self.store.list(actor, limit=limit))
        if page.after:
            files = _after(files, *page.after)
        wanted = re.compile(name_pattern(page.search))
        return [f for f in files if f.media_id not in deleted and wanted.search(f.name)][: page.limit]

    def stale(self, actor: Actor | None, cutoff: datetime, *, dry_run: bool) -> Iterator[dict[str, int]]:
        for owner in [actor] if actor else actors_with_uploads():
            listed = staged_before(self.store, owner, cutoff)
            if not dry_run:
                self._forget_vanished(owner, cutoff, {file.media_id for file in listed})
            for files in in_batches(listed):
                if not dry_run:
                    _adopt(owner, files)
                yield {file.media_id: file.size_bytes for file in files}

    def is_uploader(self, actor: Actor, media_id: str) -> bool:
        if (row := _ready_row(media_id)) and not row.adopted:
            return row.owner_id == actor.id
        # Only the store knows who uploaded a file that did not come through this app.
        listed = self.list_page(actor, Page()) if "list" in self._methods else []
        own = [file for file in listed if file.media_id == media_id]
        _adopt(actor, own)
        return bool(own)

    def open_row(self, media: Media) -> IO[bytes] | None:
        if "open" in self._methods:
            return self.store.open(media.id)
        # A file from before the site had its own store.
        return open_object(media) if media.key else None

    def erase_rows(self, rows: Sequence[Media]) -> set[str]:
        failed = set()
        for row in rows:
            try:
                if "delete" in self._methods and row.expires_at is None:
                    self.store.delete(row.id)
            except FileNotFoundError:
                continue
            except Exception as error:
                logger.error("The store could not delete %r: %s", row.id, error)
                failed.add(row.id)
        # A subclass of MediaStore that removed the row has dealt with its bytes.
        left = Media.objects.filter(pk__in=[row.id for row in rows if row.id not in failed])
        return failed | erase_bytes(list(left))

    def _forget_vanished(self, owner: Actor, cutoff: datetime, listed: set[str]) -> None:
        """The text and pictures of a file that the host deleted itself must not outlive it."""
        old = Media.objects.ready().filter(owner_id=owner.id, created_at__lt=cutoff)
        made = Rendition.objects.filter(media__in=old).exclude(state=Rendition.State.MAKING)
        for media_id in set(made.values_list("media_id", flat=True)) - listed:
            if self._has_vanished(owner, media_id):
                erase_renditions(made.filter(media=media_id))

    def _has_vanished(self, owner: Actor, media_id: str) -> bool:
        if self._resolve(owner, media_id):
            return False
        with storage_failures():
            try:
                if "open" in self._methods:
                    self.store.open(media_id).close()
            except FileNotFoundError:
                return True
        return "open" not in self._methods

    def _resolve(self, actor: Actor, media_id: str) -> MessageAttachment | None:
        with storage_failures():
            resolved = self.store.resolve(media_id, actor)
        return resolved if resolved and resolved.url else None


def staged_before(store: AttachmentStore, actor: Actor, cutoff: datetime) -> list[StagedAttachment]:
    with storage_failures():
        listed = list(store.list(actor, staged_before=cutoff))
    # A store that ignored the cutoff would offer up a draft that is still open.
    return [staged for staged in listed if database_time(staged.created_at) < cutoff]


def _after(files: list[StagedAttachment], created_at: datetime, media_id: str) -> list[StagedAttachment]:
    for index, file in enumerate(files):
        if file.media_id == media_id:
            return files[index + 1 :]
    return [file for file in files if database_time(file.created_at) < created_at]


def _keep_copies(row: Media, upload: Upload) -> None:
    """The file is safe already, so a failure here fails nothing. Its first use makes them again."""
    if upload.checked is None or row.width is None:
        return
    copies = copies_of(upload.checked, upload.original, of_host=True)
    with suppress(AgentError), writing(row, rendition_storage(row), copies) as written, written.recording():
        Rendition.objects.bulk_create(written.rows.values())
        if not _ready_row(row.id):
            raise upload_gone()


def _ready_row(media_id: str) -> Media | None:
    return Media.objects.ready().filter(pk=media_id).first()


def _adopt(actor: Actor, files: Iterable[MessageAttachment | StagedAttachment]) -> None:
    """Gives a row to files that did not come through this app. Only so can they be held or claimed."""
    rows = []
    for file in files:
        name, content_type = clean_name(file.name), normalize_type(file.content_type)
        rows.append(
            row := new_row(actor, id=file.media_id, name=name, content_type=content_type, adopted=True)
        )
        if isinstance(file, StagedAttachment):
            row.size_bytes, row.created_at = file.size_bytes, database_time(file.created_at)
    Media.objects.bulk_create(rows, ignore_conflicts=True)
