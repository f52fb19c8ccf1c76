"""A file inside another, such as an e-mail's attachment."""

import re
from dataclasses import replace

from agora_agent.documents import formats, readers
from agora_agent.documents.blocks import Block, Parsed, Part, Picture, Source, Verbatim
from agora_agent.documents.contents import Omission
from agora_agent.documents.detect import as_read, identified
from agora_agent.documents.names import clean_name
from agora_agent.documents.refusals import kind_of, page_list
from agora_agent.errors import AgentError

MAX_DEPTH = 3
# These are drawn now, since nothing can reach an embedded file later.
_MAX_DRAWN_PAGES = 20


def read_embedded(outer: Source, data: bytes, *, name: str, declared_type: str = "") -> Parsed:
    """One `attachment` part or, for a file that cannot be read, only an omission that names it."""
    name = clean_name(name)
    if outer.depth >= MAX_DEPTH:
        return _left_out(name, f"It is nested more than {MAX_DEPTH} files deep.")
    path = outer.new_path()
    path.write_bytes(data)
    try:
        source = identified(
            Source(path, declared_type, outer.folder, name, outer.language, "", outer.depth + 1)
        )
        if formats.is_raster(source.content_type):
            return Parsed([Part([], "attachment", name=name, pictures=[Picture(data, name)])])
        if not readers.can_extract(source.content_type):
            return _left_out(name, f"This kind of {kind_of(source.content_type)} cannot be read.")
        if formats.is_text(source.content_type):
            from agora_agent.documents.readers import text

            source = replace(source, encoding=text.measure(source).text_encoding)
        source = as_read(source)
        return _as_attachment(source, readers.read(source))
    except AgentError as error:
        return _left_out(name, error.message)
    finally:
        path.unlink()


def _as_attachment(source: Source, inner: Parsed) -> Parsed:
    blocks: list[Block | Part] = [*inner.parts]
    if formats.is_text(source.content_type) and source.content_type != formats.MARKDOWN:
        blocks = _fenced([block for part in inner.parts for _, block in part.walk()])
    pictures: list[Picture] = []
    notes = [omission.message for omission in inner.omissions]
    if inner.guessed_encoding:
        notes.append(f"Its encoding was guessed to be {inner.guessed_encoding}.")
    if numbers := [part.number for part in inner.parts if part.look and part.number]:
        shown, unseen = numbers[:_MAX_DRAWN_PAGES], numbers[_MAX_DRAWN_PAGES:]
        with readers.parsing(source):
            drawn = readers.reader_of(source.content_type).draw(source, shown)
        pictures += [Picture(p.data, f"{source.name}, page {n}") for n, p in zip(shown, drawn, strict=True)]
        if unseen:
            notes.append(f"The pictures on {page_list(unseen)} were left out.")
    return Parsed(
        [Part(blocks, "attachment", name=source.name, pictures=pictures)],
        [Omission(f'In the attachment "{source.name}": {note}') for note in notes],
    )


def _fenced(blocks: list[Block]) -> list[Block | Part]:
    text = "".join(block.verbatim or "" for block in blocks)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return [Verbatim(f"{fence}\n"), *blocks, Verbatim(fence if text.endswith("\n") else f"\n{fence}")]


def _left_out(name: str, reason: str) -> Parsed:
    return Parsed([], [Omission(f'The attachment "{name}" was not read. {reason}')])
