"""Open, Complete and Drop. The bytes go to the tus endpoint, or straight to the bucket."""

from rest_framework.decorators import action
from rest_framework.request import Request

from agora_agent._internal.routing import path_to
from agora_agent.api.attachments import CHECKING_REFUSALS, OPENING_REFUSALS, ReceivingViewSet
from agora_agent.api.operations import operation
from agora_agent.attachments.resumable.lifecycle import complete_upload, drop_upload, open_upload
from agora_agent.conf import agent_settings, attachment_settings
from agora_agent.errors import AgentError
from agora_agent.schemas.requests import NewUpload
from agora_agent.schemas.responses import MessageAttachment, OpenedUpload


def require_resumable() -> None:
    settings = agent_settings().attachments
    if settings is None or not settings.resumable:
        raise AgentError("not_found", "Resumable uploads are off on this site.")


def tus_location(media_id: str) -> str:
    """A path, which stays right behind a proxy that changes the scheme or the host."""
    return path_to("tus-detail", media_id=media_id)


class UploadViewSet(ReceivingViewSet):
    tag = "uploads"
    lookup_url_kwarg = "media_id"

    def admit(self, request: Request) -> None:
        require_resumable()
        super().admit(request)

    @operation("open_upload", OPENING_REFUSALS, status=201, rate="upload")
    def create(self, request: Request, body: NewUpload) -> OpenedUpload:
        """Open a resumable or direct upload.

        Send the bytes to `location` with tus, or as `direct` says. Then complete the upload.
        """
        upload, put = open_upload(
            self.actor,
            name=body.filename,
            declared_type=body.content_type,
            size=body.size,
            direct=body.direct and attachment_settings().direct,
            began=self.began,
            language=self.language,
        )
        opened = OpenedUpload(mediaId=upload.pk, uploadId=upload.pk)
        if put:
            return {**opened, "direct": {"method": "PUT", "url": put.url, "headers": put.headers}}
        return {**opened, "location": tus_location(upload.pk)}

    @action(detail=True, methods=["post"])
    @operation(
        "complete_upload", [*OPENING_REFUSALS, *CHECKING_REFUSALS, "upload_incomplete", "size_mismatch"]
    )
    def complete(self, request: Request, media_id: str) -> MessageAttachment:
        """Check an upload and make it attachable.

        Safe to repeat. A file that fails the checks is dropped.
        """
        return self.attachment_json(complete_upload(self.actor, media_id))

    @operation("drop_upload", ["not_found", "gone"], status=204)
    def destroy(self, request: Request, media_id: str) -> None:
        """Drop an unfinished upload."""
        drop_upload(self.actor, media_id)
