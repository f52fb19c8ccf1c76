"""Open, Complete and Drop. The bytes go to the tus endpoint, or straight to the bucket."""

from typing import Any

from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agora_agent._internal.routing import path_to
from agora_agent.api.attachments import ReceivingViewSet
from agora_agent.api.rates import count_request
from agora_agent.api.serializers.files import MessageAttachment, NewUpload, OpenedUpload
from agora_agent.attachments.resumable import complete_upload, drop_upload, open_upload
from agora_agent.conf import agent_settings, attachment_settings
from agora_agent.errors import AgentError


def require_resumable() -> None:
    settings = agent_settings().attachments
    if settings is None or not settings.resumable:
        raise AgentError("not_found", "Resumable uploads are off on this site.")


def tus_location(media_id: str) -> str:
    """A path, which stays right behind a proxy that changes the scheme or the host."""
    return path_to("tus-detail", media_id=media_id)


class UploadViewSet(ReceivingViewSet):
    lookup_url_kwarg = "media_id"

    def admit(self, request: Request) -> None:
        require_resumable()
        super().admit(request)

    def create(self, request: Request) -> Response:
        count_request("upload", request, self.actor)
        wanted = NewUpload.of_body(request)
        wanted["direct"] &= attachment_settings().direct
        upload, put = open_upload(self.actor, **wanted, began=self.began, language=self.language)
        opened: dict[str, Any] = {"media_id": upload.pk, "upload_id": upload.pk}
        if put:
            opened["direct"] = {"method": "PUT", "url": put.url, "headers": put.headers}
        else:
            opened["location"] = tus_location(upload.pk)
        return Response(OpenedUpload(opened).data, status=201)

    @action(detail=True, methods=["post"])
    def complete(self, request: Request, media_id: str) -> Response:
        attachment = complete_upload(self.actor, media_id)
        return Response(MessageAttachment(attachment, context={"origin": self.origin}).data)

    def destroy(self, request: Request, media_id: str) -> Response:
        drop_upload(self.actor, media_id)
        return Response(status=204)
