"""The cells of an Excel sheet.

A sheet has millions of them, all spelt alike. So a pattern takes the usual ones, at a third of the time that
an XML parser needs, and lxml gets whatever is unusual.
"""

import codecs
import html
import re
from collections.abc import Iterator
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
_ATTRIBUTE = re.compile(r"""([\w:]+)\s*=\s*["']([^"']*)""")
_FORMULA = re.compile(r"<(?:\w+:)?f\b([^>]*)>((?<!/>)[^<]*)?")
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

    def tokens(self) -> Iterator[list[tuple[str, str, str, str, str, str]]]:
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
        pattern = re.compile(_TOKENS.format(self._prefix))
        for piece in chain([""], self._pieces):
            text += piece
            end = text.find(f"</{self._prefix}sheetData")
            stop = end if end >= 0 else max(0, text.rfind(f"<{self._prefix}row"))
            whole, text = text[:stop], text[stop:]
            yield pattern.findall(_COMMENT.sub("", whole) if "<!--" in whole else whole)
            if end >= 0:
                break
        self._outside.append(text)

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
