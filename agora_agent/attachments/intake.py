"""The one path by which a file gets in, however its bytes arrived."""

import os
from contextlib import ExitStack
from dataclasses import replace
from io import BytesIO, TextIOBase
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from django.core.exceptions import ValidationError
from rest_framework.exceptions import ValidationError as ApiValidationError

from agora_agent._internal.database import after_commit
from agora_agent.attachments.quota import one_at_a_time, refuse_past_quota
from agora_agent.attachments.removal import discard_unfinished
from agora_agent.conf import attachment_settings
from agora_agent.errors import AgentError, words_of
from agora_agent.files import clean_name, examine
from agora_agent.models import Media
from agora_agent.signals import attachment_staged
from agora_agent.stores import Upload, get_store
from agora_agent.stores.base import Original, storage_failures
from agora_agent.stores.current import upload_limits
from agora_agent.stores.media import is_stock
from agora_agent.stores.rows import described_by, new_row, uploading_row
from agora_agent.values import Actor, MessageAttachment, StagedAttachment

_SPOOL_BYTES = 4 * 1024 * 1024


def stage_attachment(
    actor: Actor,
    file: IO[bytes] | bytes | os.PathLike[str],
    *,
    name: str | None = None,
    content_type: str | None = None,
) -> MessageAttachment:
    """Check a file and keep it for `actor`, as the upload route does.

        attachment = stage_attachment(Actor.of(user), Path("invoice.pdf"))

    `name` and `content_type` default to the file object's own. Raises `AgentError` for a refused file.
    """
    if isinstance(file, str | TextIOBase):
        raise TypeError("`file` must be bytes, a Path or a file opened in binary mode.")
    with ExitStack() as stack:
        if isinstance(file, bytes):
            file = BytesIO(file)
        elif isinstance(file, os.PathLike):
            file = stack.enter_context(Path(file).open("rb"))
        name = name or str(getattr(file, "name", None) or "")
        declared_type = content_type or getattr(file, "content_type", None) or ""
        if not getattr(file, "seekable", bool)():
            stream, file = file, stack.enter_context(SpooledTemporaryFile(_SPOOL_BYTES))
            max_bytes = upload_limits().max_bytes
            while file.tell() <= max_bytes and (piece := stream.read(_SPOOL_BYTES)):
                file.write(piece)
        return take_in(actor, file, name=name, declared_type=declared_type)


def empty_file() -> AgentError:
    return AgentError("invalid_request", "The file is empty. Choose one that has content.")


def too_large(max_bytes: int) -> AgentError:
    return AgentError("too_large", f"The file is over the limit of {max_bytes:,} bytes. Send a smaller one.")


def take_in(
    actor: Actor, file: IO[bytes], *, name: str, declared_type: str, reserved: Media | None = None
) -> MessageAttachment:
    """Checks and stores a seekable file. `reserved` is the row of an upload that was opened earlier."""
    upload = _checked(actor, file, name, declared_type)
    quota = attachment_settings().quota_bytes(actor)
    if reserved is not None:
        if quota is not None and upload.size > reserved.size_bytes:
            # Conversion made it larger than the size that was counted when it was opened.
            with one_at_a_time(actor):
                Media.objects.filter(pk=reserved.pk).update(size_bytes=upload.size)
                refuse_past_quota(actor, quota)
        return _store(replace(upload, reserved=reserved))
    if quota is None:
        return _store(upload)
    reserved = uploading_row(actor, name=upload.name, content_type=upload.content_type, size=upload.size)
    with one_at_a_time(actor):
        reserved.save(force_insert=True)
        refuse_past_quota(actor, quota)
    try:
        return _store(replace(upload, reserved=reserved))
    finally:
        # Still unfinished if the store failed, or gave the file an id of its own.
        discard_unfinished([reserved.id])


def _checked(actor: Actor, file: IO[bytes], name: str, declared_type: str) -> Upload:
    settings, limits = attachment_settings(), upload_limits()
    file.seek(0, os.SEEK_END)
    size = file.tell()
    if size == 0:
        raise empty_file()
    if size > limits.max_bytes:
        raise too_large(limits.max_bytes)
    name = clean_name(name)
    file.seek(0)
    examined = examine(
        file,
        name=name,
        declared_type=declared_type,
        allowed=limits.allowed,
        convertible=limits.convertible,
        text_encodings=settings.text_encodings,
    )
    upload = Upload(actor, name, examined.original_type, size, file, examined=examined)
    for validator in settings.validators:
        file.seek(0)
        try:
            validator(upload)
        except ValidationError as error:
            raise AgentError("rejected", " ".join(error.messages)) from error
        except ApiValidationError as error:
            raise AgentError("rejected", words_of(error.detail)) from error
    file.seek(0)
    if converted := examined.converted:
        return replace(
            upload,
            content_type=converted.content_type,
            size=len(converted.data),
            file=BytesIO(converted.data),
            original=Original(file, upload.content_type),
        )
    return upload


def _store(upload: Upload) -> MessageAttachment:
    store = get_store()
    if is_stock(store, "stage"):
        attachment = store.stage(upload)
    else:
        with storage_failures():
            attachment = store.stage(upload)
        row = new_row(upload.actor, id=attachment.media_id, **described_by(upload))
        Media.objects.bulk_create([row], ignore_conflicts=True)
    if attachment_staged.has_listeners(Media):
        staged: StagedAttachment = Media.objects.get(pk=attachment.media_id).as_staged()
        after_commit(
            lambda: attachment_staged.send_robust(
                Media, actor=upload.actor, media_id=staged.media_id, attachment=staged
            )
        )
    return attachment
