"""The one path by which a file gets in, however its bytes arrived."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from io import BytesIO, TextIOBase
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from django.conf import settings as django_settings
from django.core.exceptions import ValidationError
from django.utils.translation import get_language
from rest_framework.exceptions import ValidationError as ApiValidationError

from agora_agent._internal.database import after_commit
from agora_agent.attachments.access import find_file
from agora_agent.attachments.background import in_web_request
from agora_agent.attachments.erasure import refuse_if_erased
from agora_agent.attachments.extraction import has_text
from agora_agent.attachments.preparation import prepare_ahead
from agora_agent.attachments.quota import one_at_a_time, refuse_past_quota
from agora_agent.attachments.removal import discard_unfinished
from agora_agent.conf import attachment_settings
from agora_agent.documents import check_file, clean_name, on_disk
from agora_agent.documents.workers.scratch import scratch_folder
from agora_agent.errors import AgentError, words_of
from agora_agent.models import Media
from agora_agent.signals import attachment_staged
from agora_agent.stores import Upload
from agora_agent.stores.base import disk_failures
from agora_agent.stores.current import store_adapter, upload_limits
from agora_agent.stores.deadlines import Deadline, current_deadline, seconds_for
from agora_agent.stores.links import can_run_scripts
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
    began = time.monotonic()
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
                with disk_failures():
                    file.write(piece)
        return take_in(actor, file, name=name, declared_type=declared_type, began=began)


def check_size(size: int, max_bytes: int) -> None:
    if size == 0:
        raise AgentError("invalid_request", "The file is empty. Choose one that has content.")
    if size > max_bytes:
        raise too_large(max_bytes)


def too_large(max_bytes: int) -> AgentError:
    return AgentError("too_large", f"The file is over the limit of {max_bytes:,} bytes. Send a smaller one.")


def language_hint(asked: str = "") -> str:
    """Whose encodings to expect. Browsers everywhere ask for English, so that leaves it to the site."""
    site = get_language() or django_settings.LANGUAGE_CODE
    return (site if asked.lower().partition("-")[0] in ("", "en") else asked)[:35]


def take_in(
    actor: Actor, file: IO[bytes], *, name: str, declared_type: str, began: float, language: str = ""
) -> MessageAttachment:
    """Checks and stores a seekable file. `began` is `time.monotonic()` at the start of its request."""
    language = language_hint(language)
    with _checked(actor, file, name, declared_type, language) as upload:
        row = store_adapter().reservation_for(upload)
        row.language = language
        if (quota := attachment_settings().quota_bytes(actor)) is None:
            row.save(force_insert=True)
        else:
            with one_at_a_time(actor):
                row.save(force_insert=True)
                refuse_past_quota(actor, quota)
        try:
            refuse_if_erased(actor, since=began)
            attachment = _store(upload, row)
        except Exception:
            discard_unfinished([row.id])
            raise
        if row.state != Media.State.READY:
            # The store gave the file an id of its own.
            discard_unfinished([row.id])
        return attachment


def take_in_reserved(actor: Actor, file: IO[bytes], row: Media, declared_type: str) -> MessageAttachment:
    """The same, for an upload that was opened earlier."""
    with _checked(actor, file, row.name, declared_type, row.language) as upload:
        quota = attachment_settings().quota_bytes(actor)
        if quota is not None and upload.size > row.size_bytes:
            # Conversion made it larger than the size that was counted when it was opened.
            with one_at_a_time(actor):
                Media.objects.filter(pk=row.pk).update(size_bytes=upload.size)
                refuse_past_quota(actor, quota)
        return _store(upload, row)


@contextmanager
def _checked(actor: Actor, file: IO[bytes], name: str, declared_type: str, language: str) -> Iterator[Upload]:
    settings, limits = attachment_settings(), upload_limits(actor)
    with disk_failures():
        file.seek(0, os.SEEK_END)
    check_size(size := file.tell(), limits.max_bytes)
    name = clean_name(name)
    file.seek(0)
    with ExitStack() as stack:
        with disk_failures():
            folder = stack.enter_context(scratch_folder())
            path = stack.enter_context(on_disk(file, folder))
            checked = check_file(
                path,
                folder,
                name=name,
                declared_type=declared_type,
                allowed=limits.allowed,
                convertible=limits.convertible,
                readable=limits.readable,
                host_types=limits.read_by_host,
                language=language,
                encodings=settings.text_encodings,
                owner=actor.id,
            )
        upload = Upload(actor, name, checked.original_type, size, file, checked=checked)
        _validate(upload)
        if made := checked.converted:
            converted = stack.enter_context(made.path.open("rb"))
            upload = replace(
                upload, content_type=made.content_type, size=made.size, file=converted, original=file
            )
        # For all of its copies together, and for tidying up after a failure.
        with Deadline(seconds_for(upload.size * (2 if made else 1)), hung=current_deadline().hung).applied():
            yield upload


def _validate(upload: Upload) -> None:
    for validator in attachment_settings().validators:
        upload.file.seek(0)
        try:
            validator(upload)
        except ValidationError as error:
            raise AgentError("rejected", " ".join(error.messages)) from error
        except ApiValidationError as error:
            raise AgentError("rejected", words_of(error.detail)) from error
    upload.file.seek(0)


def read_ahead(media: Media) -> None:
    """Starts on a new file's text, so that its send seldom has to wait."""
    if in_web_request() and media.storage and has_text(media):
        prepare_ahead(media.owner_id, [media.id])


def _store(upload: Upload, row: Media) -> MessageAttachment:
    attachment = store_adapter().stage(replace(upload, reserved=row))
    if row.state == Media.State.READY:
        after_commit(lambda: read_ahead(row))
    elif can_run_scripts(attachment.content_type):
        attachment = find_file(upload.actor, attachment.media_id).as_attachment()
    if attachment_staged.has_listeners(Media):
        # An erasure may have taken it already.
        for media in Media.objects.filter(pk=attachment.media_id):
            staged: StagedAttachment = media.as_staged()
            send = partial(attachment_staged.send_robust, Media, actor=upload.actor, media_id=media.id)
            after_commit(partial(send, attachment=staged))
    return attachment
