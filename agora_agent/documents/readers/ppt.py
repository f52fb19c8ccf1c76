"""PowerPoint presentations from 1997 to 2003. Record types and offsets are those of [MS-PPT] and [MS-ODRAW].

The libraries for this format give its words, but lose the slides' boundaries or their tables' cells.
"""

import io
import struct
import zipfile
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice

import olefile

from agora_agent.documents.blocks import Block, Note, Paragraph, Parsed, Part, Picture, Source
from agora_agent.documents.contents import Omission
from agora_agent.documents.readers.office import asides, odf, office_art, slides
from agora_agent.documents.readers.office.flow import PLAIN, Item
from agora_agent.documents.readers.office.grids import Cell, table
from agora_agent.documents.readers.office.looks import Look
from agora_agent.documents.readers.office.objects import read_objects, unwrapped
from agora_agent.documents.readers.office.office_art import PICTURE_OPTION, SHAPE, Drawing, Record
from agora_agent.documents.readers.office.package import Package
from agora_agent.documents.readers.office.ppt_text import ACTION, NUMBERING, Text, texts_in
from agora_agent.documents.readers.office.shapes import EVERYWHERE, Box, Shape, Typesetting
from agora_agent.documents.readers.office.slides import Slide
from agora_agent.documents.refusals import damaged, locked

_DOCUMENT_ATOM, _SLIDE_ATOM, _SLIDE_PERSIST, _SHOW_INFO, _OBJECT_REFERENCE = 1001, 1007, 1011, 1017, 3009
_PLACEHOLDER, _OUTLINE_REFERENCE, _TEXT_BOX, _FONT, _STRING, _OBJECT = 3011, 3998, 0xF00D, 4023, 4026, 4035
_LINK_ID, _LINK, _SLIDE_LIST, _RECORDING, _COMMENT = 4051, 4055, 4080, 4100, 12000
_OUTLINE_NUMBERING, _NUMBERED_TEXT = 4014, 4015
_SLIDES, _MASTERS, _NOTES = range(3)
_FOLLOWS_MASTER, _SHAPE_DATA, _ANIMATED_SHAPE, _TEXT_ANCHOR = 4, 0xF011, 11003, 0x87
# With the flags that show a typed date and a footer's text.
_FOOTERS, _FOOTER_FLAGS, _SHOWN_BY = 4057, 4058, {0: 0x4, 2: 0x20}
_NOT_KEPT = "A .ppt file keeps no strike-through or highlight, so any that its author used is lost"
_ENCRYPTED, _PICTURE_FILL = 0xF3D1C4DF, 0x186
# The roles of texts. The others take their size and place from the master.
_TITLES, _FREE_TEXT = (0, 6), 4
# The slide's number and a note page's header.
_FURNITURE = (8, 10)
_MAX_OBJECT_BYTES = 100 * 1024 * 1024

