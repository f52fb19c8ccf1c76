"""Files on admin pages. Each URL is the admin's own and asks for the permission again: none is signed."""

from collections.abc import Collection
from dataclasses import dataclass

from django.http import HttpRequest, HttpResponseRedirect
from django.http.response import HttpResponseBase

from agora_agent.admin.read_only import ModelAdmin, admin_url
from agora_agent.api.downloads import serve_bytes
from agora_agent.attachments.attachment import Attachment
from agora_agent.documents import extension_for, is_raster
from agora_agent.errors import AgentError
from agora_agent.models import Media
from agora_agent.schemas.requests import ContentQuery
from agora_agent.stores.base import storage_failures
from agora_agent.stores.current import get_store, store_can
from agora_agent.values import Actor, is_id


@dataclass(frozen=True)
class Card:
    """A file as it is drawn. The URLs are blank for a file that is gone or may not be seen."""

    name: str
    content_type: str
    size_bytes: int = 0
    page_url: str = ""
    file_url: str = ""
    picture_url: str = ""

    @property
    def badge(self) -> str:
        return extension_for(self.content_type).lstrip(".")

    @property
    def kind(self) -> str:
        return short_type(self.content_type)


def short_type(content_type: str) -> str:
    """Office's content types run to seventy characters."""
    extension = extension_for(content_type)
    return extension if "/vnd." in content_type and extension != ".bin" else content_type


def card_of(media_admin: ModelAdmin, row: Media) -> Card:
    is_ready = row.state == Media.State.READY
    file_url = admin_url(media_admin, "content", row.pk) if is_ready else ""
    has_picture = is_ready and is_raster(row.content_type)
    return Card(
        row.name,
        row.content_type,
        row.size_bytes,
        page_url=admin_url(media_admin, "change", row.pk),
        file_url=file_url,
        picture_url=f"{file_url}?variant=thumbnail" if has_picture else "",
    )


def visible_cards(
    request: HttpRequest, media_admin: ModelAdmin | None, media_ids: Collection[str]
) -> dict[str, Card]:
    """Those that the media admin would show this person, in one query."""
    if media_admin is None:
        return {}
    rows = media_admin.get_queryset(request).filter(pk__in=[pk for pk in media_ids if is_id(pk)])
    return {
        row.pk: card_of(media_admin, row) for row in rows if media_admin.has_view_permission(request, row)
    }


def file_response(request: HttpRequest, row: Media) -> HttpResponseBase:
    """Streamed even from a bucket, so that `img-src 'self'` is enough and no link outlives a permission."""
    store_url = None
    query = ContentQuery.parse(request.GET)
    if not (row.key or store_can("open") or row.has_copy(query.variant)):
        with storage_failures():
            resolved = get_store().resolve(row.id, Actor(row.owner_id))
        if not resolved or not resolved.url:
            raise AgentError("not_found", "The file is no longer in storage.")
        store_url = resolved.url
        if not store_url.startswith("data:"):
            return HttpResponseRedirect(store_url)
    return serve_bytes(request, Attachment(row, store_url=store_url), query)
