"""tus 1.0.0, with creation, creation-with-upload, expiration, checksum and termination."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils.http import http_date
from rest_framework.request import Request

from agora_agent.api.attachments import ReceivingViewSet
from agora_agent.api.bodies import LeaveUnread, invalid, whole_number
from agora_agent.api.rates import count_request
from agora_agent.api.tus.body import announced_length, body_blocks
from agora_agent.api.tus.headers import CHECKSUM_ALGORITHMS, parse_checksum, parse_metadata
from agora_agent.api.uploads import require_resumable, tus_location
from agora_agent.attachments.resumable import (
    Chunk,
    drop_upload,
    find_upload,
    offset_of,
    open_upload,
    receive_chunk,
)
from agora_agent.errors import AgentError
from agora_agent.models import ResumableUpload
from agora_agent.stores.current import upload_limits

_VERSION = "1.0.0"
_EXTENSIONS = "creation,creation-with-upload,expiration,checksum,termination"
_CHUNK_TYPE = "application/offset+octet-stream"


class TusViewSet(ReceivingViewSet):
    parser_classes = [LeaveUnread]
    _upload: ResumableUpload | None = None

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        # Before anything else, so that the CSRF check judges the method that takes effect.
        if override := request.headers.get("X-HTTP-Method-Override"):
            request.method = override.upper()
        return super().dispatch(request, *args, **kwargs)

    def admit(self, request: Request) -> None:
        require_resumable()
        if request.method == "OPTIONS":
            return
        super().admit(request)
        if request.headers.get("Tus-Resumable") != _VERSION:
            raise AgentError("unsupported_version", f"Send the header Tus-Resumable: {_VERSION}.")

    def finalize_response(
        self, request: Request, response: HttpResponseBase, *args: Any, **kwargs: Any
    ) -> Any:
        response["Tus-Resumable"] = _VERSION
        response["Cache-Control"] = "no-store"
        if request.method == "OPTIONS" or response.status_code == 412:
            response["Tus-Version"] = _VERSION
        if response.status_code == 460:
            response.reason_phrase = "Checksum Mismatch"
        if self._upload and self._upload.media.expires_at and response.status_code != 410:
            response["Upload-Expires"] = http_date(self._upload.media.expires_at.timestamp())
        return super().finalize_response(request, response, *args, **kwargs)

    def options(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        abilities = {
            "Tus-Extension": _EXTENSIONS,
            "Tus-Max-Size": upload_limits().max_bytes,
            "Tus-Checksum-Algorithm": ",".join(CHECKSUM_ALGORITHMS),
        }
        return HttpResponse(status=204, headers=abilities)

    def create(self, request: Request) -> HttpResponse:
        count_request("upload", request, self.actor)
        if "Upload-Defer-Length" in request.headers:
            raise invalid("The length cannot be deferred here. Send Upload-Length.")
        size = _number(request, "Upload-Length")
        metadata = request.headers.get("Upload-Metadata", "").strip()
        described = parse_metadata(metadata)
        with_upload = announced_length(request._request) or _carries_chunk(request)
        chunk = _chunk(request, offset=0) if with_upload else None
        upload, _ = open_upload(
            self.actor,
            name=described.get("filename") or described.get("name", ""),
            declared_type=described.get("filetype") or described.get("type", ""),
            size=size,
            began=self.began,
            language=self.language,
            metadata=metadata,
        )
        try:
            offset = receive_chunk(upload, chunk) if chunk else 0
        except AgentError:
            # A refusal has no Location, so nobody could go on with it.
            drop_upload(self.actor, upload.pk)
            raise
        self._upload = upload
        return HttpResponse(
            status=201, headers={"Location": tus_location(upload.pk), "Upload-Offset": offset}
        )

    def progress(self, request: Request, media_id: str) -> HttpResponse:
        upload = self._find(media_id)
        response = HttpResponse(
            headers={"Upload-Offset": offset_of(upload), "Upload-Length": upload.size_bytes}
        )
        if upload.metadata:
            response["Upload-Metadata"] = upload.metadata
        return response

    def append(self, request: Request, media_id: str) -> HttpResponse:
        upload = self._find(media_id)
        offset = receive_chunk(upload, _chunk(request))
        return HttpResponse(status=204, headers={"Upload-Offset": offset})

    def terminate(self, request: Request, media_id: str) -> HttpResponse:
        drop_upload(self.actor, media_id)
        return HttpResponse(status=204)

    def _find(self, media_id: str) -> ResumableUpload:
        upload = find_upload(self.actor, media_id)
        if upload.method == ResumableUpload.Method.DIRECT:
            raise AgentError("not_found", "This upload's bytes go straight to the bucket, not through tus.")
        self._upload = upload
        return upload


def _number(request: Request, header: str) -> int:
    return whole_number(request.headers.get(header, ""), header)


def _carries_chunk(request: Request) -> bool:
    return request._request.content_type == _CHUNK_TYPE


def _chunk(request: Request, *, offset: int | None = None) -> Chunk:
    if not _carries_chunk(request):
        raise AgentError("unsupported_type", f"Send an upload's bytes with Content-Type: {_CHUNK_TYPE}.")
    return Chunk(
        offset=_number(request, "Upload-Offset") if offset is None else offset,
        blocks=body_blocks(request._request),
        length=announced_length(request._request),
        checksum=parse_checksum(request.headers.get("Upload-Checksum")),
    )
