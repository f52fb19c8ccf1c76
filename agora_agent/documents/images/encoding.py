"""Scaling pixels and encoding them within a model's limits."""

import io
from collections.abc import Collection
from itertools import pairwise

from PIL import Image

from agora_agent.documents.formats import GIF, JPEG, PNG, WEBP
from agora_agent.documents.values import MODEL_MAX_BYTES, Copy, Drawn
from agora_agent.errors import AgentError

MODEL_TYPES = (JPEG, PNG, GIF, WEBP)
THUMBNAIL_SIDE = 400
# Halving the colour resolution of a picture this small saves little, and smears coloured lettering.
_SMALL_PIXELS = 1_000_000


def fitted(size: tuple[int, int], side: float) -> tuple[int, int]:
    scale = side / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def shrunk(picture: Image.Image, max_side: int, resample: Image.Resampling) -> Image.Image:
    if max(picture.size) <= max_side:
        return picture
    return picture.resize(fitted(picture.size, max_side), resample, reducing_gap=2)


def slightly_shrunk(picture: Image.Image, max_side: int) -> Image.Image:
    """Merges a few rows and columns and copies the rest, which is faster and sharper than interpolating."""
    width, height = fitted(picture.size, max_side)
    result = picture.resize((width, height), Image.Resampling.NEAREST)
    for x, left in _seams(picture.width, width):
        merged = picture.resize((1, height), Image.Resampling.BOX, (left, 0, left + 2, picture.height))
        result.paste(merged, (x, 0))
    for y, top in _seams(picture.height, height):
        merged = picture.resize((width, 1), Image.Resampling.BOX, (0, top, picture.width, top + 2))
        result.paste(merged, (0, y))
    return result


def _seams(before: int, after: int) -> list[tuple[int, int]]:
    """Each line that copying takes just before it skips one, as its new place and its old."""
    ruler = Image.new("I", (before, 1))
    ruler.putdata(range(before))
    taken = memoryview(ruler.resize((after, 1), Image.Resampling.NEAREST).tobytes()).cast("i")
    return [(place, old) for place, (old, following) in enumerate(pairwise(taken)) if following > old + 1]


def thumbnail(picture: Image.Image) -> Copy:
    roughly = picture.reduce(max(1, max(picture.size) // THUMBNAIL_SIDE))
    return encoded(shrunk(roughly, THUMBNAIL_SIDE, Image.Resampling.BICUBIC), JPEG, quality=80)


def encoded(picture: Image.Image, content_type: str, **options: int) -> Copy:
    picture.info = {}  # Pillow would write the source's comment and profile back.
    target = io.BytesIO()
    picture.save(target, content_type.partition("/")[2].upper(), **options)
    return Copy(target.getvalue(), content_type)


def encoded_to_fit(
    picture: Image.Image,
    lossless: bool,
    accepts: Collection[str] = MODEL_TYPES,
    max_bytes: int = MODEL_MAX_BYTES,
) -> Drawn:
    """The best encoding that fits. Exactness is given up first, then quality, then pixels."""
    attempts: list[tuple[str, dict[str, int]]] = []
    lossy = next((name for name in (JPEG, WEBP) if name in accepts), None)
    if PNG in accepts and (lossless or lossy is None):
        attempts.append((PNG, {}))
    if lossy and (lossless or picture.width * picture.height <= _SMALL_PIXELS):
        attempts.append((lossy, {"quality": 90, "subsampling": 0}))
    if lossy:
        attempts += [(lossy, {"quality": 85}), (lossy, {"quality": 70})]
    if not attempts:
        raise AgentError("unsupported_type", "The model takes none of JPEG, PNG and WebP. Use another model.")
    side = max(picture.size)
    while side:
        smaller = shrunk(picture, side, Image.Resampling.LANCZOS)
        for content_type, options in attempts:
            copy = encoded(smaller, content_type, **options)
            if len(copy.data) <= max_bytes:
                return Drawn(copy.data, content_type, *smaller.size)
        attempts, side = attempts[-1:], side * 3 // 4
    raise AgentError("too_large", f"No image fits in {max_bytes:,} bytes. Raise the model's limit.")
