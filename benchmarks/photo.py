"""Preparing a rotated 12 MP photo and its thumbnail, beside Pillow's transpose, shrink and save."""

import io
from collections.abc import Callable, Iterator
from functools import partial

from PIL import Image, ImageOps

from agora_agent import DEFAULT_CONTENT_TYPES
from agora_agent.documents import check_file, on_disk
from benchmarks.inputs import photo
from benchmarks.results import Comparison, Result, in_turn, require
from benchmarks.rig import Rig, timed
from tests.support import drawn

# The longer side and JPEG quality of the model's copy and of the thumbnail, as the app makes them.
_COPIES = ((2000, 85), (400, 80))


def row(rig: Rig) -> Iterator[Result]:
    data = photo((4032, 3024), orientation=6)
    sides = [partial(_checked, prepare, data) for prepare in (_ours, _baseline)]
    in_turn(1, *sides)
    times = in_turn(rig.size(15, quick=1), *sides)
    yield Comparison(f"Prepare a rotated 12 MP photo of {len(data) / 1e6:.1f} MB", *times, "ms", 3)


def _ours(data: bytes) -> list[bytes]:
    """As an upload does: from bytes to a file, through a worker, and back."""
    with on_disk(io.BytesIO(data)) as path:
        checked = check_file(
            path,
            path.parent,
            name="photo.jpg",
            declared_type="image/jpeg",
            allowed=DEFAULT_CONTENT_TYPES,
            convertible=(),
        )
    return [copy.data for copy in (checked.model_copy, checked.thumbnail) if copy]


def _baseline(data: bytes) -> list[bytes]:
    copies = []
    with Image.open(io.BytesIO(data)) as picture:
        ImageOps.exif_transpose(picture, in_place=True)
        for side, quality in _COPIES:
            picture.thumbnail((side, side))
            copies.append(drawn.saved(picture, "JPEG", quality=quality))
    return copies


def _checked(prepare: Callable[[bytes], list[bytes]], data: bytes) -> float:
    milliseconds, copies = timed(lambda: prepare(data))
    for copy, (side, _) in zip(copies, _COPIES, strict=True):
        with Image.open(io.BytesIO(copy)) as picture:
            require(picture.size == (side * 3 // 4, side), f"{prepare.__name__} made {picture.size}.")
            # A quarter turn takes the red corner to the top right.
            red, _, blue = picture.resize((2, 2), Image.Resampling.BOX).getpixel((1, 0))
            require(red > blue, f"{prepare.__name__} did not turn the photo upright.")
    return milliseconds
