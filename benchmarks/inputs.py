"""What both sides are given. All of it is drawn here, the same on every run."""

import random

from PIL import Image, ImageChops

from tests.support import drawn

_WORDS = ["the", "total", "on", "this", "receipt", "includes", "tax", "and", "a", "delivery", "charge"]


def words(count: int, seed: int) -> str:
    return " ".join(random.Random(seed).choices(_WORDS, k=count))


def conversation(length: int) -> list[dict[str, str]]:
    """Questions of 20 words and answers of 80, in turn."""
    turns = (("user", 20), ("assistant", 80))
    return [{"role": turns[n % 2][0], "content": words(turns[n % 2][1], n)} for n in range(length)]


def report_pdf() -> bytes:
    """About 200 KB: 20 full pages of text, wide enough that no word is off the page and so hidden."""
    pages = ["\n".join(words(20, 46 * page + line) for line in range(46)) for page in range(20)]
    return drawn.pdf(pages, size=(1400, 792))


def photo(size: tuple[int, int], *, orientation: int = 1, seed: int = 0) -> bytes:
    """`drawn.marked` under detail at several scales, so that it compresses about as a photo does."""
    picture, noise = drawn.marked(size), random.Random(seed)
    for scale, strength in ((64, 0.3), (8, 0.12), (2, 0.06)):
        coarse = (size[0] // scale, size[1] // scale)
        detail = Image.frombytes("RGB", coarse, noise.randbytes(coarse[0] * coarse[1] * 3))
        picture = ImageChops.blend(picture, detail.resize(size, Image.Resampling.BICUBIC), strength)
    return drawn.saved(picture, "JPEG", quality=92, exif=drawn.exif(orientation))
