"""Opening an upload, finding it again, keeping it alive and dropping it."""

from datetime import datetime, timedelta

from django.utils import timezone

from agora_agent.attachments.erasure import refuse_if_erased
from agora_agent.attachments.intake import empty_file, language_hint, too_large
from agora_agent.attachments.quota import one_at_a_time, refuse_past_quota
from agora_agent.attachments.removal import delete_own_attachment, discard_unfinished
from agora_agent.attachments.resumable.chunks import DirectObject, SignedPut, chunks_of, method_for
from agora_agent.conf import attachment_settings
from agora_agent.documents import clean_name, normalize_type, refuse_declared
from agora_agent.errors import AgentError, not_found
from agora_agent.models import Media, ResumableUpload
from agora_agent.stores.base import storage_failures
from agora_agent.stores.current import upload_limits
from agora_agent.stores.rows import upload_gone, uploading_row
from agora_agent.stores.writing import refuse_if_published
from agora_agent.values import Actor, is_id

MAX_OPEN_UPLOADS = 100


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
    if size == 0:
        raise empty_file()
    if size > limits.max_bytes:
        raise too_large(limits.max_bytes)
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
                return upload, DirectObject(upload).invite()
            chunks_of(upload).begin()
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
    # Every chunk asks, and comparing here is cheaper than compiling the conditions.
    for upload in (
        ResumableUpload.objects.select_related("media").filter(pk=media_id) if is_id(media_id) else ()
    ):
        media = upload.media
        if (
            media.owner_id,
            media.collection,
            media.owner_type,
        ) == ours and media.state != Media.State.DELETING:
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
