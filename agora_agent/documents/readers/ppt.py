"""PowerPoint presentations from 1997 to 2003. Record types and offsets are those of [MS-PPT] and [MS-ODRAW].

The libraries for this format give its words, but lose the slides' boundaries or their tables' cells.
"""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import olefile

from agora_agent.documents.blocks import Block, Heading, Paragraph, Parsed, Picture, Source, TableBlock
from agora_agent.documents.readers.office import asides, odf, slides
from agora_agent.documents.readers.office.objects import read_objects, unwrapped
from agora_agent.documents.readers.office.package import Package
from agora_agent.documents.readers.office.ppt_text import marked
from agora_agent.documents.readers.office.slides import Slide
from agora_agent.documents.refusals import damaged, locked

_SLIDE_ATOM, _SLIDE_PERSIST, _SHOW_INFO, _OBJECT_REFERENCE, _PLACEHOLDER = 1007, 1011, 1017, 3009, 3011
_OUTLINE_REFERENCE, _TEXT_HEADER, _WIDE_TEXT, _NARROW_TEXT, _STRING = 3998, 3999, 4000, 4008, 4026
_TEXT_STYLES, _FONT = 4001, 4023
_OBJECT, _SLIDE_LIST, _RECORDING, _TAG_DATA, _COMMENT = 4035, 4080, 4100, 5003, 12000
_DRAWING, _GROUP, _SHAPE, _PICTURE_ENTRY, _CHILD_ANCHOR = 0xF002, 0xF003, 0xF004, 0xF007, 0xF00F
_OPTIONS = (0xF00B, 0xF122)
_PICTURE_OPTION, _TABLE_OPTION = 0x104, 0x39F
_ENCRYPTED = 0xF3D1C4DF
_TITLES, _BULLETS = (0, 6), (1, 7, 8)
# The date, the slide's number and a note page's header.
_FURNITURE = (7, 8, 10)
_MAX_NESTING = 64
_MAX_OBJECT_BYTES = 100 * 1024 * 1024


@dataclass(frozen=True)
class _Record:
    kind: int
    instance: int
    is_container: bool
    data: memoryview

    @classmethod
    def at(cls, stream: memoryview, offset: int) -> "_Record":
        options, kind, size = struct.unpack_from("<HHI", stream, offset)
        is_container = options & 0xF == 0xF or kind == _TAG_DATA
        return cls(kind, options >> 4, is_container, stream[offset + 8 : offset + 8 + size])

    def __iter__(self) -> Iterator["_Record"]:
        offset = 0
        while self.is_container and offset + 8 <= len(self.data):
            yield (child := self.at(self.data, offset))
            offset += 8 + len(child.data)

    def find(self, *kinds: int, depth: int = 0) -> Iterator["_Record"]:
        if depth > _MAX_NESTING:
            raise asides.too_complex()
        for child in self:
            yield from [child] if child.kind in kinds else child.find(*kinds, depth=depth + 1)

    def number(self, offset: int = 0) -> int:
        return int.from_bytes(self.data[offset : offset + 4], "little")

    def text(self) -> str:
        return str(self.data, "latin-1" if self.kind == _NARROW_TEXT else "utf-16-le", "replace")

    def option(self, wanted: int) -> int:
        for options in self.find(*_OPTIONS):
            for name, value in struct.iter_unpack("<HI", options.data[: options.instance * 6]):
                if name & 0x3FFF == wanted:
                    return int(value)
        return 0


def check(source: Source) -> None:
    with olefile.OleFileIO(source.path) as container:
        _last_edit(source, container)


