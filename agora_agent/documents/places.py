"""Places as citations name them: a page, slide or sheet, a line, or a time in a recording."""

import re
from bisect import bisect_right
from typing import TypedDict

from agora_agent.documents.contents import Contents, Section, Span
from agora_agent.documents.document import Document
from agora_agent.documents.recordings import seconds_in

_TIME = re.compile(r"\b(?:\d{1,3}:)?\d{1,4}:\d\d\b")
_LINE = re.compile(r"\blines?\s*(\d[\d,]{0,12})")
_LABEL = re.compile(r"\b(?:[a-z]-)?\d{1,6}\b|\b[ivxlc]+\b")


class Place(TypedDict, total=False):
    page: int
    line: int
    seconds: float


def place_at(document: Document, offset: int) -> Place:
    contents = document.contents
    if (seconds := contents.seconds_at(offset)) is not None:
        return {"seconds": seconds}
    section = contents.section_at(offset)
    if not (section and section.number and section.kind == contents.unit):
        return {"line": document.line_at(offset)}
    if section.kind == "sheet":
        return {"page": section.number, "line": document.line_at(offset)}
    return {"page": section.number}


def places_named(contents: Contents, words: str) -> list[Place]:
    """Those that exist, the likeliest first. "Page 16" may also be the page that has 16 printed on it."""
    words = words.casefold()
    # A recording that has no transcript has times too.
    if (contents.times or not contents.size) and (time := _TIME.search(words)):
        return [{"seconds": seconds_in(time[0])}]
    places = [Place(page=page.number or 0) for page in _pages_named(contents.pages, _LINE.sub("", words))]
    line = int(found[1].replace(",", "")) if (found := _LINE.search(words)) else 0
    # Beside a page, a line may count from the top of that page.
    if 0 < line <= contents.lines and (not places or contents.unit == "sheet"):
        return [(places[0] if places else Place()) | {"line": line}]
    return places


def attachment_named(contents: Contents, words: str) -> Section | None:
    """The file inside this one that they name: by its path, its own name or its number."""
    named = [
        (len(name), each)
        for each in contents.sections
        if each.kind == "attachment"
        for name in (each.name, each.name.rpartition("/")[2], f"attachment {each.number}")
        if name.casefold() in words.casefold() and re.search(rf"(?i)(?<![\w.-]){re.escape(name)}\b", words)
    ]
    return max(named, key=lambda each: each[0])[1] if named else None


def span_of(document: Document, place: Place) -> Span:
    """Of a line or a moment, only the start is known."""
    contents = document.contents
    if "line" in place:
        start = document.line_start(place["line"])
    elif "seconds" in place and contents.times:
        at = bisect_right(contents.times, place["seconds"], key=lambda time: time[1])
        start = contents.times[max(0, at - 1)][0]
    else:
        return next(((p.start, p.end) for p in contents.pages if p.number == place.get("page")), (0, 1))
    return start, start + 1


def _pages_named(pages: list[Section], words: str) -> list[Section]:
    sheets = [page for page in pages if page.kind == "sheet" and page.name and page.name.casefold() in words]
    if sheets or not (label := _LABEL.search(words)):
        return sorted(sheets, key=lambda sheet: -len(sheet.name))
    counted = [page for page in pages if str(page.number) == label[0]]
    printed = [page for page in pages if page.printed.casefold() == label[0]]
    return [*printed, *counted] if "printed" in words[: label.start()] else [*counted, *printed]
