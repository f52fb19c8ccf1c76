"""Complete: the bytes go through intake once, however often and from wherever it is asked."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import Q

from agora_agent._internal.database import release_connections
from agora_agent.attachments.access import find_file
from agora_agent.attachments.intake import take_in_reserved
from agora_agent.attachments.removal import discard_unfinished
from agora_agent.attachments.resumable.chunks import received_by
from agora_agent.attachments.resumable.lifecycle import find_upload
from agora_agent.errors import AgentError
from agora_agent.execution.leases import Lease
from agora_agent.models import Media, ResumableUpload, UploadPiece
from agora_agent.stores.base import storage_failures
from agora_agent.stores.deadlines import Deadline
from agora_agent.stores.pieces import erase_each
from agora_agent.values import Actor, MessageAttachment

_LEASE = Lease(ResumableUpload, "completing_until", condition=Q(completing_until__isnull=False))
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
            with _holding_lease(upload), Deadline().applied():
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
    pieces = UploadPiece.objects.filter(media_id=media.id)
    of_earlier_attempts = list(pieces.filter(awaited=True).values_list("pk", flat=True))
    try:
        with storage_failures():
            file = received_by(upload).whole()
        with file:
            attachment = take_in_reserved(actor, file, media, upload.declared_type)
    except AgentError as refusal:
        if refusal.code in _FILE_IS_REFUSED:
            discard_unfinished([media.id])
        elif refusal.code == "gone" and find_upload(actor, upload.pk).is_complete:
            # This attempt stalled past its lease, and another went on in its place.
            raise _still_being_checked() from None
        raise
    if attachment.media_id == media.id:
        # Not all of them: the file is in use now, so its text may be on its way to the storage.
        erase_each(pieces.filter(Q(awaited=False) | Q(pk__in=of_earlier_attempts)))
    else:
        # A host's subclass of the store gave the file an id of its own.
        discard_unfinished([media.id])
    return attachment


def _take_lease(upload: ResumableUpload) -> bool:
    unfinished = Media.objects.filter(pk=upload.pk, state=Media.State.UPLOADING)
    free = ResumableUpload.objects.filter(Q(completing_until=None) | _LEASE.expired, media__in=unfinished)
    return bool(free.update(**_LEASE.fresh()))


@contextmanager
def _holding_lease(upload: ResumableUpload) -> Iterator[None]:
    """The sweep leaves the upload alone meanwhile, however long a large file's check takes."""
    try:
        with _LEASE.held(upload.pk):
            yield
    finally:
        if not upload.is_complete:
            ResumableUpload.objects.filter(pk=upload.pk).update(completing_until=None)
