"""The file that a client means in a host's form: a new upload, or the id of one that it may use."""

from django.core.files.uploadedfile import UploadedFile
from django.db.models import ForeignKey, Model

from agora_agent._internal.database import write_transaction
from agora_agent.attachments.access import hold_against_deletion, require_files
from agora_agent.attachments.intake import stage_attachment
from agora_agent.models import Media
from agora_agent.values import Actor


def key_to_media(model: type[Model] | None, name: str) -> "ForeignKey[Media] | None":
    for field in model._meta.concrete_fields if model else ():
        if field.name == name and isinstance(field, ForeignKey) and field.related_model is Media:
            return field
    return None


def chosen_file(
    actor: Actor, value: "UploadedFile[bytes] | str", *, current_id: str | None, for_key: bool
) -> Media:
    """`current_id` is what the record being edited holds, which may stay whoever uploaded it.

    `for_key` says that it goes into a foreign key, where the sweep can see it.
    """
    if isinstance(value, str) and value == current_id:
        return Media.objects.get(pk=value)
    media_id = value if isinstance(value, str) else stage_attachment(actor, value).media_id  # type: ignore[arg-type]
    files = require_files(actor, [media_id])
    with write_transaction():
        hold_against_deletion(files, for_host=not for_key)
    return files[0].media
