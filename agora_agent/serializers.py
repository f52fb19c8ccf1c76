"""A Django REST framework field for a file of the actor's."""

from typing import Any

from django.core.files.uploadedfile import UploadedFile
from rest_framework import serializers
from rest_framework.exceptions import APIException

from agora_agent.api.identity import resolve_actor
from agora_agent.attachments.form_fields import Destination
from agora_agent.errors import AgentError
from agora_agent.models import Media

__all__ = ["AttachmentField"]


class AttachmentField(serializers.Field):  # type: ignore[type-arg]
    """Takes an upload or a media id, and reads as the id.

    It validates to a `Media`, or to its id for a model's plain column.
    The actor is the context's `actor`, or else that of its `request`.
    """

    default_error_messages = {"invalid": "Send a file, or the id of one."}

    def __init__(self, **kwargs: Any) -> None:
        kwargs.setdefault("style", {"input_type": "file"})
        super().__init__(**kwargs)

    def to_internal_value(self, data: Any) -> Media | str:
        if not isinstance(data, str | UploadedFile):
            self.fail("invalid")
        model = getattr(getattr(self.parent, "Meta", None), "model", None)
        destination = Destination(model, str(self.source), getattr(self.parent, "instance", None))
        try:
            actor = self.context.get("actor") or resolve_actor(self.context["request"])
            return destination.value_for(destination.choose(actor, data))
        except AgentError as refusal:
            if refusal.status < 500 and refusal.status != 401:
                raise serializers.ValidationError(refusal.message, refusal.code) from None
            # Not the value's fault.
            failure = APIException(refusal.message, refusal.code)
            failure.status_code = refusal.status
            raise failure from None

    def to_representation(self, value: object) -> str:
        return str(getattr(value, "pk", value))
