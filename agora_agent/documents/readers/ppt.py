"""PowerPoint presentations from 1997 to 2003. Record types and offsets are those of [MS-PPT] and [MS-ODRAW].

The libraries for this format give its words, but lose the slides' boundaries or their tables' cells.
"""

import io
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial

import olefile

from agora_agent.documents.blocks import (
    Block,
    Heading,
    Note,
    Paragraph,
    Parsed,
    Part,
    Picture,
    Source,
    TableBlock,
)
from agora_agent.documents.formats import PDF, PPT, Format
from agora_agent.documents.readers.office import asides, odf, slides
from agora_agent.documents.readers.office.colours import Look, fill_mark
from agora_agent.documents.readers.office.objects import read_objects, unwrapped
from agora_agent.documents.readers.office.package import Package
from agora_agent.documents.readers.office.ppt_records import (
    PICTURE_OPTION,
    SHAPE,
    UNITS_PER_POINT,
    Drawing,
    Record,
)
from agora_agent.documents.readers.office.ppt_text import ACTION, Text, texts_in
from agora_agent.documents.readers.office.shapes import EVERYWHERE, Box, Shape, arrows_between, laid_out
from agora_agent.documents.readers.office.slides import Slide
from agora_agent.documents.refusals import damaged, locked

FORMATS = [
    Format(PPT, "ppt", kind="PowerPoint presentation", save_as=PDF, ole_streams=("PowerPoint Document",))
]

_DOCUMENT_ATOM, _SLIDE_ATOM, _SLIDE_PERSIST, _SHOW_INFO, _OBJECT_REFERENCE = 1001, 1007, 1011, 1017, 3009
_PLACEHOLDER, _OUTLINE_REFERENCE, _TEXT_BOX, _FONT, _STRING, _OBJECT = 3011, 3998, 0xF00D, 4023, 4026, 4035
_LINK_ID, _LINK, _SLIDE_LIST, _RECORDING, _COMMENT, _PICTURE_ENTRY = 4051, 4055, 4080, 4100, 12000, 0xF007
_SLIDES, _MASTERS, _NOTES = range(3)
_FOLLOWS_MASTER, _SHAPE_DATA = 4, 0xF011
_NOT_KEPT = (
    "A .ppt file keeps no strike-through or highlight, so any that its author used is lost. "
    "Tick bullets read as dashes"
)
_ENCRYPTED = 0xF3D1C4DF
_TITLES, _BULLETS = (0, 6), (1, 7, 8)
# The date, the slide's number and a note page's header.
_FURNITURE = (7, 8, 10)
_MAX_OBJECT_BYTES = 100 * 1024 * 1024

# Each text with its role, such as title or body.
_Texts = list[tuple[int, str]]


def check(source: Source) -> None:
    with olefile.OleFileIO(source.path) as container:
        _last_edit(source, container)


def read(source: Source) -> Parsed:
    with olefile.OleFileIO(source.path) as container:
        show = _Show(source, container)
    document = slides.document(list(show.slides()))
    document.parts.insert(0, Part([Note(_NOT_KEPT)]))
    read_objects(document, source, show.objects)
    recordings = sum(1 for _ in show.root.find(_RECORDING))
    document.omissions += asides.left_out(recordings, "recording", "sound and video are not read")
    return document


def _last_edit(source: Source, container: olefile.OleFileIO) -> int:
    token, offset = struct.unpack_from("<II", container.openstream("Current User").read(), 12)
    if token == _ENCRYPTED:
        raise locked(source.content_type)
    return int(offset)


