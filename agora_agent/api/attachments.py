"""Uploading, listing, reading and deleting files."""

import re
import time
from contextlib import suppress
from datetime import MAXYEAR, MINYEAR, datetime
from typing import Any
from unicodedata import normalize

from django.http.response import HttpResponseBase
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from agora_agent._internal.times import iso
from agora_agent.api.base import AgentViewSet
from agora_agent.api.bodies import LeaveUnread, invalid, page_limit
from agora_agent.api.downloads import file_by_link, requested_variant, serve
from agora_agent.api.multipart import UploadParser
from agora_agent.api.rates import count_request
from agora_agent.attachments.access import find_file
from agora_agent.attachments.intake import take_in
from agora_agent.attachments.inventory import list_page
from agora_agent.attachments.removal import delete_own_attachment
from agora_agent.chat.shapes import absolute
from agora_agent.conf import agent_settings
from agora_agent.errors import AgentError
from agora_agent.files import is_raster
from agora_agent.models.media import database_time
from agora_agent.stores.keepers import Page
from agora_agent.values import MessageAttachment, is_id

_FIRST_LANGUAGE = re.compile(r"\s*([A-Za-z]{2,3}(?:-[A-Za-z0-9]{2,8}){0,2})(?![A-Za-z0-9])")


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


class ReceivingViewSet(AgentViewSet):
    """Routes that take a file in."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # Before authentication, whose CSRF check may wait for the whole body.
        self.began = time.monotonic()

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
        return Response(attachment_json(attachment, self.origin), status=201)

    def list(self, request: Request) -> Response:
        limit, search = page_limit(request), request.query_params.get("q", "").strip()
        if search and not is_id(search):
            raise invalid("`q` must be part of a file's name.")
        found = list_page(self.actor, Page(limit + 1, normalize("NFC", search), _parse_cursor(request)))
        response = Response(
            [
                {
                    "mediaId": staged.media_id,
                    "name": staged.name,
                    "contentType": staged.content_type,
                    "sizeBytes": staged.size_bytes,
                    "createdAt": iso(staged.created_at),
                }
                for staged in found[:limit]
            ]
        )
        if len(found) > limit:
            last = found[limit - 1]
            cursor = f"{last.created_at.isoformat()}_{last.media_id}"
            response["Link"] = (
                f'<{replace_query_param(request.build_absolute_uri(), "cursor", cursor)}>; rel="next"'
            )
        return response

    def retrieve(self, request: Request, media_id: str) -> Response:
        file = find_file(self.actor, media_id)
        body = attachment_json(file.as_attachment(), self.origin) | {"sizeBytes": file.media.size_bytes}
        if is_raster(file.media.content_type) or file.media.has_copy("thumbnail"):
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


def _parse_cursor(request: Request) -> tuple[datetime, str] | None:
    if not (cursor := request.query_params.get("cursor")):
        return None
    moment, _, media_id = cursor.partition("_")
    with suppress(ValueError, OverflowError):
        created_at = datetime.fromisoformat(moment)
        if is_id(media_id) and MINYEAR < created_at.year < MAXYEAR:
            return database_time(created_at), media_id
    raise invalid("`cursor` must come from the Link header of the page before.")
