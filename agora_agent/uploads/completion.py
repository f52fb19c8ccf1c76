"""Complete: the bytes go through intake once, however often and from wherever it is asked."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from agora_agent._internal.database import DATABASE_DOWN, release_connections, write_transaction
from agora_agent.attachments.access import find_file
from agora_agent.attachments.intake import take_in
from agora_agent.attachments.removal import discard_unfinished, erase_pieces_of
from agora_agent.conf import attachment_settings
from agora_agent.errors import AgentError
from agora_agent.models import Media, ResumableUpload, UploadPiece
from agora_agent.models.media import KEY_FIELDS
from agora_agent.stores.base import storage_failures
from agora_agent.stores.chunks import received_by
from agora_agent.stores.chunks.pieces import new_piece
from agora_agent.stores.rows import WRITE_TIME
from agora_agent.uploads.lifecycle import find_upload, keep_alive
from agora_agent.values import Actor, MessageAttachment

_LEASE = timedelta(seconds=10)
_RENEW_SECONDS = 3
_WAIT_SECONDS = 25
_POLL_SECONDS = 0.2
# Trying again could not help with these. After any other refusal the bytes are still there.
_FILE_IS_REFUSED = {
    "too_large",
    "unsupported_type",
    "unreadable_file",
    "password_protected",
    "size_mismatch",
    "rejected",
}


def complete_upload(actor: Actor, media_id: str) -> MessageAttachment:
    give_up_at = time.monotonic() + _WAIT_SECONDS
    while not (upload := find_upload(actor, media_id)).is_complete:
        if _take_lease(upload):
            with _holding_lease(upload):
                return _take_in(actor, upload)
        if time.monotonic() > give_up_at:
            raise _still_being_checked()
        release_connections()
        time.sleep(_POLL_SECONDS)
    return find_file(actor, media_id).as_attachment()


def _still_being_checked() -> AgentError:
    return AgentError(
        "storage_unavailable", "The file is still being checked. Nothing was lost; ask again.", retry_after=5
    )


def _take_in(actor: Actor, upload: ResumableUpload) -> MessageAttachment:
    media = upload.media
    try:
        with storage_failures():
            file = received_by(upload).whole()
        with file:
            attachment = take_in(
                actor, file, name=media.name, declared_type=upload.declared_type, reserved=media
            )
    except AgentError as refusal:
        if refusal.code in _FILE_IS_REFUSED:
            discard_unfinished([media.id])
        elif refusal.code == "gone" and _was_taken_over(actor, upload):
            raise _still_being_checked() from None
        raise
    if attachment.media_id == media.id:
        erase_pieces_of([media.id])
    else:
        # A host's subclass of the store gave the file an id of its own.
        discard_unfinished([media.id])
    return attachment


def _was_taken_over(actor: Actor, upload: ResumableUpload) -> bool:
    """Whether this attempt stalled past its lease, and another went on in its place."""
    now = find_upload(actor, upload.pk)
    return now.is_complete or now.completing_until != upload.completing_until


def _take_lease(upload: ResumableUpload) -> bool:
    now, media = timezone.now(), upload.media
    free = Q(completing_until=None) | Q(completing_until__lt=now)
    with write_transaction():
        # Locks the row, which fixes its keys for the rest of this transaction.
        unfinished = Media.objects.filter(pk=media.pk, state=Media.State.UPLOADING)
        if not unfinished.update(state=Media.State.UPLOADING):
            return False
        if not ResumableUpload.objects.filter(free, pk=upload.pk).update(completing_until=now + _LEASE):
            return False
        upload.completing_until = now + _LEASE
        media.refresh_from_db(from_queryset=unfinished)
        if keys := media.storage_keys():
            # An earlier attempt may still be running. Without its keys it cannot finish, and its objects go.
            UploadPiece.objects.bulk_create(
                new_piece(media, key=key, writable_until=now + WRITE_TIME) for key in keys
            )
            blank = dict.fromkeys(KEY_FIELDS, "")
            unfinished.update(**blank)
            vars(media).update(blank)
    return True


@contextmanager
def _holding_lease(upload: ResumableUpload) -> Iterator[None]:
    """Renews the lease and the expiry while a large file is checked. A killed process frees it in seconds."""
    done = threading.Event()
    interval = min(_RENEW_SECONDS, attachment_settings().upload_expires_in / 3)

    def set_lease(*, held: bool) -> None:
        until = timezone.now() + _LEASE if held else None
        ours = ResumableUpload.objects.filter(pk=upload.pk, completing_until=upload.completing_until)
        if ours.update(completing_until=until):
            upload.completing_until = until

    def renew() -> None:
        while not done.wait(interval):
            with suppress(AgentError, *DATABASE_DOWN):
                set_lease(held=True)
                keep_alive(upload)
            release_connections()

    renewing = threading.Thread(target=renew, name="agora-completing", daemon=True)
    renewing.start()
    try:
        yield
    finally:
        done.set()
        renewing.join()
        if not upload.is_complete:
            set_lease(held=False)
