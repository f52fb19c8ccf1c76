"""Uploading, listing, reading and deleting files."""

from typing import Any

from django.http.response import HttpResponseBase
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agora_agent.api.base import AgentViewSet
from agora_agent.api.bodies import LeaveUnread, invalid, page_limit
from agora_agent.api.downloads import file_by_link, requested_variant, serve
from agora_agent.api.multipart import UploadParser
from agora_agent.api.rates import count_request
from agora_agent.attachments import list_attachments
from agora_agent.attachments.access import find_file
from agora_agent.attachments.intake import take_in
from agora_agent.attachments.removal import delete_own_attachment
from agora_agent.chat.shapes import absolute, iso
from agora_agent.conf import agent_settings
from agora_agent.errors import AgentError
from agora_agent.files import is_raster
from agora_agent.values import MessageAttachment


def require_attachments() -> None:
    if agent_settings().attachments is None:
        raise AgentError("not_found", "Attachments are off on this site.")


def attachment_json(attachment: MessageAttachment, origin: str) -> dict[str, Any]:
    return {
        "mediaId": attachment.media_id,
        "url": absolute(attachment.url, origin),
        "contentType": attachment.content_type,
        "name": attachment.name,
    }


class AttachmentViewSet(AgentViewSet):
    parser_classes = [UploadParser, LeaveUnread]
    lookup_url_kwarg = "media_id"

    def admit(self, request: Request) -> None:
        require_attachments()
        if self.action == "content" and "signature" in request.query_params:
            return
        super().admit(request)

    def create(self, request: Request) -> Response:
        count_request("upload", request, self.actor)
        files: Any = request.FILES.getlist("file")
        if len(files) != 1:
            raise invalid(
                "Send one file, with a file name, in the field `file` of a multipart/form-data body."
            )
        attachment = take_in(
            self.actor, files[0].file, name=files[0].name, declared_type=files[0].content_type
        )
        return Response(attachment_json(attachment, self.origin), status=201)

    def list(self, request: Request) -> Response:
        return Response(
            [
                {
                    "mediaId": staged.media_id,
                    "name": staged.name,
                    "contentType": staged.content_type,
                    "sizeBytes": staged.size_bytes,
                    "createdAt": iso(staged.created_at),
                }
                for staged in list_attachments(self.actor, limit=page_limit(request))
            ]
        )

    def retrieve(self, request: Request, media_id: str) -> Response:
        file = find_file(self.actor, media_id)
        body = attachment_json(file.as_attachment(), self.origin) | {"sizeBytes": file.media.size_bytes}
        if file.media.thumbnail_key or is_raster(file.media.content_type):
            body["thumbnailUrl"] = absolute(file.url("thumbnail"), self.origin)
        return Response(body)

    def destroy(self, request: Request, media_id: str) -> Response:
        delete_own_attachment(self.actor, media_id)
        return Response(status=204)

    @action(detail=True)
    def content(self, request: Request, media_id: str) -> HttpResponseBase:
        variant = requested_variant(request)
        if "signature" in request.query_params:
            return serve(request, file_by_link(media_id, variant, request.query_params["signature"]), variant)
        return serve(request, find_file(self.actor, media_id), variant)
