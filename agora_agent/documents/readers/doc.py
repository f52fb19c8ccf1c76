"""Word documents from 1997 to 2003."""

import io
import re
import struct
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial

import olefile

from agora_agent.documents.blocks import Parsed, Source, stand_in
from agora_agent.documents.contents import Omission
from agora_agent.documents.formats import DOC, PDF, Format
from agora_agent.documents.readers.office import asides, fields
from agora_agent.documents.readers.office.asides import is_signal
from agora_agent.documents.readers.office.conversion import convert, rewrite
from agora_agent.documents.readers.office.word97 import CONVERTED, STAND_IN, Span, WordFile, plain, with_signs
from agora_agent.documents.refusals import locked
from agora_agent.documents.tables.marks import colour_of
from agora_agent.errors import AgentError

FORMATS = [Format(DOC, "doc", kind="Word document", save_as=PDF, ole_streams=("WordDocument",))]

_IS_ENCRYPTED, _USES_SECOND_TABLE = 0x0100, 0x0200
_LAST_OF_WORD_95 = 105
_PARAGRAPH = re.compile("[^\r\x07\x0c]+")
# The characters by which a paragraph is found again in anydoc's text.
_KEY = re.compile(r"[^\W_\U00010000-\U0010ffff]|[-−–,.%$€£+{\x1e]")
_KEY_OUTSIDE_LINKS = re.compile(rf"\]\([^)\s]*\)|\[\^\w+\]|({_KEY.pattern})")
# Keeps a comment's own braces from being counted as stand-ins.
_BRACE = stand_in(6)
# A list level's text is stored as its length and its UTF-16. The private characters are Wingdings'.
_TICK_BULLET = re.compile(
    b"|".join(f"\1{sign}".encode("utf-16-le") for sign in "☐☑☒✓✔✗✘\uf0fb\uf0fc\uf0fd\uf0fe")
)
# A shorter paragraph could be anywhere, so it is looked for only nearby.
_DISTINCT_CHARS, _NEARBY_CHARS = 20, 400


def check(source: Source) -> None:
    with olefile.OleFileIO(source.path) as container:
        _table_name(source, container.openstream("WordDocument").read(12))


def read(source: Source) -> Parsed:
    copy = io.BytesIO(source.path.read_bytes())
    with olefile.OleFileIO(copy, write_mode=True) as container:
        stream = container.openstream("WordDocument").read()
        forms = container.openstream("Data").read() if container.exists("Data") else b""
        table = container.openstream(_table_name(source, stream)).read()
        file = WordFile(stream, table, forms)
        if (changed := file.with_stand_ins()) != stream:
            container.write_stream("WordDocument", changed)
        data = copy.getvalue()
        objects = {path[1] for path in container.listdir() if path[0] == "ObjectPool" and len(path) > 2}
    margins = list(file.margins())
    body, pictures = convert(data, "doc")
    unplaced: list[str] = []
    rewrite(body, partial(_marked, file, unplaced))
    blocks = [
        *asides.paragraphs(*asides.margins(each for each in margins if each[0].startswith("Header"))),
        *body,
        *asides.paragraphs(*unplaced, *(asides.aside(f"Text boxes: {words}") for words in file.boxes())),
        *asides.paragraphs(*asides.margins(each for each in margins if each[0].startswith("Footer"))),
    ]
    fix = "save the document as .docx to have it read"
    coloured = sum(is_signal(colour_of(fill, "")) for fill in file.empty_cells)
    lost = asides.left_out(len(objects), "embedded object", fix) + asides.left_out(
        coloured, "cell colour", fix
    )
    if _TICK_BULLET.search(table):
        lost.append(Omission(f"Bullets that are ticks or boxes are given as dashes: {fix}."))
    return fields.document(blocks, pictures, *lost, has_arrows=file.has_arrows)


def _table_name(source: Source, header: bytes) -> str:
    version, flags = struct.unpack_from("<2xH6xH", header)
    if flags & _IS_ENCRYPTED:
        raise locked(source.content_type)
    if version <= _LAST_OF_WORD_95:
        raise AgentError(
            "unsupported_type",
            "The document is from Word 95 or earlier. Save it as a .docx file and attach that.",
        )
    return "1Table" if flags & _USES_SECOND_TABLE else "0Table"


def _marked(file: WordFile, unplaced: list[str], text: str) -> str:
    """anydoc's text with the marks and comments put in. Those whose place is not found go to `unplaced`."""
    comments = list(file.comments())
    signs = [
        sign for name in CONVERTED for sign in file.signs(file.stories[name].start, file.stories[name].stop)
    ]
    if not file.spans and not comments:
        return with_signs(text, signs)
    keys = [found for found in _KEY_OUTSIDE_LINKS.finditer(text) if found[1]]
    haystack, places = "".join(found[1] for found in keys), [found.start() for found in keys]
    inserts: list[tuple[int, int, str]] = []
    cursor = 0
    for start, stop, spans in _paragraphs(file):
        own = [found.start() for found in _KEY.finditer(file.text, start, stop)]
        needle = "".join(file.text[at] for at in own).replace("\x1e", "-")
        limit = len(haystack) if len(needle) >= _DISTINCT_CHARS else cursor + _NEARBY_CHARS
        first = haystack.find(needle, cursor, limit) if needle else -1
        said = [
            each for _, each in comments[bisect_left(comments, (start,)) : bisect_left(comments, (stop,))]
        ]
        if first < 0:
            marked = (
                mark.start + words + mark.end for a, b, mark in spans if (words := plain(file.text[a:b]))
            )
            context = plain(file.text[start:stop])[:80]
            told = [asides.untinted(each, is_signal) for each in (*marked, *said)]
            unplaced += [
                f'In "{context}": {each}'
                for each in told
                if each != asides.with_brackets(each) or "~~" in each
            ]
            continue
        cursor = first + len(needle)
        for span in spans:
            left, right = first + bisect_left(own, span.start), first + bisect_left(own, span.stop)
            if left < right:
                opening = places[left] - (text[places[left] - 1 : places[left]] == "\\")
                inserts += [(opening, 2, span.mark.start), (places[right - 1] + 1, 0, span.mark.end)]
        end = text.find("\n", places[cursor - 1])
        inserts += [(len(text) if end < 0 else end, 1, " " + each.replace(STAND_IN, _BRACE)) for each in said]
    pieces, at = [], 0
    for place, _, sign in sorted(inserts, key=lambda insert: insert[:2]):
        pieces += [text[at:place], sign]
        at = place
    return with_signs("".join([*pieces, text[at:]]), signs).replace(_BRACE, STAND_IN)


def _paragraphs(file: WordFile) -> Iterator[tuple[int, int, list[Span]]]:
    """Each with the parts of the spans that lie in it."""
    waiting = file.spans[::-1]
    active: list[Span] = []
    for story in (file.stories[name] for name in CONVERTED):
        for paragraph in _PARAGRAPH.finditer(file.text, story.start, story.stop):
            start, stop = paragraph.span()
            while waiting and waiting[-1].start < stop:
                active.append(waiting.pop())
            active = [span for span in active if span.stop > start]
            yield start, stop, [Span(max(a, start), min(b, stop), mark) for a, b, mark in active]
