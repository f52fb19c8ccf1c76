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
_NUMBERED = ("page", "slide", "sheet")
_UNREADABLE = "damaged, too large, or in a format that cannot be shown, such as EMF"
_TOO_MANY = f"only the first {MAX_FIGURES} are kept"


class Figures:
    """Collects pictures part by part, without repeats and icons, and names those that it cannot keep."""

    def __init__(self, folder: Path) -> None:
        self.described: list[Figure] = []
        self.files: list[Made] = []
        self._folder = folder
        self._seen: set[tuple[bytes, bool]] = set()
        self._lost: dict[str, list[tuple[Part, str, bool]]] = defaultdict(list)
        self._undrawn_scans = 0

    def add(self, part: Part, start: int) -> None:
        for inner in part.all_parts():
            is_scan = _lacks_text(inner)
            # A page of the file itself can be drawn whenever it is needed.
            self._undrawn_scans += bool(inner is not part and inner.look and is_scan and not inner.pictures)
            for picture in inner.pictures:
                if (key := (hashlib.sha256(picture.data).digest(), is_scan)) not in self._seen:
                    self._seen.add(key)
                    self._add_picture(picture, part, start, is_scan)

    def omissions(self) -> list[Omission]:
        omissions = [_omission(reason, lost) for reason, lost in self._lost.items()]
        if self._undrawn_scans:
            message = f"Scanned pages inside it with neither text nor a picture: {self._undrawn_scans:,}."
            omissions.append(Omission(message, is_unread=True))
        return omissions

    def _add_picture(self, picture: Picture, part: Part, start: int, is_scan: bool) -> None:
        label, room = one_line(picture.label), MAX_FIGURES - len(self.files)
        try:
            views, count = _views(picture, room) if room else ([], 1)
        except MemoryError:
            raise
        except Exception:
            self._lost[_UNREADABLE].append((part, label, is_scan))
            return
        if count > len(views):
            self._lost[_TOO_MANY].append((part, label, is_scan))
        for index, view in enumerate(views, 1):
            name = f"{label} ({index} of {count})".lstrip() if count > 1 else label
            path = self._folder / uuid4().hex
            path.write_bytes(view.data)
            self.files.append(Made.at(path, view.content_type))
            sizes = len(view.data), view.width, view.height
            self.described.append(Figure(name, part.number, start, view.content_type, *sizes, is_scan))


def _lacks_text(part: Part) -> bool:
    if part.look:
        return part.look == "scan" and not part.is_ocr
    # A slide's few words may be all that it says, and its picture a logo.
    return bool(part.pictures) and not (part.has_words(1) if part.kind in _NUMBERED else part.has_words())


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


def _omission(reason: str, lost: list[tuple[Part, str, bool]]) -> Omission:
    numbered = [part for part, *_ in lost if part.number and part.kind != "attachment"]
    numbers = tuple(sorted({part.number or 0 for part in numbered}))
    where = f" on {page_list(numbers, numbered[0].kind or 'page')}" if numbers else ""
    labels = [f'"{label}"' for _, label, _ in lost if label]
    named = f" ({', '.join(labels)})" if 0 < len(labels) <= _MAX_NAMED else ""
    subject = f"A picture{named}{where} was" if len(lost) == 1 else f"{len(lost)} pictures{named}{where} were"
    return Omission(f"{subject} left out: {reason}.", numbers, any(is_scan for *_, is_scan in lost))
