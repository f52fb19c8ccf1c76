"""Attachments and uploads."""

from typing import Any

from agora_agent.api.serializers.base import (
    Bytes,
    Choice,
    Count,
    Cursor,
    Flag,
    Object,
    PageQuery,
    Shape,
    Text,
    Time,
    Url,
    Value,
)
from agora_agent.errors import AgentError


class MessageAttachment(Shape):
    media_id = Text()
    url = Url("Absolute, needs no cookie, and expires. Empty when the file no longer resolves.")
    content_type = Text()
    name = Text()


class AttachmentDetail(MessageAttachment):
    size_bytes = Count()
    thumbnail_url = Url(required=False)


class StagedAttachment(Shape):
    media_id = Text()
    name = Text()
    content_type = Text()
    size_bytes = Count()
    created_at = Time()


class AttachmentsQuery(PageQuery):
    cursor = Cursor(str)
    q = Text("Part of the file's name.", default="")


class MediaIds(Value):
    """A client names a file by its id alone, never by a URL or a type of its choosing."""

    _entry = {"type": "object", "properties": {"mediaId": Text.schema}, "required": ["mediaId"]}
    schema = {"type": "array", "items": _entry | {"additionalProperties": False}}
    kind, wanted = list, "a list"

    def to_internal_value(self, data: Any) -> list[str]:
        for entry in super().to_internal_value(data):
            if type(entry) is not dict or list(entry) != ["mediaId"] or type(entry["mediaId"]) is not str:
                raise AgentError(
                    "invalid_attachment",
                    'Each attachment must be exactly {"mediaId": "<string>"}. '
                    "Upload the file, and send its id.",
                )
        return [entry["mediaId"] for entry in data]


class FileForm(Shape):
    file = Bytes()


class NewUpload(Shape):
    filename = Text(source="name")
    size = Count("In bytes.")
    content_type = Text(source="declared_type", default="")
    direct = Flag("Ask to send the bytes straight to the bucket.", default=False)


class DirectUpload(Shape):
    method = Choice("PUT")
    url = Text()
    headers = Object()


class OpenedUpload(Shape):
    media_id = Text()
    upload_id = Text()
    location = Text("The path for tus requests. Absent when `direct` is there.", required=False)
    direct = DirectUpload(required=False)


class Shortfall(Shape):
    reason = Text("Why the model gets less than the file, fit to show.")
    code = Text("The reason for a program, such as `unsupported`, `too_large` or `truncated`.")


class Picture(Shape):
    label_ = Text()
    url = Text()


class Reading(Shape):
    media_id = Text()
    name = Text()
    sent_as = Choice("file", "text", "placeholder", name="ReadAs")
    text = Text()
    pictures = Picture(many=True)
    notice = Shortfall(allow_null=True)


class ReadingQuery(Shape):
    model = Text("An id from the list of models.", default="")
    picture = Text("Answer with that one of its pictures, counted from 0.", default=None)
