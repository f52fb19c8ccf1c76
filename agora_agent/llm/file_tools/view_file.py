from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ToolReturn

from agora_agent.documents import Region
from agora_agent.documents.excerpts import pages_named
from agora_agent.documents.recordings import clock, seconds_in
from agora_agent.llm.delivery.loader import ThreadFile
from agora_agent.llm.delivery.media import payloads_of
from agora_agent.llm.delivery.notices import numbered
from agora_agent.llm.delivery.pictures import pictures_of
from agora_agent.llm.delivery.plan import MediaPart
from agora_agent.llm.file_tools.context import ToolContext, document_of
from agora_agent.llm.messages import reference

_MAX_PAGES = 10


def view_file(
    context: ToolContext,
    file: str,
    page: int | None = None,
    region: list[float] | None = None,
    pages: str | int | None = None,
    time: str | float | None = None,
) -> ToolReturn:
    """Look at an image, pages of a document or a moment of a video, or at a part of one at full resolution.

    Args:
        file: The file's name, as it was shown.
        page: The number of a page, slide, slice or attachment or, in a document with none, of a picture.
        region: [left, top, right, bottom] as fractions from 0 to 1. The top half is [0, 0, 1, 0.5].
        pages: Several pages, such as "51-56".
        time: In a video, such as "2:15".
    """
    if page and pages:
        raise ToolFailed("Give page or pages, not both.")
    target, box = context.files.target, _box(region)
    with context.opened(file) as found:
        if found.kind == "video":
            return _frame(context, found, str(time or pages or page or 0), box)
        if found.kind == "image" and not found.contents:
            numbers = [None if page == 1 else page]
        elif pages and not document_of(found).contents.pages:
            raise ToolFailed(f"{found.name} has no pages. Give page, as the number of one of its pictures.")
        elif pages:
            numbers = [each.number for each in pages_named(found.document, str(pages))]
        else:
            numbers = [page if page is not None or found.kind == "image" else 1]
        views = [
            view for view in (MediaPart(number, region=box) for number in numbers) if pictures_of(found, view)
        ]
        most = min(_MAX_PAGES, target.profile.max_images)
        parts = [part for view in views[:most] for part in pictures_of(found, view)]
        # Drawn now, so that a page which cannot be drawn fails the call.
        if not list(payloads_of(found.attachment, parts, target)):
            raise ToolFailed(f"{found.name} has no picture there. Use read_file for its text.")
    result = f"Shown next: {'; '.join(part.name for part in parts)}"
    if rest := [view.page for view in views[most:] if view.page]:
        result += f"\nLeft out: {numbered('page', rest)}. Ask for them next."
    # References, which each later request draws from again. Bytes would be stored in the history.
    return ToolReturn(result, content=[reference(found.media, view) for view in views[:most]])


def _frame(context: ToolContext, video: ThreadFile, time: str, box: Region | None) -> ToolReturn:
    if not (video.recording and video.recording.has_picture):
        raise ToolFailed(f"The picture of {video.name} cannot be shown.")
    if (seconds := seconds_in(time)) > video.recording.seconds:
        raise ToolFailed(f"{video.name} ends at {clock(video.recording.seconds)}.")
    (frame,) = pictures_of(video, MediaPart(region=box, seconds=seconds))
    list(payloads_of(video.attachment, [frame], context.files.target))
    return ToolReturn(f"Shown next: {frame.name}", content=[reference(video.media, frame)])


def _box(region: list[float] | None) -> Region | None:
    if not region:
        return None
    if len(region) != 4 or not (0 <= region[0] < region[2] <= 1 and 0 <= region[1] < region[3] <= 1):
        raise ToolFailed("region is [left, top, right, bottom], as fractions from 0 to 1.")
    left, top, right, bottom = (round(edge, 4) for edge in region)
    return left, top, right, bottom
