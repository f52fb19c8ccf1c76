"""The file that a client means in a host's form: a new upload, or the id of one that it may use."""

from typing import Any

from django.db.models import Field, Model
from django.utils import timezone

from agora_agent._internal.database import write_transaction
from agora_agent.attachments.access import hold_against_deletion, require_files
from agora_agent.attachments.intake import stage_attachment
from agora_agent.models import Media
from agora_agent.values import Actor


class Destination:
    """The field of a host's record that gets the file, where a form or a serializer has one."""

    def __init__(self, model: type[Model] | None = None, name: str = "", instance: object = None) -> None:
        columns = model._meta.concrete_fields if model else ()
        column: Field[Any, Any] | None = next((c for c in columns if name in (c.name, c.attname)), None)
        # The sweep can see a foreign key, and no other column.
        self.is_key = column is not None and column.related_model is Media
        self._takes_id = column is not None and not (self.is_key and name == column.name)
        self._current_id = str(getattr(instance, column.attname, None) or "") if column else ""

    def current(self) -> Media | None:
        return Media.objects.filter(pk=self._current_id).first() if self._current_id else None

    def choose(self, actor: Actor, value: Any) -> Media:
        """From an upload or an id. The file that the record has may stay, whoever uploaded it."""
        if value == self._current_id and (current := self.current()):
            return current
        media_id = value if isinstance(value, str) else stage_attachment(actor, value).media_id
        (file,) = files = require_files(actor, [media_id])
        with write_transaction():
            hold_against_deletion(files, for_host=not self.is_key)
            Media.objects.filter(pk=media_id).update(chosen_at=timezone.now())
        return file.media

    def value_for(self, media: Media) -> Media | str:
        """A text column would store a `Media` as its name."""
        return media.pk if self._takes_id else media