def read(source: Source) -> Parsed:
    with olefile.OleFileIO(source.path) as container:
        show = _Show(source, container)
    document = slides.document(list(show.slides()))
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
        root = _Record.at(self._stream, offset).number(16)
        while offset:
            edit = _Record.at(self._stream, offset)
            self._add_offsets(_Record.at(self._stream, edit.number(12)))
            if edit.number(8) >= offset:
                raise damaged(source.content_type)
            offset = edit.number(8)
        self.root = self._saved(root)
        self._fonts = {each.instance: each.text().partition("\0")[0] for each in self.root.find(_FONT)}
        self._picture_offsets = [entry.number(28) for entry in self.root.find(_PICTURE_ENTRY)]
        self._stored_objects = {each.number(8): each.number(16) for each in self.root.find(_OBJECT)}
        self.objects: list[tuple[str, bytes]] = []

    def _add_offsets(self, directory: _Record) -> None:
        numbers = (number for (number,) in struct.iter_unpack("<I", directory.data))
        for entry in numbers:
            for key, offset in zip(
                range(entry & 0xFFFFF, (entry & 0xFFFFF) + (entry >> 20)), numbers, strict=False
            ):
                self._offsets.setdefault(key, offset)

    def _saved(self, key: int) -> _Record:
        return _Record.at(self._stream, self._offsets[key])

    def _pages(self, instance: int) -> dict[int, tuple[_Record, list[tuple[int, str]]]]:
        """Slides or note pages by id, each with the texts that the outline holds for it."""
        groups: list[list[_Record]] = []
        for listing in self.root.find(_SLIDE_LIST):
            for record in listing if listing.instance == instance else ():
                groups += [[]] * (record.kind == _SLIDE_PERSIST)
                groups[-1].append(record)
        return {first.number(12): (self._saved(first.number()), self._texts(rest)) for first, *rest in groups}

    def slides(self) -> Iterator[Slide]:
        notes = self._pages(2)
        for number, (page, outline) in enumerate(self._pages(0).values(), 1):
            slide = Slide(is_hidden=any(info.number(10) & 4 for info in page.find(_SHOW_INFO)))
            slide.blocks = list(self._blocks(next(page.find(_DRAWING)), outline, slide, number))
            if found := notes.get(next(page.find(_SLIDE_ATOM)).number(16)):
                texts = (
                    text for shape in found[0].find(_SHAPE) for _, text in self._shape_texts(shape, found[1])
                )
                if text := "\n".join(filter(None, texts)):
                    slide.after.append(slides.NOTES + text)
            for comment in page.find(_COMMENT):
                strings = {each.instance: each.text() for each in comment.find(_STRING)}
                slide.after.append(asides.comment(strings.get(1, ""), strings.get(0)))
            yield slide

    def _blocks(
        self, group: _Record, outline: list[tuple[int, str]], slide: Slide, number: int
    ) -> Iterator[Block]:
        for child in group:
            if child.kind == _GROUP and next(iter(child)).option(_TABLE_OPTION) & 1:
                yield self._table(child, outline)
            elif child.kind == _GROUP:
                yield from self._blocks(child, outline, slide, number)
            elif child.kind == _SHAPE:
                for role, text in self._shape_texts(child, outline):
                    lines = filter(None, (line.strip() for line in text.split("\n")))
                    if role in _TITLES:
                        yield Heading(" ".join(lines), 2)
                    else:
                        yield Paragraph(
                            "\n".join(("- " if role in _BULLETS else "") + line for line in lines)
                        )
                yield from self._object(child, number) or asides.paragraphs(self._picture(child, slide))

    def _picture(self, shape: _Record, slide: Slide) -> str:
        index = shape.option(_PICTURE_OPTION)
        if not 0 < index <= len(self._picture_offsets) or self._picture_offsets[index - 1] + 8 > len(
            self._images
        ):
            return ""
        image = _Record.at(self._images, self._picture_offsets[index - 1])
        # One or two digests and a tag come before the image.
        slide.pictures.append(
            Picture(bytes(image.data[17 + 16 * (image.instance & 1) :]), f"Picture {index}")
        )
        return asides.aside(f"Picture {index}")

    def _object(self, shape: _Record, number: int) -> list[Block]:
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

    def _texts(self, records: list[_Record]) -> list[tuple[int, str]]:
        """Each text with its role, such as title or body."""
        texts = []
        for record in records:
            if record.kind == _TEXT_HEADER:
                texts.append((record.number(), ""))
            elif record.kind in (_WIDE_TEXT, _NARROW_TEXT) and texts:
                texts[-1] = texts[-1][0], record.text()
            elif record.kind == _TEXT_STYLES and texts:
                texts[-1] = texts[-1][0], marked(texts[-1][1], record.data, self._fonts)
        return [(role, text.replace("\r", "\n").replace("\v", "\n").strip()) for role, text in texts]

    def _shape_texts(self, shape: _Record, outline: list[tuple[int, str]]) -> list[tuple[int, str]]:
        if any(each.data[4] in _FURNITURE for each in shape.find(_PLACEHOLDER)):
            return []
        texts = [text for each in shape.find(_OUTLINE_REFERENCE) for text in outline[each.number() :][:1]]
        texts += self._texts(list(shape.find(_TEXT_HEADER, _WIDE_TEXT, _NARROW_TEXT, _TEXT_STYLES)))
        # A field, such as the slide's number, is stored as an asterisk.
        return [(role, text) for role, text in texts if text != "*"]

    def _table(self, group: _Record, outline: list[tuple[int, str]]) -> TableBlock:
        """A table is a group of boxes and lines. Its rows and columns are where the boxes start."""
        cells = {}
        for shape in list(group)[1:]:
            for anchor in shape.find(_CHILD_ANCHOR):
                left, top, right, bottom = struct.unpack("<4i", anchor.data)
                if left < right and top < bottom:
                    cells[top, left] = "\n".join(text for _, text in self._shape_texts(shape, outline))
        tops, lefts = (sorted({place[axis] for place in cells}) for axis in (0, 1))
        styled = [[cells.get((top, left), "") for left in lefts] for top in tops]
        return TableBlock([[*map(asides.with_brackets, row)] for row in styled], styled=styled)
