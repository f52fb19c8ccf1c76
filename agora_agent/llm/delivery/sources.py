"""The record of what a model was given of each file."""

from collections.abc import Collection, Iterable
from typing import get_args

from agora_agent.documents import page_list
from agora_agent.documents.excerpts import Span
from agora_agent.llm.delivery.loader import ThreadFile
from agora_agent.schemas.responses import ReadAs, Source

# The key of a `ToolReturn`'s metadata under which a file tool lists what its result holds.
SOURCES = "agora_sources"
# From the most to the least.
_FORMS = get_args(ReadAs.__value__)


def source_of(
    file: ThreadFile, sent_as: ReadAs, spans: Iterable[Span] = (), pages: Iterable[int | None] = ()
) -> Source:
    """`spans` are of its text. A page counts even where only a part of it went."""
    numbers, lines = set(filter(None, pages)), set[int]()
    for start, end in (span for span in spans if span[0] < span[1]):
        contents = file.document.contents
        if contents.pages and contents.unit != "sheet":
            numbers.update(
                page.number or 0 for page in contents.pages if page.start < end and start < page.end
            )
        else:
            lines.update(range(file.document.line_at(start), file.document.line_at(end - 1) + 1))
    return _with_ranges({"mediaId": file.media.id, "name": file.name, "sentAs": sent_as}, numbers, lines)


def merged(sources: Iterable[Source]) -> list[Source]:
    """One for each file, in the fullest form that it had."""
    by_id: dict[str, list[Source]] = {}
    for source in sources:
        by_id.setdefault(source["mediaId"], []).append(source)
    return list(map(_union, by_id.values()))


def _union(sources: list[Source]) -> Source:
    fullest = min(sources, key=lambda each: (_FORMS.index(each["sentAs"]), "pages" in each))
    if fullest["sentAs"] in ("file", "text", "picture") and "pages" not in fullest:
        return fullest
    pages = {number for each in sources for number in _numbers(each.get("pages", ""))}
    lines = {number for each in sources for number in _numbers(each.get("lines", ""))}
    return _with_ranges(fullest.copy(), pages, lines)


def _with_ranges(source: Source, pages: Collection[int], lines: Collection[int]) -> Source:
    if pages:
        source["pages"] = page_list(pages).partition(" ")[2]
    if lines:
        source["lines"] = page_list(lines).partition(" ")[2]
    return source


def _numbers(ranges: str) -> Iterable[int]:
    for ends in (each.split("-") for each in ranges.split(", ") if each):
        yield from range(int(ends[0]), int(ends[-1]) + 1)
