"""Uploading, listing, reading and deleting files."""

import re
from dataclasses import asdict
from typing import Any
from unicodedata import normalize

from django.http.response import HttpResponseBase
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agora_agent.api.base import AgentViewSet
from agora_agent.api.bodies import LeaveUnread, invalid
from agora_agent.api.downloads import file_by_link, requested_variant, serve
from agora_agent.api.multipart import UploadParser
from agora_agent.api.paging import link_to_next
from agora_agent.api.rates import count_request
from agora_agent.api.serializers.files import (
    AttachmentDetail,
    AttachmentsQuery,
    MessageAttachment,
    StagedAttachment,
)
from agora_agent.attachments.access import find_file
from agora_agent.attachments.intake import take_in
from agora_agent.attachments.inventory import list_page
from agora_agent.attachments.removal import delete_own_attachment
from agora_agent.conf import agent_settings
from agora_agent.documents import is_raster
from agora_agent.errors import AgentError
from agora_agent.stores.keepers import Page
from agora_agent.values import is_id

_FIRST_LANGUAGE = re.compile(r"\s*([A-Za-z]{2,3}(?:-[A-Za-z0-9]{2,8}){0,2})(?![A-Za-z0-9])")


def require_attachments() -> None:
    if agent_settings().attachments is None:
        raise AgentError("not_found", "Attachments are off on this site.")


class ReceivingViewSet(AgentViewSet):
    """Routes that take a file in."""

    @property
    def language(self) -> str:
        asked = _FIRST_LANGUAGE.match(self.request.headers.get("Accept-Language", ""))
        return asked[1] if asked else ""


class AttachmentViewSet(ReceivingViewSet):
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
            self.actor,
            files[0].file,
            name=files[0].name,
            declared_type=files[0].content_type,
            began=self.began,
            language=self.language,
        )
        return Response(MessageAttachment(attachment, context={"origin": self.origin}).data, status=201)

    def list(self, request: Request) -> Response:
        query = AttachmentsQuery.of_query(request)
        limit, search = query["limit"], query["q"].strip()
        if search and not is_id(search):
            raise invalid("`q` must be part of a file's name.")
        found = list_page(self.actor, Page(limit + 1, normalize("NFC", search), query["cursor"]))
        response = Response(StagedAttachment(found[:limit], many=True).data)
        if len(found) > limit:
            response["Link"] = link_to_next(request, found[limit - 1].created_at, found[limit - 1].media_id)
        return response

    def retrieve(self, request: Request, media_id: str) -> Response:
        file = find_file(self.actor, media_id)
        body = asdict(file.as_attachment()) | {"size_bytes": file.media.size_bytes}
        if is_raster(file.media.content_type) or file.media.has_copy("thumbnail"):
            body["thumbnail_url"] = file.url("thumbnail")
        return Response(AttachmentDetail(body, context={"origin": self.origin}).data)

    def destroy(self, request: Request, media_id: str) -> Response:
        delete_own_attachment(self.actor, media_id)
        return Response(status=204)

    @action(detail=True)
    def content(self, request: Request, media_id: str) -> HttpResponseBase:
        variant = requested_variant(request)
        if "signature" in request.query_params:
            return serve(request, file_by_link(media_id, variant, request.query_params["signature"]), variant)
        return serve(request, find_file(self.actor, media_id), variant)
