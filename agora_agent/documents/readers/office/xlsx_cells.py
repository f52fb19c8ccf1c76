"""The cells of an Excel sheet.

A sheet has millions of them, all spelt alike. So a pattern takes the usual ones, at a third of the time that
an XML parser needs, and lxml gets whatever is unusual.
"""

import codecs
import html
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from itertools import chain
from typing import IO

from lxml import etree

from agora_agent.documents.readers.office.package import Element

_PIECE_BYTES = 1 << 19
_START = re.compile(r"<(\w+:)?sheetData\b[^>]*?(/?)>")
# Either a row's attributes, or a cell's column, attributes, formula, and plain value or else its XML.
_TOKENS = r"""(?sx)<{0}(?:
    row\b([^>]*+>)
  | c\b(?:\ r="([A-Z]++)\d++")?+((?:[^>/]++|/(?!>))*+)(?:/>|>
    (<{0}f\b[^>]*+>(?:(?<!/>)[^<]*+</{0}f>)?+)?+
    (?:<{0}(?:v|is><{0}t)>([^<&]*+)</{0}(?:v|t></{0}is)>|(.*?))</{0}c>))"""
Token = tuple[str, str, str, str, str, str]
_ATTRIBUTE = re.compile(r"""([\w:]+)\s*=\s*["']([^"']*)""")
_FORMULA = re.compile(r"<(?:\w+:)?f\b([^>]*)>((?<!/>)[^<]*)?")
# The start of a row that is neither hidden nor in an outline, and has a cell with a value.
_USUAL_ROW = (
    r'<row r="(\d++)"(?: (?!hidden="[1t]|outlineLevel="[1-9])[\w:]++="[^"]*+")*+>'
    r"(?=(?:<c [^>]*+(?<=/)>)*+<c )"
)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)


class SheetXml:
    def __init__(self, file: IO[bytes]) -> None:
        start = file.read(_PIECE_BYTES)
        encoding = "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        self._pieces = codecs.iterdecode(
            chain([start], iter(partial(file.read, _PIECE_BYTES), b"")), encoding
        )
        self._outside: list[str] = []
        self._prefix = ""
        self._parser = etree.XMLParser(
            resolve_entities=False, remove_comments=True, remove_pis=True, encoding="utf-8"
        )

    def pieces(self) -> Iterator[str]:
        """The XML of the rows, some thousands at a time."""
        text = ""
        while not (start := _START.search(text, max(0, len(text) - _PIECE_BYTES * 2))) and (
            piece := next(self._pieces, "")
        ):
            text += piece
        if start is None or start[2]:
            self._outside.append(text)
            return
        self._outside.append(text[: start.end()])
        self._prefix, text = start[1] or "", text[start.end() :]
        for piece in chain([""], self._pieces):
            text += piece
            end = text.find(f"</{self._prefix}sheetData")
            stop = end if end >= 0 else max(0, text.rfind(f"<{self._prefix}row"))
            whole, text = text[:stop], text[stop:]
            yield _COMMENT.sub("", whole) if "<!--" in whole else whole
            if end >= 0:
                break
        self._outside.append(text)

    def tokens(self, piece: str) -> list[Token]:
        return re.findall(_TOKENS.format(self._prefix), piece)

    def columns_like(self, piece: str, cells: Mapping[str, str]) -> list[tuple[str, ...]] | None:
        """The rows' numbers, and then each column's values, if all cells have their column's attributes.

        An export's rows are alike, and taking them whole is five times as fast as cell by cell.
        """
        if self._prefix or not cells:
            return None
        pattern = "".join(
            rf'(?:<c r="{letters}\d++"{re.escape(own)}(?:/>|><(?:v|is><t)>([^<&]++)</(?:v|t></is)></c>))?+'
            for letters, own in cells.items()
        )
        rows = re.findall(f"{_USUAL_ROW}{pattern}</row>", piece)
        return [*zip(*rows, strict=True)] if len(rows) == piece.count("<row") else None

    def rest(self) -> Element:
        """The sheet without its rows, once they are read."""
        return etree.fromstring("".join([*self._outside, *self._pieces]).encode(), self._parser)

    def cell(self, xml: str) -> Element:
        prefix = f' xmlns:{self._prefix[:-1]}="main"' if self._prefix else ""
        return etree.fromstring(f"<c{prefix}>{xml}</c>".encode(), self._parser)


@lru_cache(maxsize=4096)
def attributes(xml: str) -> dict[str, str]:
    return dict(_ATTRIBUTE.findall(xml))


def formula_in(xml: str) -> tuple[str, str | None] | None:
    """Its text and, if it is filled down or across, its number."""
    found = _FORMULA.search(xml)
    return found and (html.unescape(found[2] or ""), attributes(found[1]).get("si"))
