"""Word documents from 1997 to 2003. Codes and structures are those of [MS-DOC]."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import olefile

from agora_agent.documents.blocks import Paragraph, Parsed, Source, aside
from agora_agent.documents.contents import Omission
from agora_agent.documents.readers.office import asides, word
from agora_agent.documents.readers.office.flow import Item, Role, flat
from agora_agent.documents.readers.office.lists import INDENT, LEVELS, Numbering
from agora_agent.documents.readers.office.looks import WHITE, Look, rgb_of, run_shading
from agora_agent.documents.readers.office.office_art import PICTURE_ENTRY, Record
from agora_agent.documents.readers.office.word97 import FONT, ROW, STYLE, Settings, WordFile, applied, string
from agora_agent.documents.readers.symbols import in_unicode
from agora_agent.documents.refusals import locked
from agora_agent.errors import AgentError

_IS_ENCRYPTED, _USES_SECOND_TABLE = 0x0100, 0x0200
_LAST_OF_WORD_95, _PICTURE_HEADER_BYTES, _HAS_FILE_NAME = 105, 0x44, 0x66
# Places in FibRgFcLcb97. Where a story's references are, its texts follow.
_REFERENCES = {"footnotes": (2, 2), "comments": (4, 30), "endnotes": (46, 2)}
_MARGINS, _AUTHORS, _SHAPES, _DRAWINGS, _TEXT_BOXES = 11, 36, 40, 50, 56
# The bits of an FSPA that say how text wraps a shape, and their value where the shape lies over it.
_WRAPPING, _OVER_TEXT = 0x41E0, 0x60
# Each section has these six, after six separators of notes.
_MARGIN_KINDS = ["Header"] * 2 + ["Footer"] * 2 + ["Header of the first page", "Footer of the first page"]
# The settings of characters.
_SWITCHES = {0x0835: "is_bold", 0x0836: "is_italic", 0x083C: "is_hidden"}
_CHANGES, _STRIKES = {0x0801: "inserted", 0x0800: "deleted"}, (0x0837, 0x2A53)
_INK, _OLD_INK, _HIGHLIGHT, _SHADING, _HALF_POINTS, _POSITION = 0x6870, 0x2A42, 0x2A0C, 0xCA71, 0x4A43, 0x2A48
_CHARACTER_STYLE, _DATA_OFFSET, _SYMBOL = 0x4A30, 0x6A03, 0x6A09
# Those of paragraphs and rows.
_OUTLINE_LEVEL, _LIST, _LIST_LEVEL, _PARAGRAPH_SHADING = 0x2640, 0x460B, 0x260A, 0xC64D
_IN_TABLE, _TABLE_DEPTH, _ENDS_INNER_CELL, _ENDS_ROW, _ENDS_INNER_ROW = 0x2416, 0x6649, 0x244B, 0x2417, 0x244C
_IS_HEADER_ROW, _CELL_SHADINGS, _SHADING_BITS, _SOLID = 0x3404, 0xD612, 80, 1
_CELL_BITS, _VERTICAL_MERGE, _GOES_ON = 160, 0x60, 0x20
_PALETTE = (
    "auto black blue cyan lime magenta red yellow white navy teal green purple maroon olive gray silver"
)
_COLOUR_NAMES = dict(enumerate(_PALETTE.split()))
_PARAGRAPH = re.compile(r"[^\r\a\f]*[\r\a\f]|[^\r\a\f]+")
_PIECE = re.compile("[^\0-\x08\x13-\x15]+|.")
_SIGNS = str.maketrans("\x1e\x0e", "-\n")
# In a drawing: the record of a line, and the options for a head and for a fill but white.
_LINE = re.compile(rb"(?:\x42\x01|[\x02\x12\x22\x32\x42]\x02)\x0a\xf0\x08\0\0\0")
_FILL = re.compile(rb"\x81\x01(?!\xff{3})...\0", re.DOTALL)
_ARROW = re.compile(rb"[\xd0\xd1]\x01[\x01-\x05]\0\0\0")


def check(source: Source) -> None:
    with olefile.OleFileIO(source.path) as container:
        _table_name(source, container.openstream("WordDocument").read(12))


def read(source: Source) -> Parsed:
    with olefile.OleFileIO(source.path) as container:
        stream = container.openstream("WordDocument").read()
        table = container.openstream(_table_name(source, stream)).read()
        data = container.openstream("Data").read() if container.exists("Data") else b""
        objects = {path[1] for path in container.listdir() if path[0] == "ObjectPool" and len(path) > 2}
    reader = _Reader(file := WordFile(stream, table, data))
    lost = asides.left_out(len(objects), "embedded object", "save the document as .docx to have it read")
    if file.has_broken_lists:
        lost.append(Omission("Its lists are damaged, so some of their numbers were left out."))
    return reader.document.parsed(reader.body(), *lost)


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


class _Reader:
    def __init__(self, file: WordFile) -> None:
        self._file, self.document = file, word.TextDocument()
        self._style, self._look = cache(file.style), cache(self._look_of)
        self._numberings: dict[int, Numbering] = defaultdict(Numbering)
        # Any shape may lie behind any text, and a page's colour is stored as a shape's.
        self._paper = "" if file.entry(_SHAPES) or _FILL.search(file.entry(_DRAWINGS)) else WHITE
        # Notes and comments by the position that refers to each: its story, its range and its record.
        self._waiting = {
            at: (name, file.stories[name][start:stop], record)
            for name, (index, size) in _REFERENCES.items()
            for (at, _, record), (start, stop, _) in zip(
                file.ranges(index, size), file.ranges(index + 1), strict=False
            )
        }

    def body(self) -> Iterator[Item]:
        file = self._file
        yield from self._story(file.stories["body"])
        for name in ("boxes", "margin boxes"):
            if words := flat(self._story(file.stories[name])):
                yield Paragraph(aside(f"Text boxes: {words}"))
        shown = [file.has_even_pages(), True] * 2 + [file.has_title_page()] * 2
        for index, (start, stop, _) in enumerate(file.ranges(_MARGINS)[6:-1]):
            items = self._story(file.stories["margins"][start:stop])
            self.document.margin(_MARGIN_KINDS[index % 6], items, is_shown=shown[index % 6])
        # An FSPA does not say which shapes are text boxes or lines, so only those beyond their number count.
        flags = (int.from_bytes(each[20:22], "little") for *_, each in file.ranges(_SHAPES, 26))
        drawings = file.entry(_DRAWINGS)
        others = len(_LINE.findall(drawings)) + len(file.ranges(_TEXT_BOXES, 22)[:-1])
        self.document.has_covers = sum(each & _WRAPPING == _OVER_TEXT for each in flags) > others
        self.document.has_arrows = bool(_ARROW.search(drawings))
        # Only their first record has pictures.
        yield from asides.paragraphs(self._pictures(drawings[: 8 + int.from_bytes(drawings[4:8], "little")]))

    def _story(self, span: range) -> list[Item]:
        story, fields = word.Story(), list[word.Field]()
        for start, stop, own, fill in _paragraphs(self._file, span):
            depth, last = _depth(own), self._file.text[stop - 1]
            if _ends_row(own):
                story.end_row(_row(own), depth)
                continue
            style = self._style(own.get(STYLE, 0))
            own = style.paragraph | own
            behind = Look(shading=_shading(own.get(_PARAGRAPH_SHADING, 0) >> 8), paper=fill or self._paper)
            look = behind
            for first, end, direct in self._file.runs(start, stop):
                look = self._look(own.get(STYLE, 0), tuple(direct.items()), behind)
                for piece in _PIECE.finditer(self._file.text, first, end):
                    self._write(piece, direct, look, story, fields)
            # A deleted clause must not shift the numbers of those after it, nor a section's end count as one.
            is_counted = "deleted" not in look.changes and (last != "\f" or stop - start > 1)
            role = self._role(style.name, own, is_counted=is_counted)
            if last == "\a" or own.get(_ENDS_INNER_CELL):
                story.end_cell(role, max(depth, 1))
            else:
                story.end_paragraph(role, depth)
        return story.finish()

    def _look_of(self, style: int, settings: tuple[tuple[int, int], ...], behind: Look) -> Look:
        direct = dict(settings)
        named = self._style(direct.get(_CHARACTER_STYLE, -1)).character
        own = applied(direct, applied(named, self._style(style).character))
        switches: dict[str, Any] = {name: bool(own.get(code, 0) & 1) for code, name in _SWITCHES.items()}
        look = behind._replace(
            ink=_colour(own[_INK]) if _INK in own else _named(own.get(_OLD_INK, 0)),
            highlight=_named(own.get(_HIGHLIGHT, 0)),
            points=own.get(_HALF_POINTS, 24) / 2,
            font=self._file.fonts.get(own.get(FONT, -1), ""),
            is_struck=any(own.get(code, 0) & 1 for code in _STRIKES),
            position={1: "sup", 2: "sub"}.get(own.get(_POSITION, 0), ""),
            changes=tuple(label for code, label in _CHANGES.items() if own.get(code, 0) & 1),
            **switches,
        )
        if not look.highlight and (fill := _shading(own.get(_SHADING, 0) >> 8)):
            look = look._replace(**run_shading(fill))
        return look if {_INK, _OLD_INK} & {*direct, *named} else look.by_design()

    def _role(self, style: str, own: Settings, *, is_counted: bool) -> Role:
        role = word.role_of(style)
        if own.get(_OUTLINE_LEVEL, 9) < 9:
            role = role._replace(heading=own[_OUTLINE_LEVEL] + 1)
        if not is_counted or own.get(_LIST) not in self._file.lists:
            return role
        key, levels, restarted = self._file.lists[own[_LIST]]
        while restarted:
            self._numberings[key].counts.pop(restarted.pop(), None)
        depth = own.get(_LIST_LEVEL, 0) % LEVELS
        marker = self._numberings[key].next_marker(levels, depth)
        return role._replace(prefix=marker and INDENT * depth + marker)

    def _write(
        self, piece: re.Match[str], own: Settings, look: Look, story: word.Story, fields: list[word.Field]
    ) -> None:
        text = piece[0].translate(_SIGNS)
        if text == "\x13":
            fields.append(word.Field(is_in_code=True))
            return
        if text == "\x14" and fields:
            fields[-1].is_in_code = False
        elif text == "\x15" and fields:
            text, look = fields.pop().unsaved_result(self.document), look._replace(font="")
        elif _SYMBOL in own and text >= " ":
            code, font = divmod(own[_SYMBOL], 0x10000)
            sign = in_unicode(chr(code), self._file.fonts.get(font, ""))
            text, look = sign * len(text.rstrip("\r")), look._replace(font="")
        if piece.start() in self._waiting:
            self._refer(*self._waiting.pop(piece.start()), look, story)
        if field := next((each for each in reversed(fields) if each.is_in_code), None):
            if text == "\x01" and field.code.lstrip().startswith("FORM"):
                field.answer = self._file.answer(own.get(_DATA_OFFSET, 0))
            field.code += text if text[:1] >= " " else ""
        elif text == "\x01" and _DATA_OFFSET in own:
            story.write(self._inline_picture(own[_DATA_OFFSET]), word.within(fields, text, look.for_aside()))
        elif text[:1] > "\x08" and text != "\x14":
            story.write(text.rstrip("\r\f"), word.within(fields, text, look))

    def _refer(self, name: str, span: range, record: bytes, look: Look, story: word.Story) -> None:
        if name != "comments":
            story.write(self.document.note(self._story(span)), look.for_aside())
            return
        names, author, at = self._file.entry(_AUTHORS), "", 0
        for _ in range(min(struct.unpack_from("<H", record, 20)[0], len(names)) + 1):
            author, at = string(names, at)
        story.comments.append(asides.comment(flat(self._story(span)), author))

    def _inline_picture(self, offset: int) -> str:
        """A PICF says how long it and its header are, and a drawing follows that."""
        header = self._file.data[offset : offset + 8].ljust(8, b"\0")
        size, start, kind = struct.unpack("<IHH", header)
        drawing = self._file.data[offset + start : offset + size]
        if start != _PICTURE_HEADER_BYTES or not drawing:
            return ""
        return self._pictures(drawing[1 + drawing[0] :] if kind == _HAS_FILE_NAME else drawing)

    def _pictures(self, drawing: bytes) -> str:
        entries = Record(0, 0, True, memoryview(drawing)).find(PICTURE_ENTRY)
        images = filter(None, (each.image(memoryview(self._file.document)) for each in entries))
        return " ".join(map(self.document.picture, images))


def _paragraphs(file: WordFile, span: range) -> list[tuple[int, int, Settings, str]]:
    """Each with the colour of its cell, which only the last paragraph of its row has."""
    found: list[tuple[int, int, Settings, str]] = []
    # By depth: the paragraphs of each cell of the open row.
    rows: dict[int, list[list[int]]] = defaultdict(lambda: [[]])
    for index, paragraph in enumerate(_PARAGRAPH.finditer(file.text, span.start, span.stop)):
        own = file.paragraph_at(paragraph.end() - 1)
        found.append((*paragraph.span(), own, ""))
        if _ends_row(own):
            for cell, fill in zip(rows.pop(_depth(own), []), _row(own).fills, strict=False):
                for each in cell:
                    found[each] = (*found[each][:3], found[each][3] or fill)
        elif depth := _depth(own):
            for level in range(1, min(depth, LEVELS) + 1):
                rows[level][-1].append(index)
            if paragraph[0].endswith("\a") or own.get(_ENDS_INNER_CELL):
                rows[depth].append([])
    return found


def _depth(own: Settings) -> int:
    return own.get(_TABLE_DEPTH, own.get(_IN_TABLE, 0))


def _ends_row(own: Settings) -> bool:
    return bool(own.get(_ENDS_ROW) or own.get(_ENDS_INNER_ROW))


def _row(own: Settings) -> word.Row:
    """A TDefTable has its size, the number of cells, their edges from the left one on, and their TC80s."""
    count, edges = own.get(ROW, 0) >> 16 & 0xFF, own.get(ROW, 0) >> 24
    shadings, cells = own.get(_CELL_SHADINGS, 0) >> 8, edges >> 16 * (count + 1)
    return word.Row(
        [(edges >> 16 * at & 0xFFFF ^ 0x8000) - 0x8000 for at in range(1, count + 1)],
        [_shading(shadings >> at) for at in range(0, shadings.bit_length(), _SHADING_BITS)],
        bool(own.get(_IS_HEADER_ROW)),
        tuple(at for at in range(count) if cells >> _CELL_BITS * at & _VERTICAL_MERGE == _GOES_ON),
    )


def _named(index: int) -> str:
    return rgb_of(_COLOUR_NAMES.get(index, ""))


def _colour(value: int) -> str:
    """A COLORREF, whose fourth byte says that it is automatic."""
    return "" if value >> 24 & 0xFF else (value & 0xFFFFFF).to_bytes(3, "little").hex()


def _shading(value: int) -> str:
    """An Shd: a pattern's colour, the colour behind it, and the pattern."""
    if not value & (1 << _SHADING_BITS) - 1:
        return ""
    return _colour(value if value >> 64 & 0xFFFF == _SOLID else value >> 32)