class _Show:
    def __init__(self, source: Source, container: olefile.OleFileIO) -> None:
        offset = _last_edit(source, container)
        self._stream = memoryview(container.openstream("PowerPoint Document").read())
        self._images = memoryview(
            container.openstream("Pictures").read() if container.exists("Pictures") else b""
        )
        # Each save appends what changed, and says where the save before it is.
        self._offsets: dict[int, int] = {}
        root = Record.at(self._stream, offset).number(16)
        while offset:
            edit = Record.at(self._stream, offset)
            self._add_offsets(Record.at(self._stream, edit.number(12)))
            if edit.number(8) >= offset:
                raise damaged(source.content_type)
            offset = edit.number(8)
        self.root = self._saved(root)
        self._fonts = {each.instance: each.text().partition("\0")[0] for each in self.root.find(_FONT)}
        self._picture_offsets = [entry.number(28) for entry in self.root.find(_PICTURE_ENTRY)]
        self._stored_objects = {each.number(8): each.number(16) for each in self.root.find(_OBJECT)}
        self._links = {
            next(link.find(_LINK_ID)).number(): each.text()
            for link in self.root.find(_LINK)
            for each in link.find(_STRING)
            if each.instance == 1
        }
        sizes = (
            [each.number(at) / UNITS_PER_POINT for at in (0, 4)] for each in self.root.find(_DOCUMENT_ATOM)
        )
        self._page = next((Box(0, 0, *size) for size in sizes), EVERYWHERE)
        self.objects: list[tuple[str, bytes]] = []

    def _add_offsets(self, directory: Record) -> None:
        numbers = (number for (number,) in struct.iter_unpack("<I", directory.data))
        for entry in numbers:
            for key, offset in zip(
                range(entry & 0xFFFFF, (entry & 0xFFFFF) + (entry >> 20)), numbers, strict=False
            ):
                self._offsets.setdefault(key, offset)

    def _saved(self, key: int) -> Record:
        return Record.at(self._stream, self._offsets[key])

    def _pages(self, instance: int) -> dict[int, tuple[Record, list[Text]]]:
        """Slides, masters or note pages by id, each with the texts that the outline holds for it."""
        groups: list[list[Record]] = []
        for listing in self.root.find(_SLIDE_LIST):
            for record in listing if listing.instance == instance else ():
                groups += [[]] * (record.kind == _SLIDE_PERSIST)
                groups[-1].append(record)
        return {first.number(12): (self._saved(first.number()), texts_in(rest)) for first, *rest in groups}

    def slides(self) -> Iterator[Slide]:
        notes = self._pages(_NOTES)
        masters = {key: Drawing(page, lambda _: "") for key, (page, _) in self._pages(_MASTERS).items()}
        for number, (page, outline) in enumerate(self._pages(_SLIDES).values(), 1):
            slide = Slide(is_hidden=any(info.number(10) & 4 for info in page.find(_SHOW_INFO)))
            settings = next(page.find(_SLIDE_ATOM))
            drawing = Drawing(page, partial(_plain_text, outline))
            master = masters.get(settings.number(12), drawing)
            backdrop = (master if settings.number(20) & _FOLLOWS_MASTER else drawing).backgrounds
            texts = partial(self._texts, outline, drawing.scheme)
            for shape in drawing.shapes:
                shape.is_title = isinstance(shape.item, Record) and any(
                    text.role in _TITLES for text in _texts_of(shape.item, outline)
                )
            for shape, look in laid_out(
                drawing.shapes, backdrop + master.shapes * (master is not drawing), self._page
            ):
                if isinstance(shape.item, list):
                    slide.blocks.append(_table(shape.item, texts))
                    continue
                slide.blocks += _paragraphs(texts(shape.item, look), fill_mark(shape.telling_fill))
                slide.blocks += self._object(shape.item, number) or asides.paragraphs(
                    self._picture(shape.item, slide)
                )
            slide.after.append(arrows_between(drawing.shapes))
            actions = (action for data in page.find(_SHAPE_DATA) for action in data.find(ACTION))
            slide.after += slides.links(self._links.get(action.number(12), "") for action in actions)
            if found := notes.get(settings.number(16)):
                said = (self._texts(found[1], drawing.scheme, each, Look()) for each in found[0].find(SHAPE))
                if text := "\n".join(text for each in said for _, text in each if text):
                    slide.after.append(slides.NOTES + text)
            for comment in page.find(_COMMENT):
                strings = {each.instance: each.text() for each in comment.find(_STRING)}
                slide.after.append(asides.comment(strings.get(1, ""), strings.get(0)))
            yield slide

    def _texts(self, outline: list[Text], scheme: dict[int, str], shape: Record, look: Look) -> _Texts:
        return [
            (each.role, each.marked(look, scheme, self._fonts, self._links))
            for each in _texts_of(shape, outline)
        ]

    def _picture(self, shape: Record, slide: Slide) -> str:
        index = shape.options.get(PICTURE_OPTION, 0)
        if not 0 < index <= len(self._picture_offsets) or self._picture_offsets[index - 1] + 8 > len(
            self._images
        ):
            return ""
        image = Record.at(self._images, self._picture_offsets[index - 1])
        # One or two digests and a tag come before the image.
        slide.pictures.append(
            Picture(bytes(image.data[17 + 16 * (image.instance & 1) :]), f"Picture {index}")
        )
        return asides.aside(f"Picture {index}")

    def _object(self, shape: Record, number: int) -> list[Block]:
        """A chart or a sheet is an object that holds a workbook, or an OpenDocument chart."""
        keys = (self._stored_objects.pop(each.number(), None) for each in shape.find(_OBJECT_REFERENCE))
        if (key := next(keys, None)) not in self._offsets:
            return []
        stored = self._saved(key or 0)
        data = (
            zlib.decompressobj().decompress(stored.data[4:], _MAX_OBJECT_BYTES)
            if stored.instance
            else stored.data
        )
        inner = unwrapped(bytes(data)) or b""
        if b"application/vnd.oasis.opendocument.chart" in inner[:100]:
            with zipfile.ZipFile(io.BytesIO(inner)) as archive:
                return odf.object_blocks(Package(archive).xml(odf.CONTENT))
        self.objects.append((f"Object {len(self.objects) + 1} on slide {number}", bytes(data)))
        return [Paragraph(asides.aside(self.objects[-1][0]))]


