"""A Django REST framework field for a file of the actor's."""

from typing import Any

from django.core.files.uploadedfile import UploadedFile
from rest_framework import serializers
from rest_framework.exceptions import APIException

from agora_agent.api.identity import resolve_actor
from agora_agent.attachments.choosing import chosen_file, key_to_media
from agora_agent.errors import AgentError
from agora_agent.models import Media

__all__ = ["AttachmentField"]


class AttachmentField(serializers.Field):  # type: ignore[type-arg]
    """Takes an upload or a media id, validates to a `Media`, and reads as the id.

    The actor is the context's `actor`, or else that of its `request`.
    """

    default_error_messages = {"invalid": "Send a file, or the id of one."}

    def __init__(self, **kwargs: Any) -> None:
        kwargs.setdefault("style", {"input_type": "file"})
        super().__init__(**kwargs)

    def to_internal_value(self, data: Any) -> Media:
        if not isinstance(data, str | UploadedFile):
            self.fail("invalid")
        model = getattr(getattr(self.parent, "Meta", None), "model", None)
        key = key_to_media(model, str(self.source))
        current_id = getattr(self.parent.instance, key.attname, None) if key else None
        try:
            actor = self.context.get("actor") or resolve_actor(self.context["request"])
            return chosen_file(actor, data, current_id=current_id, for_key=key is not None)
        except AgentError as refusal:
            if refusal.status < 500 and refusal.status != 401:
                raise serializers.ValidationError(refusal.message, refusal.code) from None
            # Not the value's fault.
            failure = APIException(refusal.message, refusal.code)
            failure.status_code = refusal.status
            raise failure from None

    def to_representation(self, value: Media | str) -> str:
        return value if isinstance(value, str) else value.pk
