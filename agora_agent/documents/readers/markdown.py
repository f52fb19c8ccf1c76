"""Markdown files. The text stays as it is, and its headings and tables are noted."""

import re
from collections.abc import Iterator

from agora_agent.documents.blocks import Block, Heading, Parsed, Source, TableBlock, Verbatim

_STRUCTURE = re.compile(
    r"^(?:(?P<marks>#{1,6})[ \t]+(?P<title>\S.*)\n?"
    r"|(?P<fence>`{3,}+(?!.*`)|~{3,})"
    r"|(?=.*\|).+\n(?=.*\|)[ |:]*+-[- |:]*+\n(?:(?=.*\|).+\n?)++)",
    re.MULTILINE,
)
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_BOLD = re.compile(r"\*\*(.+)\*\*")


def read(source: Source) -> Parsed:
    from agora_agent.documents.readers import text

    return text.read(source, markdown_blocks)


def markdown_blocks(text: str) -> Iterator[Block]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    open_fence, done = "", 0
    for found in _STRUCTURE.finditer(text):
        if fence := found["fence"]:
            open_fence = fence if not open_fence else "" if fence.startswith(open_fence) else open_fence
        elif not open_fence:
            yield Verbatim(text[done : found.start()])
            done = found.end()
            if found["marks"]:
                yield Heading(found["title"], len(found["marks"]), verbatim=found[0])
            else:
                header, _, *rows = found[0].rstrip("\n").split("\n")
                yield TableBlock([_cells(row) for row in (header, *rows)], verbatim=found[0])
    yield Verbatim(text[done:])


def _cells(row: str) -> list[str]:
    cells = _CELL_EDGE.split(row.strip().removeprefix("|"))
    cells = cells if cells[-1] else cells[:-1]
    return [_BOLD.sub(r"\1", cell.strip()).replace("\\|", "|").replace("<br>", "\n") for cell in cells]