_TextReader = Callable[[Record, Look], list[Item]]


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
    if show.has_drawn_shapes:
        message = "Some of its shapes are stored as drawings. Any that are arrows were left out"
        document.omissions.append(Omission(f"{message}: save it as a PDF to have them seen."))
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
        self._pictures = dict(enumerate(self.root.find(office_art.PICTURE_ENTRY), 1))
        self._stored_objects = {each.number(8): each.number(16) for each in self.root.find(_OBJECT)}
        self._links = {
            next(link.find(_LINK_ID)).number(): each.text()
            for link in self.root.find(_LINK)
            for each in link.find(_STRING)
            if each.instance == 1
        }
        self._page = EVERYWHERE
        for size in self.root.find(_DOCUMENT_ATOM):
            self._page = Box(0, 0, *(size.number(at) / office_art.UNITS_PER_POINT for at in (0, 4)))
        self.has_drawn_shapes = False
        self.objects: list[tuple[str, bytes]] = []

    def _add_offsets(self, directory: Record) -> None:
        numbers = (number for (number,) in struct.iter_unpack("<I", directory.data))
        for entry in numbers:
            for key, offset in enumerate(islice(numbers, entry >> 20), entry & 0xFFFFF):
                self._offsets.setdefault(key, offset)

    def _saved(self, key: int) -> Record:
        return Record.at(self._stream, self._offsets[key])

    def _pages(self, instance: int) -> dict[int, tuple[Record, list[Text]]]:
        """Slides, masters or note pages by id, each with the texts that the outline holds for it."""
        groups: list[list[Record]] = []
        for listing in self.root.find(_SLIDE_LIST):
            for record in listing.children if listing.instance == instance else ():
                groups += [[]] * (record.kind == _SLIDE_PERSIST)
                groups[-1].append(record)
        pages = {first.number(12): (self._saved(first.number()), texts_in(rest)) for first, *rest in groups}
        for listing in self.root.find(_OUTLINE_NUMBERING):
            for which, numbering in zip(listing.find(_NUMBERED_TEXT), listing.find(NUMBERING), strict=False):
                for text in pages[which.number()][1][which.instance :][:1] if which.number() in pages else ():
                    text.numbering = bytes(numbering.data)
        return pages

    def slides(self) -> Iterator[Slide]:
        notes = self._pages(_NOTES)
        masters = {
            key: Drawing(page, _describe_on_master) for key, (page, _) in self._pages(_MASTERS).items()
        }
        for number, (page, outline) in enumerate(self._pages(_SLIDES).values(), 1):
            slide = Slide(is_hidden=any(info.number(10) & 4 for info in page.find(_SHOW_INFO)))
            settings = next(page.find(_SLIDE_ATOM))
            drawing = Drawing(page, partial(self._describe, outline))
            master = masters.get(settings.number(12), drawing)
            backdrop = (master if settings.number(20) & _FOLLOWS_MASTER else drawing).backgrounds
            backdrop = backdrop + (master.shapes if master is not drawing else [])
            read = partial(self._items, slide, number, partial(self._text, outline, drawing.scheme))
            animated = {str(each.number(8)) for each in page.find(_ANIMATED_SHAPE)}
            slide.add_shapes(drawing.shapes, backdrop, self._page, read, animated)
            actions = (action for data in page.find(_SHAPE_DATA) for action in data.find(ACTION))
            slide.links += [self._links.get(action.number(12), "") for action in actions]
            if found := notes.get(settings.number(16)):
                for shape in found[0].find(SHAPE):
                    slide.notes += self._text(found[1], drawing.scheme, shape, PLAIN)
            usual = (each for each in self.root.children if (each.kind, each.instance) == (_FOOTERS, 3))
            for footers in islice(chain(page.find(_FOOTERS), usual), 1):
                shown = next(footers.find(_FOOTER_FLAGS), footers).number() >> 16
                typed = (each for each in footers.find(_STRING) if shown & _SHOWN_BY.get(each.instance, 0))
                slide.after += asides.margins(("Footer", each.text()) for each in typed)
            for comment in page.find(_COMMENT):
                strings = {each.instance: each.text() for each in comment.find(_STRING)}
                slide.after.append(asides.comment(strings.get(1, ""), strings.get(0)))
            yield slide

    def _describe(self, outline: list[Text], shape: Shape) -> None:
        texts, options = _texts_of(shape.item, outline), shape.item.options
        shape.text = "\n".join(line for text in texts for line in text.words.splitlines())
        self.has_drawn_shapes |= shape.form == "drawn" and not shape.text
        shape.is_title = any(text.role in _TITLES for text in texts)
        if [text.role for text in texts] == [_FREE_TEXT]:
            down = options.get(_TEXT_ANCHOR, 0) % 3 / 2
            shape.typesetting = lambda: Typesetting(*texts[0].points_and_alignments(), down)
        if entry := self._pictures.get(options.get(PICTURE_OPTION) or options.get(_PICTURE_FILL, 0)):
            shape.picture = partial(entry.image, self._images)

    def _text(self, outline: list[Text], scheme: dict[int, str], shape: Record, look: Look) -> list[Item]:
        texts = _texts_of(shape, outline)
        return [item for text in texts for item in text.items(look, scheme, self._fonts, self._links)]

    def _items(self, slide: Slide, number: int, text: _TextReader, shape: Shape, look: Look) -> list[Item]:
        if isinstance(shape.item, list):
            return [*_table(shape.item, look, text)]
        shown, index = self._object(shape.item, number), shape.item.options.get(PICTURE_OPTION)
        if not shown and index and shape.picture and (image := shape.picture()):
            slide.pictures.append(Picture(image, f"Picture {index}"))
            shown = [Paragraph(asides.aside(f"Picture {index}"))]
        return [*text(shape.item, look), *shown]

    def _object(self, shape: Record, number: int) -> list[Block]:
        """A chart or a sheet is an object that holds a workbook, or an OpenDocument chart."""
        keys = (self._stored_objects.pop(each.number(), None) for each in shape.find(_OBJECT_REFERENCE))
        if (key := next(keys, None)) not in self._offsets:
            return []
        stored = self._saved(key or 0)
        data = bytes(stored.data)
        if stored.instance:
            data = zlib.decompressobj().decompress(data[4:], _MAX_OBJECT_BYTES)
        inner = unwrapped(data) or b""
        if b"application/vnd.oasis.opendocument.chart" in inner[:100]:
            with zipfile.ZipFile(io.BytesIO(inner)) as archive:
                return odf.object_blocks(Package(archive).xml(odf.CONTENT))
        self.objects.append((f"Object {len(self.objects) + 1} on slide {number}", data))
        return [Paragraph(asides.aside(self.objects[-1][0]))]


def _describe_on_master(shape: Shape) -> None:
    """A placeholder shows only where a slide uses it."""
    texts = [] if any(shape.item.find(_PLACEHOLDER)) else _texts_of(shape.item, [])
    shape.text = " ".join(text.words for text in texts if text.role == _FREE_TEXT)


def _texts_of(shape: Record, outline: list[Text]) -> list[Text]:
    if any(each.data[4] in _FURNITURE for each in shape.find(_PLACEHOLDER)):
        return []
    texts = [text for each in shape.find(_OUTLINE_REFERENCE) for text in outline[each.number() :][:1]]
    texts += texts_in(record for box in shape.find(_TEXT_BOX) for record in box.children)
    for text, numbering in zip(texts, shape.find(NUMBERING), strict=False):
        text.numbering = bytes(numbering.data)
    # A field, such as the slide's number, is stored as an asterisk.
    return [text for text in texts if text.words.strip() != "*"]


def _table(shapes: list[Shape], look: Look, text: _TextReader) -> list[Block]:
    """A table is a group of boxes and lines. Its rows and columns are where the boxes start."""
    cells, bottoms = {}, {}
    for shape in shapes:
        if (box := shape.box) and box.left < box.right and box.top < box.bottom:
            fill = shape.fill or ""
            cells[box.top, box.left] = Cell(text(shape.item, look._replace(paper=fill)), fill)
            bottoms[box.top, box.left] = box.bottom
    tops, lefts = (sorted({place[axis] for place in cells}) for axis in (0, 1))
    for (top, left), bottom in bottoms.items():
        for below in tops[bisect_right(tops, top) : bisect_left(tops, bottom - 1)]:
            cells.setdefault((below, left), Cell(is_merged=True))
    return table([[cells.get((top, left), Cell()) for left in lefts] for top in tops], 1)
