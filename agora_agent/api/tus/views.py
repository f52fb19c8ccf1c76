"""tus 1.0.0, with creation, creation-with-upload, expiration, checksum and termination."""

import re
from base64 import b64decode
from typing import Any, Literal

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils.http import http_date
from rest_framework.request import Request

from agora_agent.api.attachments import OPENING_REFUSALS, ReceivingViewSet
from agora_agent.api.bodies import UnreadBodyParser
from agora_agent.api.operations import Header, Reply, operation
from agora_agent.api.tus.body import announced_length, body_blocks
from agora_agent.api.uploads import require_resumable, tus_location
from agora_agent.attachments.resumable.lifecycle import drop_upload, find_upload, open_upload
from agora_agent.attachments.resumable.receiving import Chunk, offset_of, receive_chunk
from agora_agent.errors import AgentError
from agora_agent.models import ResumableUpload
from agora_agent.schemas.field_types import Count
from agora_agent.schemas.parsing import invalid, whole_number
from agora_agent.stores.current import upload_limits

_VERSION = "1.0.0"
_EXTENSIONS = "creation,creation-with-upload,expiration,checksum,termination"
_CHUNK_TYPE = "application/offset+octet-stream"
_VERSION_HEADER = Header("Tus-Resumable", Literal["1.0.0"], "The protocol's version.", required=True)
_CHECKSUM_HEADER = Header("Upload-Checksum", str, "An algorithm, a space, and the body's digest in base64.")
_PROGRESS_HEADERS = {"Tus-Resumable": str, "Upload-Offset": int, "Upload-Expires": str}
_CHUNK_REFUSALS = ("unsupported_version", "gone", "length_required", "checksum_mismatch")
_CHECKSUM_ALGORITHMS = ("sha1", "sha256", "sha512", "md5")
_MAX_METADATA_CHARS = 8000
# No control character, since the header is stored and sent back.
_PAIR = re.compile(r"([!-~\x80-\xff]+)(?: ([A-Za-z0-9+/]*={0,2}))?")


class TusViewSet(ReceivingViewSet):
    tag = "uploads"
    parser_classes = [UnreadBodyParser]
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
            "Tus-Checksum-Algorithm": ",".join(_CHECKSUM_ALGORITHMS),
        }
        return HttpResponse(status=204, headers=abilities)

    @operation(
        "tus_create",
        [*OPENING_REFUSALS, *_CHUNK_REFUSALS],
        rate="upload",
        content={_CHUNK_TYPE: bytes},
        body_optional=True,
        headers=[
            _VERSION_HEADER,
            Header("Upload-Length", Count, "The file's size in bytes.", required=True),
            Header("Upload-Metadata", str, "`filename` and `filetype`, as `key base64` pairs."),
            _CHECKSUM_HEADER,
        ],
        replies={201: Reply("`Location` ends in the `mediaId`.", {}, {**_PROGRESS_HEADERS, "Location": str})},
    )
    def create(self, request: Request) -> HttpResponseBase:
        """tus: create an upload.

        The body, if there is one, is the first chunk. `OPTIONS` on this path needs no credentials, and
        answers 204 with `Tus-Version`, `Tus-Extension`, `Tus-Max-Size` and `Tus-Checksum-Algorithm`.
        """
        if "Upload-Defer-Length" in request.headers:
            raise invalid("The length cannot be deferred here. Send Upload-Length.")
        size = _number(request, "Upload-Length")
        metadata = request.headers.get("Upload-Metadata", "").strip()
        described = _parse_metadata(metadata)
        with_upload = announced_length(self.http_request) or self.http_request.content_type == _CHUNK_TYPE
        chunk = _chunk(self.http_request, offset=0) if with_upload else None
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

    @operation(
        "tus_append",
        ["not_found", "offset_mismatch", "too_large", "unsupported_type", *_CHUNK_REFUSALS],
        content={_CHUNK_TYPE: bytes},
        headers=[
            _VERSION_HEADER,
            Header("Upload-Offset", Count, "How many bytes the server already has.", required=True),
            _CHECKSUM_HEADER,
        ],
        replies={204: Reply("Stored.", headers=_PROGRESS_HEADERS)},
    )
    def append(self, request: Request, media_id: str) -> HttpResponseBase:
        """tus: send a chunk.

        `HEAD` on this path, with `Tus-Resumable`, answers 200 with the `Upload-Offset` to go on from,
        `Upload-Length` and `Upload-Metadata`.
        """
        upload = self._find(media_id)
        offset = receive_chunk(upload, _chunk(self.http_request))
        return HttpResponse(status=204, headers={"Upload-Offset": offset})

    @operation(
        "tus_terminate", ["not_found", "gone", "unsupported_version"], status=204, headers=[_VERSION_HEADER]
    )
    def terminate(self, request: Request, media_id: str) -> None:
        """tus: drop an upload."""
        drop_upload(self.actor, media_id)

    def _find(self, media_id: str) -> ResumableUpload:
        upload = find_upload(self.actor, media_id)
        if upload.method == ResumableUpload.Method.DIRECT:
            raise AgentError("not_found", "This upload's bytes go straight to the bucket, not through tus.")
        self._upload = upload
        return upload


def _number(request: HttpRequest, header: str) -> int:
    return whole_number(request.headers.get(header, ""), header)


def _chunk(request: HttpRequest, *, offset: int | None = None) -> Chunk:
    if request.content_type != _CHUNK_TYPE:
        raise AgentError("unsupported_type", f"Send an upload's bytes with Content-Type: {_CHUNK_TYPE}.")
    return Chunk(
        offset=_number(request, "Upload-Offset") if offset is None else offset,
        blocks=body_blocks(request),
        length=announced_length(request),
        checksum=_parse_checksum(request.headers.get("Upload-Checksum")),
    )


def _parse_metadata(header: str) -> dict[str, str]:
    if len(header) > _MAX_METADATA_CHARS:
        raise invalid(f"Upload-Metadata is over {_MAX_METADATA_CHARS:,} characters. Send less of it.")
    values: dict[str, str] = {}
    for pair in header.split(",") if header else ():
        found = _PAIR.fullmatch(pair.strip(" \t"))
        value = _decoded(found[2] or "") if found else None
        if found is None or value is None or found[1] in values:
            raise invalid(
                "Upload-Metadata must be `key base64` pairs with commas between them, each key once."
            )
        values[found[1]] = value.decode(errors="replace")
    return values


def _parse_checksum(header: str | None) -> tuple[str, bytes] | None:
    if header is None:
        return None
    algorithm, _, encoded = header.partition(" ")
    if algorithm not in _CHECKSUM_ALGORITHMS:
        raise invalid(f"Upload-Checksum must name one of {', '.join(_CHECKSUM_ALGORITHMS)}.")
    digest = _decoded(encoded)
    if not digest:
        raise invalid("Upload-Checksum must be an algorithm, a space, and the digest in base64.")
    return algorithm, digest


def _decoded(encoded: str) -> bytes | None:
    try:
        return b64decode(encoded, validate=True)
    except ValueError:
        return None
