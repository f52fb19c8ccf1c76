"""Looks claims up in their files."""

import time
from collections.abc import Callable

from agora_agent._internal.logs import logger
from agora_agent.documents import Contents
from agora_agent.documents.places import Place, attachment_named, place_at, places_named, span_of
from agora_agent.documents.quotes import QuoteFinder, Unchecked, letters
from agora_agent.llm.citations.claims import Claim
from agora_agent.llm.delivery import notices
from agora_agent.llm.delivery.loader import ThreadFile, ThreadFiles
from agora_agent.schemas.requests import MAX_QUOTE_CHARS
from agora_agent.schemas.responses import Citation, Unverified
from agora_agent.stores.deadlines import Deadline

# For all the citations of one answer.
CHECK_SECONDS = 20


class Checker:
    """Blocks. Access to a file is checked when it is first cited after `forget`."""

    def __init__(self, files: ThreadFiles, is_stopped: Callable[[], bool]) -> None:
        self._files, self._is_stopped = files, is_stopped
        self._seconds_left: float = CHECK_SECONDS
        self._opened: dict[ThreadFile, tuple[ThreadFile, QuoteFinder]] = {}

    def forget(self) -> None:
        self._opened.clear()

    def check(self, claim: Claim) -> Citation:
        file, began = self._files.named(claim.name), time.monotonic()
        # A provider may quote a whole page.
        quote = claim.quote[:MAX_QUOTE_CHARS].rsplit(" ", len(claim.quote) > MAX_QUOTE_CHARS)[0]
        quote = quote if letters(quote) else ""
        place, reason = self._look_up(file, claim.place, quote) if file else (Place(), "no_file")
        self._seconds_left -= time.monotonic() - began
        citation: Citation = {
            "mediaId": file.media.id if file and reason != "no_file" else "",
            "name": claim.name,
            "verified": reason is None,
            "start": claim.start,
            "end": claim.end,
        }
        citation.update(place)  # type: ignore[typeddict-item]
        if quote:
            citation["quote"] = quote
        if reason:
            citation["reason"] = reason
        return citation

    def _look_up(self, cited: ThreadFile, words: str, quote: str) -> tuple[Place, Unverified | None]:
        deadline, stated = Deadline(self._seconds_left, self._is_stopped), Place()
        try:
            if cited not in self._opened:
                deadline.check()
                (fresh,) = self._files.reopened([cited], deadline)
                if fresh.failure:
                    return stated, "no_file" if fresh.failure == notices.UNAVAILABLE else "unchecked"
                self._opened[cited] = fresh, QuoteFinder(fresh.document)
            file, finder = self._opened[cited]
            # The model saw the photo. We can only read it.
            file.attachment.needs_ocr |= bool(quote)
            file.attachment.renditions.deadline = file.attachment.ocr_deadline = deadline
            document = file.document
            contents = document.contents if file.attachment.has_text else Contents()
            places = places_named(contents, words)
            spans = [span_of(document, each) for each in places]
            if inner := attachment_named(contents, words):
                # Its pages and lines may have been counted from its own start.
                spans = [span for span in spans if inner.start <= span[0] < inner.end] + [
                    (inner.start, inner.end)
                ]
                places = [place_at(document, spans[0][0])]
            stated = places[0] if places else stated
            if not (quote and contents.size):
                return stated, "no_text" if quote else "no_quote"
            if found := finder.find(quote, [*spans, (0, contents.size)], deadline.has_passed):
                return place_at(document, found[0]), None
            return stated, "no_text" if _is_unread(contents, stated) else "not_found"
        except Exception as error:
            if not (isinstance(error, Unchecked) or deadline.has_passed()):
                logger.error("A citation of %r could not be checked: %s", cited.media.id, error)
            return stated, "unchecked"


def _is_unread(contents: Contents, place: Place) -> bool:
    pages = [page for page in contents.pages if place.get("page") in (None, page.number)]
    return bool(pages) and all(page.has_no_text for page in pages)
