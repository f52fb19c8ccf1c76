"""Jupyter notebooks: each cell with what it printed and drew."""

import json
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from agora_agent.documents.blocks import Block, Note, Parsed, Part, Picture, Source, Verbatim, fence_for
from agora_agent.documents.formats import is_raster
from agora_agent.documents.readers import text
from agora_agent.documents.readers.markdown import markdown_blocks
from agora_agent.documents.readers.office.asides import left_out
from agora_agent.documents.readers.office.house_style import settle
from agora_agent.documents.readers.office.web import INLINE_PICTURE, html_blocks, inline_pictures

# A terminal's colours, and the lines that a progress bar wrote over.
_UNSEEN = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|^.*\r(?=.)", re.MULTILINE)
_DRAWN_BY_A_BROWSER = re.compile("application/(?:vnd|javascript|pdf)|image/")


def read(source: Source) -> Parsed:
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        reader = _Notebook()
        part = Part([*reader.blocks(json.loads(text.decode(source).text))], pictures=reader.pictures)
        return settle(Parsed([part], left_out(reader.undrawn, "output", "it takes a browser to draw it")))
    return text.read(source)  # Its source still has all that it says.


class _Notebook:
    def __init__(self) -> None:
        self.pictures: list[Picture] = []
        self.undrawn = 0

    def blocks(self, notebook: dict[str, Any]) -> Iterator[Block]:
        language = notebook.get("metadata", {}).get("language_info", {}).get("name", "")
        for number, cell in enumerate(notebook["cells"], 1):
            # The format spells a text as one string, or as a list of its lines.
            content = "".join(cell["source"])
            yield Note(f"Cell {number}")
            if cell["cell_type"] == "markdown":
                yield from markdown_blocks(INLINE_PICTURE.sub("", content))
                yield from (self._picture(data, number) for _, data in inline_pictures(content))
            else:
                yield _code(content, language if cell["cell_type"] == "code" else "")
            yield from [Note("Output")] * bool(cell.get("outputs"))
            for output in [
                *cell.get("outputs", ()),
                *({"data": d} for d in cell.get("attachments", {}).values()),
            ]:
                yield from self._output(output, number)

    def _output(self, output: dict[str, Any], cell: int) -> Iterator[Block]:
        """A result is stored in several forms, of which this gives the richest."""
        forms = output.get("data", {})
        if "ename" in output:
            yield _code("\n".join(output.get("traceback", ())) or f"{output['ename']}: {output['evalue']}")
        elif kind := next(filter(is_raster, forms), None):
            yield self._picture(b64decode("".join(forms[kind])), cell)
        elif written := forms.get("text/markdown") or forms.get("text/latex"):
            yield from markdown_blocks("".join(written))
        elif blocks := "text/html" in forms and html_blocks(html := "".join(forms["text/html"])):
            yield from blocks
            yield from (self._picture(data, cell) for _, data in inline_pictures(html))
        else:
            self.undrawn += any(map(_DRAWN_BY_A_BROWSER.match, forms)) or "text/html" in forms
            yield _code("".join(output.get("text") or forms.get("text/plain", "")))

    def _picture(self, data: bytes, cell: int) -> Note:
        self.pictures.append(Picture(data, f"Picture {len(self.pictures) + 1}, of cell {cell}"))
        return Note(self.pictures[-1].label)


def _code(code: str, language: str = "") -> Block:
    fence, code = fence_for(code), _UNSEEN.sub("", code).strip("\n")
    return Verbatim(code and f"{fence}{language}\n{code}\n{fence}")
