"""Attachments, resumable uploads and tus, by the method that serves each."""

from typing import get_args

from agora_agent.api.schema.building import (
    BYTES,
    COUNT,
    NEXT_PAGE,
    STRING,
    Route,
    answer,
    body,
    header,
    queries,
    query,
)
from agora_agent.api.schema.components import Json, list_of, ref
from agora_agent.api.serializers import files
from agora_agent.api.serializers.base import Choice
from agora_agent.models.media import Variant

_OPENING = ("not_found", "too_large", "quota_exceeded", "unsupported_type", "rate_limited")
_CHECKING = ("unreadable_file", "password_protected", "rejected", "gone")
_READING = ("unreadable_file", "password_protected", "too_large", "unsupported_type")
_CHUNK_TYPE = "application/offset+octet-stream"
_TUS_VERSION = header("Tus-Resumable", Choice("1.0.0").schema, "The protocol's version.", required=True)
_CHECKSUM = header("Upload-Checksum", STRING, "An algorithm, a space, and the body's digest in base64.")
_TUS_HEADERS = {"Tus-Resumable": STRING, "Upload-Offset": COUNT, "Upload-Expires": STRING}
_TUS_WRITING = ("unsupported_version", "gone", "length_required", "checksum_mismatch")


def _file_bytes(description: str, **headers: Json) -> Json:
    named = {"ETag": STRING, "Content-Disposition": STRING} | headers
    return answer(description, headers=named) | {"content": {"*/*": {"schema": BYTES}}}


FILE_ROUTES: dict[str, Route] = {
    "AttachmentViewSet.create": Route(
        "upload_attachment",
        "attachments",
        "Upload a file",
        request=body(ref(files.FileForm), "multipart/form-data"),
        answers={201: answer("The file passed the checks.", ref(files.MessageAttachment))},
        refusals=[*_OPENING, *_CHECKING],
    ),
    "AttachmentViewSet.list": Route(
        "list_attachments",
        "attachments",
        "List the caller's finished uploads",
        parameters=queries(files.AttachmentsQuery),
        answers={200: answer("Newest first, sent or not.", list_of(files.StagedAttachment), NEXT_PAGE)},
        refusals=["not_found", "inventory_unavailable"],
    ),
    "AttachmentViewSet.retrieve": Route(
        "get_attachment",
        "attachments",
        "Get fresh URLs for a file",
        answers={200: answer("The file.", ref(files.AttachmentDetail))},
        refusals=["not_found"],
    ),
    "AttachmentViewSet.destroy": Route(
        "delete_attachment",
        "attachments",
        "Delete an upload that nothing uses",
        answers={204: answer("Deleted.")},
        refusals=["not_found", "attachment_in_use", "inventory_unavailable"],
    ),
    "AttachmentViewSet.content": Route(
        "get_attachment_content",
        "attachments",
        "Download a file or one of its copies",
        credentials_optional=True,
        parameters=[
            query(
                "variant", Choice(*get_args(Variant)).schema, "Where there is no such copy, the file itself."
            ),
            query("download", Choice("1").schema, "As a download, whatever its type."),
            query("signature", STRING, "From a `url` that the server gave. It stands in for credentials."),
            header("Range", STRING, "One range of bytes."),
            header("If-Range", STRING, "An `ETag`."),
            header("If-None-Match", STRING, "An `ETag`."),
            header("If-Match", STRING, "An `ETag`."),
        ],
        answers={
            200: _file_bytes("The bytes."),
            206: _file_bytes("The range.", **{"Content-Range": STRING}),
            302: answer("The storage serves it.", headers={"Location": STRING}),
            304: answer("Not modified."),
            412: answer("`If-Match` did not match."),
        },
        refusals=["not_found", "range_not_satisfiable", *_READING],
    ),
    "ReadingViewSet.reading": Route(
        "get_attachment_reading",
        "attachments",
        "See what a model is given of a file",
        parameters=queries(files.ReadingQuery),
        answers={
            200: answer("The file as in a new thread, or one of its pictures.")
            | {"content": {"application/json": {"schema": ref(files.Reading)}, "image/*": {"schema": BYTES}}}
        },
        refusals=["not_found", "model_not_allowed", "model_not_configured"],
    ),
    "UploadViewSet.create": Route(
        "open_upload",
        "uploads",
        "Open a resumable or direct upload",
        description="Send the bytes to `location` with tus, or as `direct` says. Then complete the upload.",
        request=body(ref(files.NewUpload)),
        answers={201: answer("Where the bytes go.", ref(files.OpenedUpload))},
        refusals=_OPENING,
    ),
    "UploadViewSet.complete": Route(
        "complete_upload",
        "uploads",
        "Check an upload and make it attachable",
        description="Safe to repeat. A file that fails the checks is dropped.",
        answers={200: answer("The file passed the checks.", ref(files.MessageAttachment))},
        refusals=[
            "not_found",
            "upload_incomplete",
            "too_large",
            "unsupported_type",
            "size_mismatch",
            *_CHECKING,
        ],
    ),
    "UploadViewSet.destroy": Route(
        "drop_upload",
        "uploads",
        "Drop an unfinished upload",
        answers={204: answer("Dropped.")},
        refusals=["not_found", "gone"],
    ),
    "TusViewSet.create": Route(
        "tus_create",
        "uploads",
        "tus: create an upload",
        description=(
            "The body, if there is one, is the first chunk. `OPTIONS` on this path needs no credentials, and "
            "answers 204 with `Tus-Version`, `Tus-Extension`, `Tus-Max-Size` and `Tus-Checksum-Algorithm`."
        ),
        parameters=[
            _TUS_VERSION,
            header("Upload-Length", COUNT, "The file's size in bytes.", required=True),
            header("Upload-Metadata", STRING, "`filename` and `filetype`, as `key base64` pairs."),
            _CHECKSUM,
        ],
        request=body(BYTES, _CHUNK_TYPE) | {"required": False},
        answers={
            201: answer("`Location` ends in the `mediaId`.", headers=_TUS_HEADERS | {"Location": STRING})
        },
        refusals=[*_OPENING, *_TUS_WRITING],
    ),
    "TusViewSet.append": Route(
        "tus_append",
        "uploads",
        "tus: send a chunk",
        description=(
            "`HEAD` on this path, with `Tus-Resumable`, answers 200 with the `Upload-Offset` to go on from, "
            "`Upload-Length` and `Upload-Metadata`."
        ),
        parameters=[
            _TUS_VERSION,
            header("Upload-Offset", COUNT, "How many bytes the server already has.", required=True),
            _CHECKSUM,
        ],
        request=body(BYTES, _CHUNK_TYPE),
        answers={204: answer("Stored.", headers=_TUS_HEADERS)},
        refusals=["not_found", "offset_mismatch", "too_large", "unsupported_type", *_TUS_WRITING],
    ),
    "TusViewSet.terminate": Route(
        "tus_terminate",
        "uploads",
        "tus: drop an upload",
        parameters=[_TUS_VERSION],
        answers={204: answer("Dropped.")},
        refusals=["not_found", "gone", "unsupported_version"],
    ),
}
