"""Files inside another, such as an e-mail's attachments or a zip's members."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from agora_agent.documents import formats, readers
from agora_agent.documents.blocks import Block, Parsed, Part, Picture, Source, Verbatim, fence_for
from agora_agent.documents.contents import Omission, warnings_of
from agora_agent.documents.detect import as_read, identified
from agora_agent.documents.figures import MAX_FIGURES
from agora_agent.documents.names import clean_name
from agora_agent.documents.readers import text
from agora_agent.documents.refusals import not_readable, page_list
from agora_agent.documents.tables.grid import listed
from agora_agent.errors import AgentError

MAX_DEPTH = 3
# At all depths together.
MAX_FILES = 1000
TOO_DEEP = f"It is nested more than {MAX_DEPTH} files deep."
# These are drawn now, since nothing can reach an embedded file later.
_MAX_DRAWN_PAGES = 20
_MAX_NAMED = 30


@dataclass(frozen=True)
class InnerFile:
    # May be a path.
    name: str
    # Its bytes, or a function that gives them or raises `AgentError`.
    data: bytes | Callable[[], bytes] = field(repr=False)
    declared_type: str = ""


def attach(document: Parsed, outer: Source, files: Iterable[InnerFile], *, numbered: bool = True) -> Parsed:
    """Adds an `attachment` part for each file, and names those that cannot be read."""
    skipped: dict[str, list[str]] = defaultdict(list)
    notes = []
    for number, file in enumerate(files, 1):
        name = "/".join(
            clean_name(step) for step in file.name.replace("\\", "/").split("/") if step.strip(".")
        )
        try:
            part, said = _read(outer, replace(file, name=name or "file"))
        except AgentError as error:
            skipped[error.message].append(name)
            continue
        part.number = number if numbered else None
        document.parts.append(part)
        notes += [
            replace(each, message=f'In the attachment "{name}": {each.message}', numbers=()) for each in said
        ]
    document.omissions += [not_read(names, reason) for reason, names in skipped.items()]
    document.omissions += notes
    return document


def not_read(names: list[str], reason: str) -> Omission:
    quoted = listed([f'"{name}"' for name in names], _MAX_NAMED)
    subject = f"The attachment {quoted} was" if len(names) == 1 else f"The attachments {quoted} were"
    return Omission(f"{subject} not read. {reason}", is_unread=True)


def read_embedded(outer: Source, data: bytes, *, name: str) -> Parsed:
    return attach(Parsed([]), outer, [InnerFile(clean_name(name), data)], numbered=False)


def _read(outer: Source, file: InnerFile) -> tuple[Part, list[Omission]]:
    """With what its text lacks."""
    if outer.depth >= MAX_DEPTH:
        raise AgentError("too_large", TOO_DEEP)
    outer.spent["files"] += 1
    if outer.spent["files"] > MAX_FILES:
        raise AgentError("too_large", f"Only the first {MAX_FILES:,} files inside a file are read.")
    data, path = file.data() if callable(file.data) else file.data, outer.new_path()
    claimed = replace(outer, path=path, content_type=file.declared_type, name=file.name, encoding="")
    path.write_bytes(data)
    try:
        source = identified(replace(claimed, depth=outer.depth + 1))
        if formats.is_raster(source.content_type):
            return Part([], "attachment", name=file.name, pictures=[Picture(data, file.name)]), []
        if not readers.can_extract(source.content_type):
            raise not_readable(source.content_type)
        if formats.is_text(source.content_type):
            source = as_read(replace(source, encoding=text.measure(source).text_encoding))
        return _as_attachment(source, readers.read(source))
    finally:
        path.unlink()


def _as_attachment(source: Source, inner: Parsed) -> tuple[Part, list[Omission]]:
    part = Part([*inner.parts], "attachment", name=source.name)
    blocks = [block for _, block in part.walk()]
    is_source = formats.is_text(source.content_type) and all(each.verbatim is not None for each in blocks)
    if is_source and source.content_type != formats.MARKDOWN:
        part.blocks = _fenced(blocks)
    notes = [*inner.omissions, *map(Omission, warnings_of([], inner.guessed_encoding))]
    if pages := {page.number: page for page in inner.parts if page.look and page.number}:
        numbers = list(pages)
        shown = numbers[: min(_MAX_DRAWN_PAGES, MAX_FIGURES - source.spent["pages"])]
        source.spent["pages"] += len(shown)
        with readers.parsing(source):
            drawn = readers.reader_of(source.content_type).draw(source, shown)
        for number, picture in zip(shown, drawn, strict=True):
            pages[number].pictures.append(Picture(picture.data, f"{source.name}, page {number}"))
        if unseen := numbers[len(shown) :]:
            notes.append(Omission(f"The pictures on {page_list(unseen)} were left out."))
    return part, notes


def _fenced(blocks: list[Block]) -> list[Block | Part]:
    fence = fence_for(code := "".join(block.verbatim or "" for block in blocks))
    return [Verbatim(f"{fence}\n"), *blocks, Verbatim(fence if code.endswith("\n") else f"\n{fence}")]
