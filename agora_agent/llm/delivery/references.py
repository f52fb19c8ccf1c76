"""How stored history names a file: by id, never by URL or bytes. Slow to import."""

from dataclasses import dataclass

from pydantic_ai.messages import TextContent

from agora_agent.documents import Region
from agora_agent.llm.delivery.sent import label_for
from agora_agent.models import Media


@dataclass(frozen=True)
class View:
    """A picture that the model asked for: of a page, of a region, or of the whole image."""

    page: int | None = None
    region: Region | None = None


def reference(media: Media, view: View | None = None) -> TextContent:
    metadata = {"media_id": media.id} | ({"view": vars(view)} if view else {})
    return TextContent(label_for(media.name, media.content_type), metadata=metadata)


def media_id_of(item: object) -> str | None:
    if isinstance(item, TextContent) and isinstance(item.metadata, dict):
        return item.metadata.get("media_id")
    return None


def view_in(item: TextContent) -> View | None:
    view = item.metadata.get("view")
    return View(view["page"], view["region"] and tuple(view["region"])) if view else None
