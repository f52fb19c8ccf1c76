"""Finding the scans in what a reader gave, and putting in the text of those that have been read."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from uuid import uuid4

from agora_agent.documents.blocks import Block, Note, Parsed, Part, Picture
from agora_agent.documents.contents import Omission
from agora_agent.documents.detect import sniff
from agora_agent.documents.figures import MAX_FIGURES
from agora_agent.documents.ocr import Recognition, picture_of, turned_back
from agora_agent.documents.readers.markdown import markdown_blocks
from agora_agent.documents.refusals import page_list
from agora_agent.documents.values import Region, Scan
from agora_agent.documents.workers.faults import raise_if_machine_fault

_SMALLEST_SIDE = 400
# Of 255 levels, in any of its three colours.
_DARKEST_PAPER = 128


def fill_in(parsed: Parsed, recognized: Mapping[str, Recognition], folder: Path) -> dict[str, Scan]:
    """Gives those that are still unread. The key of one of the file's own pages is its number."""
    unread = {}
    for count, (part, scan, is_own) in enumerate(list(_scans(parsed.parts, folder))):
        key = str(scan.page) if is_own else f"inside {count}"
        if key not in recognized:
            unread[key] = scan
        elif blocks := _blocks(recognized[key], part):
            if part.scan:
                # A note that it has no text no longer holds.
                part.blocks = [*blocks, *(each for each in part.blocks if not isinstance(each, Note))]
                part.is_ocr = True
            else:
                part.blocks += [Note("text in a picture, by OCR"), *blocks]
        elif recognized[key] and _is_typed_on_a_photo(part):
            part.look = "figure"
    if numbers := tuple(
        part.number or 1
        for part in parsed.parts
        if part.is_ocr and recognized.get(str(part.number), {}).get("is_unsure")
    ):
        parsed.omissions.append(Omission(f"OCR could read {page_list(numbers)} only in part.", numbers))
    return unread


def _is_typed_on_a_photo(part: Part) -> bool:
    """As a slide is. Stamped paper on which OCR finds nothing may be handwritten, and is still a scan."""
    from PIL.ImageStat import Stat

    if not (part.scan and any(block.box for _, block in part.walk())):
        return False
    return min(Stat(picture_of(part.scan, _SMALLEST_SIDE)).median) < _DARKEST_PAPER


def _scans(parts: list[Part], folder: Path) -> Iterator[tuple[Part, Scan, bool]]:
    pending, pictures = [(part, True) for part in reversed(parts)], 0
    while pending:
        part, is_own = pending.pop()
        inner = [each for each in part.blocks if isinstance(each, Part)]
        pending += [(each, False) for each in reversed(inner)]
        if part.scan:
            yield part, part.scan, is_own
        elif part.pictures and not (inner or part.look or part.has_words()):
            for picture in part.pictures[: max(0, MAX_FIGURES - pictures)]:
                pictures += 1
                yield from ((part, scan, False) for scan in _scans_in(picture, folder))


def _scans_in(picture: Picture, folder: Path) -> list[Scan]:
    """Paper and screens are mostly of one shade. A photo of anything else is not worth reading."""
    from agora_agent.documents.images import count_views
    from agora_agent.documents.images.decoding import Opened

    content_type = sniff(io.BytesIO(picture.data))
    try:
        image = Opened(picture.data, content_type)
        if max(image.size) < _SMALLEST_SIDE:
            return []
        shades = image.upright(_SMALLEST_SIDE).convert("L").histogram()
    except Exception as error:  # `Figures` names it.
        raise_if_machine_fault(error)
        return []
    if 5 * max(sum(shades[at : at + 64]) for at in range(0, 256, 16)) < 3 * sum(shades):
        return []
    path = folder / uuid4().hex
    path.write_bytes(picture.data)
    return [Scan(path, content_type, page) for page in range(1, count_views(image) + 1)]


def _blocks(recognition: Recognition, part: Part) -> list[Block]:
    """Without the words that the page has as text already, such as a stamp's."""
    if "lines" not in recognition:
        return list(markdown_blocks(text)) if (text := recognition.get("text", "").strip()) else []
    from agora_agent.documents.readers.pdf.printed import recognized_blocks

    typed = [block.box for _, block in part.walk() if block.box and part.scan]
    turns = recognition["turns"]
    lines = [
        [word for word in line if not _is_in(turned_back(word[1], turns), typed)]
        for line in recognition["lines"]
    ]
    blocks = recognized_blocks([line for line in lines if line], recognition["aspect"])
    for block in blocks:
        block.box = turned_back(block.box, turns) if block.box and part.scan else None
    return blocks


def _is_in(word: Region, boxes: list[Region]) -> bool:
    x, y = (word[0] + word[2]) / 2, (word[1] + word[3]) / 2
    return any(left <= x <= right and top <= y <= bottom for left, top, right, bottom in boxes)
