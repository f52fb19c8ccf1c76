"""Opening an upload, finding it again, keeping it alive, and completing or dropping it."""

import time
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from agora_agent._internal.database import release_connections
from agora_agent.attachments.access import find_file
from agora_agent.attachments.erasure import refuse_if_erased
from agora_agent.attachments.intake import check_size, language_hint, take_in_reserved
from agora_agent.attachments.quota import one_at_a_time, refuse_past_quota
from agora_agent.attachments.removal import delete_own_attachment, discard_unfinished
from agora_agent.attachments.resumable.chunks import (
    AppendedFile,
    SignedPut,
    invite_put,
    method_for,
    whole_file,
)
from agora_agent.conf import attachment_settings
from agora_agent.documents import clean_name, normalize_type, refuse_declared
from agora_agent.errors import AgentError, not_found
from agora_agent.execution.leases import Lease
from agora_agent.models import Media, ResumableUpload, UploadPiece
from agora_agent.stores.base import storage_failures
from agora_agent.stores.current import upload_limits
from agora_agent.stores.deadlines import Deadline
from agora_agent.stores.rows import erase_pieces, upload_gone, uploading_row
from agora_agent.stores.writing import refuse_if_published
from agora_agent.values import Actor, MessageAttachment, is_id

MAX_OPEN_UPLOADS = 100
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


def open_upload(
    actor: Actor,
    *,
    name: str,
    declared_type: str,
    size: int,
    began: float,
    language: str = "",
    metadata: str = "",
    direct: bool = False,
) -> tuple[ResumableUpload, SignedPut | None]:
    """Reserves the id and the quota. With `direct`, also answers where the client puts the bytes."""
    settings, limits = attachment_settings(), upload_limits(actor)
    name, declared_type = clean_name(name), normalize_type(declared_type)
    check_size(size, limits.max_bytes)
    refuse_declared(
        name, declared_type, allowed=limits.allowed, convertible=limits.convertible, readable=limits.readable
    )
    refuse_if_published(settings.storage)

    media = uploading_row(
        actor, name=name, content_type=declared_type, size_bytes=size, language=language_hint(language)
    )
    media.storage, media.expires_at = settings.storage, _next_expiry()
    method = ResumableUpload.Method.DIRECT if direct else method_for(settings.storage)
    upload = ResumableUpload(
        media=media, method=method, size_bytes=size, declared_type=declared_type, metadata=metadata
    )
    quota = settings.quota_bytes(actor)
    with one_at_a_time(actor):
        _refuse_too_many(actor)
        media.save(force_insert=True)
        upload.save(force_insert=True)
        refuse_past_quota(actor, quota)
    try:
        refuse_if_erased(actor, since=began)
        with storage_failures():
            if direct:
                return upload, invite_put(upload)
            if method == ResumableUpload.Method.APPEND:
                AppendedFile(upload).create()
            return upload, None
    except AgentError:
        discard_unfinished([media.id])
        raise


def find_upload(actor: Actor, media_id: str) -> ResumableUpload:
    """The actor's own upload, open or complete."""
    upload = _own(actor, media_id)
    if upload.media.expires_at is not None and upload.media.expires_at < timezone.now():
        raise upload_gone()
    return upload


def drop_upload(actor: Actor, media_id: str) -> None:
    """A completed upload goes as any file does: only if nothing uses it."""
    _own(actor, media_id)
    discard_unfinished([media_id])
    if Media.objects.ready().filter(pk=media_id).exists():
        delete_own_attachment(actor, media_id)


def keep_alive(upload: ResumableUpload) -> None:
    """Moves the expiry. The sweep's claim is conditional on it, so one of the two wins outright."""
    expires_at, media = _next_expiry(), Media.objects.filter(pk=upload.pk)
    if media.filter(state=Media.State.UPLOADING).update(expires_at=expires_at):
        upload.media.expires_at = expires_at
    elif not media.filter(state=Media.State.READY).exists():
        raise upload_gone()


def _next_expiry() -> datetime:
    return timezone.now() + timedelta(seconds=attachment_settings().upload_expires_in)


def _own(actor: Actor, media_id: str) -> ResumableUpload:
    settings = attachment_settings()
    ours = (actor.id, settings.collection, settings.owner_type)
    found = ResumableUpload.objects.select_related("media").filter(pk=media_id) if is_id(media_id) else ()
    # Every chunk asks, and comparing here is cheaper than compiling the conditions.
    for upload in found:
        row = upload.media
        if (row.owner_id, row.collection, row.owner_type) == ours and row.state != Media.State.DELETING:
            return upload
    raise not_found("upload")


def _refuse_too_many(actor: Actor) -> None:
    unfinished = Media.objects.in_scope().filter(
        owner_id=actor.id, state=Media.State.UPLOADING, expires_at__gte=timezone.now()
    )
    still_open = ResumableUpload.objects.filter(media__in=unfinished)
    if still_open.count() >= MAX_OPEN_UPLOADS:
        raise AgentError(
            "rate_limited",
            f"You have {MAX_OPEN_UPLOADS} unfinished uploads. Complete or drop one first.",
            retry_after=60,
        )


def complete_upload(actor: Actor, media_id: str) -> MessageAttachment:
    """The bytes go through intake once, however often and from wherever this is asked."""
    give_up_at = time.monotonic() + _WAIT_SECONDS
    while not (upload := find_upload(actor, media_id)).is_complete:
        row = ResumableUpload.objects.filter(pk=media_id)
        unfinished = Media.objects.filter(pk=media_id, state=Media.State.UPLOADING)
        if row.filter(Q(completing_until=None) | _LEASE.expired, media__in=unfinished).update(
            **_LEASE.fresh()
        ):
            try:
                # The sweep leaves the upload alone meanwhile, however long a large file's check takes.
                with _LEASE.held(media_id), Deadline().applied():
                    return _take_in(actor, upload)
            finally:
                if not upload.is_complete:
                    row.update(completing_until=None)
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
        with whole_file(upload) as file:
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
        erase_pieces(pieces.filter(Q(awaited=False) | Q(pk__in=of_earlier_attempts)))
    else:
        # A host's subclass of the store gave the file an id of its own.
        discard_unfinished([media.id])
    return attachment
