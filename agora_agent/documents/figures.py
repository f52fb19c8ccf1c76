"""The pictures inside a document, made ready for a model."""

import hashlib
import io
from collections import defaultdict
from pathlib import Path
from uuid import uuid4

from agora_agent.documents.blocks import Part, Picture, one_line
from agora_agent.documents.contents import Figure, Omission
from agora_agent.documents.detect import sniff
from agora_agent.documents.formats import is_raster
from agora_agent.documents.refusals import page_list
from agora_agent.documents.values import Drawn, Made
from agora_agent.errors import AgentError

MAX_FIGURES = 60
# What is smaller is a bullet, an icon or a rule.
_MIN_LONG_SIDE, _MIN_SHORT_SIDE = 48, 10
_MAX_NAMED = 5
_UNREADABLE = "damaged, too large, or in a format that cannot be shown, such as EMF"
_TOO_MANY = f"only the first {MAX_FIGURES} are kept"


class Figures:
    """Collects pictures part by part, without repeats and icons, and names those that it cannot keep."""

    def __init__(self, folder: Path) -> None:
        self.described: list[Figure] = []
        self.files: list[Made] = []
        self._folder = folder
        self._seen: set[bytes] = set()
        self._lost: dict[str, list[tuple[Part, str]]] = defaultdict(list)

    def add(self, part: Part, start: int) -> None:
        for picture in part.all_pictures():
            digest, label = hashlib.sha256(picture.data).digest(), one_line(picture.label)
            if digest in self._seen:
                continue
            self._seen.add(digest)
            room = MAX_FIGURES - len(self.files)
            try:
                views, count = _views(picture, room) if room else ([], 1)
            except MemoryError:
                raise
            except Exception:
                self._lost[_UNREADABLE].append((part, label))
                continue
            if count > len(views):
                self._lost[_TOO_MANY].append((part, label))
            for index, view in enumerate(views, 1):
                name = f"{label} ({index} of {count})".lstrip() if count > 1 else label
                self._keep(view, name, part.number, start)

    def omissions(self) -> list[Omission]:
        return [_omission(reason, lost) for reason, lost in self._lost.items()]

    def _keep(self, view: Drawn, label: str, number: int | None, start: int) -> None:
        path = self._folder / uuid4().hex
        path.write_bytes(view.data)
        self.files.append(Made.at(path, view.content_type))
        self.described.append(
            Figure(label, number, start, view.content_type, len(view.data), view.width, view.height)
        )


def _views(picture: Picture, room: int) -> tuple[list[Drawn], int]:
    """As many as there is room for, and how many there are."""
    from agora_agent.documents import images
    from agora_agent.documents.images.decoding import Opened

    content_type = sniff(io.BytesIO(picture.data))
    if not is_raster(content_type):
        raise AgentError("unsupported_type", "The picture is not made of pixels.")
    opened = Opened(picture.data, content_type)
    if max(opened.size) < _MIN_LONG_SIDE or min(opened.size) < _MIN_SHORT_SIDE:
        return [], 0
    count = images.count_views(opened)
    if count == 1:
        return [images.for_model(opened)], 1
    return images.views(opened, range(1, min(count, room) + 1)), count


def _omission(reason: str, lost: list[tuple[Part, str]]) -> Omission:
    numbered = [part for part, _ in lost if part.number and part.kind != "attachment"]
    numbers = tuple(sorted({part.number or 0 for part in numbered}))
    where = f" on {page_list(numbers, numbered[0].kind or 'page')}" if numbers else ""
    labels = [f'"{label}"' for _, label in lost if label]
    named = f" ({', '.join(labels)})" if 0 < len(labels) <= _MAX_NAMED else ""
    subject = f"A picture{named}{where} was" if len(lost) == 1 else f"{len(lost)} pictures{named}{where} were"
    return Omission(f"{subject} left out: {reason}.", numbers)