def _texts_of(shape: Record, outline: list[Text]) -> list[Text]:
    if any(each.data[4] in _FURNITURE for each in shape.find(_PLACEHOLDER)):
        return []
    texts = [text for each in shape.find(_OUTLINE_REFERENCE) for text in outline[each.number() :][:1]]
    texts += texts_in(record for box in shape.find(_TEXT_BOX) for record in box)
    # A field, such as the slide's number, is stored as an asterisk.
    return [text for text in texts if text.words.strip() != "*"]


def _plain_text(outline: list[Text], shape: Record) -> str:
    return "\n".join(line for text in _texts_of(shape, outline) for line in text.words.splitlines())


def _paragraphs(texts: _Texts, fill: str) -> Iterator[Block]:
    for role, text in texts or [(-1, "")]:
        lines = filter(None, (line.strip() for line in f"{fill}{text}".split("\n")))
        if role in _TITLES:
            yield Heading(" ".join(lines), 2)
        else:
            yield Paragraph("\n".join(("- " if role in _BULLETS else "") + line for line in lines))


def _table(shapes: list[Shape], texts: Callable[[Record, Look], _Texts]) -> TableBlock:
    """A table is a group of boxes and lines. Its rows and columns are where the boxes start."""
    cells = {}
    for shape in shapes:
        if (box := shape.box) and box.left < box.right and box.top < box.bottom:
            said = texts(shape.item, Look(paper=shape.fill or ""))
            cells[box.top, box.left] = fill_mark(shape.fill) + "\n".join(text for _, text in said)
    tops, lefts = (sorted({place[axis] for place in cells}) for axis in (0, 1))
    styled = [[cells.get((top, left), "") for left in lefts] for top in tops]
    rows = [[asides.with_brackets(asides.untinted(cell)) for cell in row] for row in styled]
    return TableBlock(rows, styled=styled)
