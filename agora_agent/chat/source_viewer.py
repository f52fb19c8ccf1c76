"""A place in one of a thread's files, as the source viewer shows it."""

from contextlib import suppress
from typing import Any

from agora_agent._internal.database import release_connections
from agora_agent.attachments.access import carried_files
from agora_agent.attachments.attachment import Attachment
from agora_agent.attachments.library import Library
from agora_agent.chat.threads import find_thread
from agora_agent.conf import agent_settings
from agora_agent.documents import PDF, Document, Excerpt, is_raster
from agora_agent.documents.contents import Span
from agora_agent.documents.places import Place, place_at, span_of
from agora_agent.documents.quotes import QuoteFinder, Unchecked
from agora_agent.errors import AgentError, not_found
from agora_agent.llm.turn import Turn
from agora_agent.models import Media
from agora_agent.runs.messages import last_question
from agora_agent.schemas.responses import Passage
from agora_agent.stores.deadlines import Deadline
from agora_agent.values import Actor, is_id

_WAIT_SECONDS, _OCR_SECONDS = 20, 10
_LINES_BEFORE, _LINES, _MAX_BYTES = 20, 100, 32 * 1024


def thread_file(actor: Actor, user: Any, thread_id: str, media_id: str) -> Attachment:
    """One that the thread's messages carry, or that `FILES` returns for it now."""
    thread = find_thread(actor, thread_id)
    if not is_id(media_id):
        raise not_found("file")
    linked = Media.objects.ready().filter(pk=media_id, links__message__thread=thread)[:1]
    file = carried_files(actor, linked).get(media_id)
    if file is None and agent_settings().files:
        origin = getattr(last_question(thread), "origin", None) or {}
        turn = Turn(actor, user, str(thread.id), thread.context or {}, origin.get("page", {}))
        file = Library.of(turn).attachment(media_id)
    if file is None:
        raise not_found("file")
    release_connections()
    file.renditions.deadline, file.ocr_deadline = Deadline(_WAIT_SECONDS), Deadline(_OCR_SECONDS)
    file.refresh()
    return file


def has_pictures(file: Attachment) -> bool:
    return file.media.content_type == PDF or is_raster(file.media.content_type)


def passage_at(file: Attachment, place: Place, quote: str) -> Passage:
    """With no place, that of the quote, or else the file's start."""
    file.needs_ocr = bool(quote)
    media = file.media
    passage = Passage(mediaId=media.id, name=media.name, contentType=media.content_type, text="", boxes=[])
    if not file.has_text:
        return passage | {"seconds": place["seconds"]} if "seconds" in place else passage
    document = file.document()
    contents = document.contents
    pages = {page.number: page for page in contents.pages}
    if place.get("page", 1) not in (pages or {1}) or place.get("line", 1) > max(1, contents.lines):
        raise AgentError("invalid_request", f"{file.name} has no such page or line.")
    found = _find(document, quote, place) if quote else None
    at, _ = found or span_of(document, place)
    here = place_at(document, at)
    start, end = _around(document, at, here)
    text = document.text_between(start, end)
    passage.update(here)  # type: ignore[typeddict-item]
    passage |= {"text": text, "firstLine": document.line_at(start), "lineCount": contents.lines}
    if page := pages.get(here.get("page")):
        passage |= {"unit": page.kind, "pageCount": contents.pages[-1].number or 0}
        passage |= {"label": page.printed or page.name}
    if header := Excerpt(document, start, end).header:
        passage["header"] = header
    if found:
        before, marked = (len(document.text_between(start, min(offset, end))) for offset in found)
        passage["match"] = {"start": before, "end": marked}
    if quote and has_pictures(file) and (page or not pages):
        passage["boxes"] = list(map(list, document.boxes(quote, here.get("page", 1))))
    return passage


def _find(document: Document, quote: str, place: Place) -> Span | None:
    """Only at the place, if there is one."""
    start, end = span_of(document, place) if place else (0, document.contents.size)
    if "line" in place or "seconds" in place:
        end = document.line_start(document.line_at(start) + _LINES - _LINES_BEFORE)
    with suppress(Unchecked):
        found = QuoteFinder(document).find(quote, [(start, end)], Deadline(_WAIT_SECONDS).has_passed)
        return found if found and found[0] < end else None
    return None


def _around(document: Document, at: int, place: Place) -> Span:
    """Its page or slide, or else some lines."""
    if "line" in place or "seconds" in place:
        line = max(1, document.line_at(at) - _LINES_BEFORE)
        start, end = document.line_start(line), document.line_start(line + _LINES)
    else:
        start, end = span_of(document, place)
    if at - start > _MAX_BYTES // 2:
        # One line may be a whole file.
        start = at - _MAX_BYTES // 2
    return start, min(end, start + _MAX_BYTES)
