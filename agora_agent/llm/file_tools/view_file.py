from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ToolReturn

from agora_agent.documents import Region
from agora_agent.llm.delivery.messages import reference
from agora_agent.llm.delivery.payloads import payloads_of
from agora_agent.llm.delivery.pictures import pictures_of
from agora_agent.llm.delivery.plan import MediaPart
from agora_agent.llm.file_tools.context import ToolContext


def view_file(
    context: ToolContext, file: str, page: int | None = None, region: list[float] | None = None
) -> ToolReturn:
    """Look at an attached image or a page of a document, or at a part of it at full resolution.

    Args:
        file: The file's name, as it was shown.
        page: The number of a page, slide or slice or, in a document with none, of a picture.
        region: [left, top, right, bottom] as fractions from 0 to 1. The top half is [0, 0, 1, 0.5].
    """
    with context.opened(file) as found:
        if found.kind == "image" and page == 1 and not found.contents:
            page = None
        view = MediaPart(page if found.kind == "image" or page is not None else 1, region=_box(region))
        # Drawn now, so that a page which cannot be drawn fails the call.
        if not (drawn := dict(payloads_of(found.attachment, pictures_of(found, view), context.files.target))):
            raise ToolFailed(f"{found.name} has no picture there. Use read_file for its text.")
    # A reference, which each later request draws from again. Bytes would be stored in the history.
    return ToolReturn(
        f"Shown next: {'; '.join(part.name for part in drawn)}", content=[reference(found.media, view)]
    )


def _box(region: list[float] | None) -> Region | None:
    if not region:
        return None
    if len(region) != 4 or not (0 <= region[0] < region[2] <= 1 and 0 <= region[1] < region[3] <= 1):
        raise ToolFailed("region is [left, top, right, bottom], as fractions from 0 to 1.")
    left, top, right, bottom = (round(edge, 4) for edge in region)
    return left, top, right, bottom
