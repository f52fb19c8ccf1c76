"""A citation before it is checked, from the answer's text or from the provider."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from pydantic_ai import messages as pai

from agora_agent.documents.places import attachment_named
from agora_agent.llm.delivery.loader import ThreadFiles
from agora_agent.llm.messages import storable
from agora_agent.markup.citations import Mark

_MAX_PLACE_CHARS, _MAX_NAME_CHARS = 80, 270
_NOT_OF_NAME = re.compile(r"^(?:file|image|source):\s*|[\\`*]", re.IGNORECASE)
_NAME_END = re.compile(r"[,:/\s]|$")
_FILE_NAME = re.compile(r"([^,:]{1,255}\.[A-Za-z]\w{1,6})(?:,|$)")


class Claim(NamedTuple):
    start: int
    end: int
    name: str
    # In the model's words.
    place: str
    quote: str


def written_claims(marks: Sequence[Mark], files: ThreadFiles) -> list[Claim]:
    """Brackets that name none of `files` are just text, unless they are plainly meant as a citation."""
    claims: list[Claim] = []
    for mark in marks:
        source, quote = _NOT_OF_NAME.sub("", mark.source), mark.quote
        name, place = _split(mark.source, files) or _split(source, files, by_stem=bool(quote)) or ("", "")
        inner = ""
        if not name and (other := _FILE_NAME.match(source)):
            place = source[other.end() :]
            name = other[1] if quote or any(map(str.isdigit, place)) else ""
            if name and (outer := _file_holding(name, files)):
                name, inner = outer, f"{name}, "
        elif not name and claims and claims[-1].end == mark.end:
            name, place = claims[-1].name, source
        if not quote:
            place, _, quote = place.partition(": ")
        if name and len(place) <= _MAX_PLACE_CHARS:
            claims.append(Claim(mark.start, mark.end, name, inner + place, quote))
    return claims


def provider_claims(part: pai.TextPart, start: int, documents: Sequence[str]) -> Iterator[Claim]:
    """`start` is the part's offset in the answer, and `documents` are the names of those in the request."""
    sources = [(each.anchor, source) for each in part.citations or () for source in each.sources]
    details = (part.provider_details or {}).get("citations") or ()
    for at, (anchor, source) in enumerate(sources):
        if isinstance(source, pai.DocumentCitationSource):
            raw = details[at] if len(details) == len(sources) else {}
            # Bedrock's keys, and then Anthropic's.
            located = raw.get("location", {}).get("documentPage", {})
            index = located.get("documentIndex", raw.get("document_index"))
            page = located.get("start", raw.get("start_page_number", ""))
            if index is None and len(documents) == 1 and not (source.title or source.document_id):
                index = 0
            name = documents[index] if index in range(len(documents)) else source.title
            offsets = (anchor.start, anchor.end) if anchor else (0, len(part.content))
            first, last = (start + len(storable(part.content[:offset])) for offset in offsets)
            yield Claim(first, last, name or "", f"page {page}", storable(" ".join(source.excerpts)).strip())


def _split(source: str, files: ThreadFiles, *, by_stem: bool = False) -> tuple[str, str] | None:
    """The longest name that it starts with, and the rest. A name may itself hold commas."""
    for end in reversed(list(_NAME_END.finditer(source[:_MAX_NAME_CHARS]))):
        if file := files.named(source[: end.start()]):
            return file.name, source[end.end() :]
    stem, _, place = source.casefold().partition(",")
    names = (file.name for file in (files.by_id.values() if by_stem else ()))
    return next(((name, place) for name in names if PurePosixPath(name).stem.casefold() == stem), None)


def _file_holding(name: str, files: ThreadFiles) -> str:
    """The name of the newest archive or e-mail that holds a file of this name, or ""."""
    newest_first = reversed(files.by_id.values())
    return next((f.name for f in newest_first if f.contents and attachment_named(f.contents, name)), "")
