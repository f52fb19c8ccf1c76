"""Uploading, listing, reading and deleting files."""

import re
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.utils.http import urlencode
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agora_agent._internal.times import iso
from agora_agent.api.bodies import UnreadBodyParser, UploadParser
from agora_agent.api.downloads import file_by_link, serve
from agora_agent.api.operations import JSON, Header, Reply, operation
from agora_agent.api.viewset import AgentViewSet
from agora_agent.attachments.access import find_file, list_page
from agora_agent.attachments.intake import take_in
from agora_agent.attachments.removal import delete_own_attachment
from agora_agent.chat.shapes import absolute, omit_empty
from agora_agent.conf import agent_settings
from agora_agent.documents import is_raster
from agora_agent.errors import AgentError, not_found
from agora_agent.schemas import requests, responses
from agora_agent.schemas.parsing import invalid
from agora_agent.stores.base import Page
from agora_agent.values import MessageAttachment, is_id

_FIRST_LANGUAGE = re.compile(r"\s*([A-Za-z]{2,3}(?:-[A-Za-z0-9]{2,8}){0,2})(?![A-Za-z0-9])")
OPENING_REFUSALS = ("not_found", "too_large", "quota_exceeded", "unsupported_type")
CHECKING_REFUSALS = ("unreadable_file", "password_protected", "rejected", "gone")
_FILE_HEADERS = {"ETag": str, "Content-Disposition": str}


class ReceivingViewSet(AgentViewSet):
    """Routes that take a file in."""

    @property
    def language(self) -> str:
        asked = _FIRST_LANGUAGE.match(self.request.headers.get("Accept-Language", ""))
        return asked[1] if asked else ""

    def attachment_json(self, file: MessageAttachment) -> responses.MessageAttachment:
        url = absolute(file.url, self.origin)
        return {"mediaId": file.media_id, "url": url, "contentType": file.content_type, "name": file.name}


class AttachmentViewSet(ReceivingViewSet):
    tag = "attachments"
    parser_classes = [UploadParser, UnreadBodyParser]
    lookup_url_kwarg = "media_id"

    def admit(self, request: Request) -> None:
        if agent_settings().attachments is None:
            raise AgentError("not_found", "Attachments are off on this site.")
        if self.action == "content" and "signature" in request.query_params:
            return
        super().admit(request)

    @operation(
        "upload_attachment",
        [*OPENING_REFUSALS, *CHECKING_REFUSALS],
        status=201,
        rate="upload",
        content={"multipart/form-data": requests.FileForm},
    )
    def create(self, request: Request) -> responses.MessageAttachment:
        """Upload a file."""
        files: Any = request.FILES.getlist("file")
        if len(files) != 1:
            raise invalid(
                "Send one file, with a file name, in the field `file` of a multipart/form-data body."
            )
        attachment = take_in(
            self.actor,
            files[0].file,
            name=files[0].name,
            declared_type=files[0].content_type,
            began=self.began,
            language=self.language,
        )
        return self.attachment_json(attachment)

    @operation("list_attachments", ["not_found", "inventory_unavailable"])
    def list(
        self, request: Request, query: requests.AttachmentsQuery
    ) -> Sequence[responses.StagedAttachment]:
        """List the caller's finished uploads, newest first."""
        search = query.q.strip()
        if search and not is_id(search):
            raise invalid("`q` must be part of a file's name.")
        found = list_page(self.actor, Page(query.limit + 1, normalize("NFC", search), query.cursor))
        return [
            {
                "mediaId": file.media_id,
                "name": file.name,
                "contentType": file.content_type,
                "sizeBytes": file.size_bytes,
                "createdAt": iso(file.created_at),
            }
            for file in self.page_of(found, query.limit, lambda file: (file.created_at, file.media_id))
        ]

    @operation("get_attachment", ["not_found"])
    def retrieve(self, request: Request, media_id: str) -> responses.AttachmentDetail:
        """Get fresh URLs for a file."""
        file = find_file(self.actor, media_id)
        has_thumbnail = is_raster(file.media.content_type) or file.media.has_copy("thumbnail")
        detail: responses.AttachmentDetail = {
            **self.attachment_json(file.as_attachment()),
            "sizeBytes": file.media.size_bytes,
            "thumbnailUrl": absolute(file.url("thumbnail"), self.origin) if has_thumbnail else "",
        }
        return omit_empty(detail, "thumbnailUrl")

    @operation("delete_attachment", ["not_found", "attachment_in_use", "inventory_unavailable"], status=204)
    def destroy(self, request: Request, media_id: str) -> None:
        """Delete an upload that nothing uses."""
        delete_own_attachment(self.actor, media_id)

    @action(detail=True)
    @operation(
        "get_attachment_content",
        [
            "not_found",
            "range_not_satisfiable",
            "too_large",
            "unsupported_type",
            "unreadable_file",
            "password_protected",
        ],
        credentials_optional=True,
        headers=[
            Header("Range", str, "One range of bytes."),
            *(Header(name, str, "An `ETag`.") for name in ("If-Range", "If-None-Match", "If-Match")),
        ],
        replies={
            200: Reply("The bytes.", {"*/*": bytes}, _FILE_HEADERS),
            206: Reply("The range.", {"*/*": bytes}, {**_FILE_HEADERS, "Content-Range": str}),
            302: Reply("The storage serves it.", headers={"Location": str}),
            304: Reply("Not modified."),
            412: Reply("`If-Match` did not match."),
        },
    )
    def content(self, request: Request, media_id: str, query: requests.ContentQuery) -> HttpResponseBase:
        """Download a file or one of its copies."""
        if "signature" in request.query_params:
            return serve(self.http_request, file_by_link(media_id, query.variant, query.signature), query)
        return serve(self.http_request, find_file(self.actor, media_id), query)

    @action(detail=True)
    @operation(
        "get_attachment_reading",
        ["not_found", "model_not_allowed", "model_not_configured"],
        replies={
            200: Reply("The file, or one of its pictures.", {JSON: responses.Reading, "image/*": bytes})
        },
    )
    def reading(self, request: Request, media_id: str, query: requests.ReadingQuery) -> HttpResponseBase:
        """See what a model is given of a file in a new thread."""
        from agora_agent.llm.delivery.standalone import preview

        model, attachment = query.model, find_file(self.actor, media_id)
        file = preview(self.actor, attachment, model)
        pictures = {str(n): part for n, part in enumerate(part for part in file.media if part.is_picture)}
        if asked := query.picture:
            if asked not in pictures:
                raise not_found("picture")
            picture = pictures[asked]
            return HttpResponse(
                attachment.read(picture.rendition),
                picture.content_type,
                headers={"X-Content-Type-Options": "nosniff"},
            )
        address = request.build_absolute_uri(request.path)
        plan = file.plan
        body: responses.Reading = {
            **file.source,
            "text": "\n\n".join(part if isinstance(part, str) else part.label for part in file.parts),
            "pictures": [
                {"label": part.name, "url": f"{address}?{urlencode({'model': model, 'picture': n})}"}
                for n, part in pictures.items()
            ],
            "notice": {"code": plan.notices[0].code, "reason": plan.reason} if plan.notices else None,
        }
        return Response(body)
