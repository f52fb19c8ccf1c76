"""Images: the copies that a model gets, the pages of a TIFF, and the slices of a tall screenshot."""

import math
from collections.abc import Collection, Sequence

from PIL import Image

from agora_agent.documents.blocks import Parsed, Part, Source
from agora_agent.documents.contents import SectionKind
from agora_agent.documents.formats import JPEG, PNG
from agora_agent.documents.images.colour import flattened
from agora_agent.documents.images.decoding import Opened
from agora_agent.documents.images.encoding import (
    MODEL_TYPES,
    THUMBNAIL_SIDE,
    encoded,
    encoded_to_fit,
    shrunk,
    thumbnail,
)
from agora_agent.documents.refusals import no_such_page
from agora_agent.documents.values import (
    MODEL_MAX_BYTES,
    MODEL_MAX_SIDE,
    Checked,
    Copy,
    Drawn,
    Facts,
    Made,
    Region,
    Scan,
)

# Providers scale down what is much taller. The overlap shows whole any line of text that a cut goes through.
_SLICE_HEIGHT, _SLICE_OVERLAP = 1500, 80
# Taller than any phone's screen or photo.
_TALL = 2.4
# A desktop's screenshot has small text, which does not survive being scaled further than this.
_LEGIBLE_SCALE = 0.6
_NARROWEST_SLICED = 100


def kept(source: Source) -> Checked:
    """For an upload that is stored as it is."""
    data = source.path.read_bytes()
    image = Opened(data, source.content_type)
    if bare := image.as_it_is(MODEL_TYPES, MODEL_MAX_SIDE, MODEL_MAX_BYTES):
        size, picture = image.size, image.upright(THUMBNAIL_SIDE)
        model_copy = None if bare.data == data else bare
    else:
        picture = flattened(image.upright(MODEL_MAX_SIDE))
        drawn = encoded_to_fit(picture, image.lossless)
        model_copy, size = Copy(drawn.data, drawn.content_type), (drawn.width, drawn.height)
    facts, small = _facts(image, size), thumbnail(picture)
    return Checked(source.content_type, facts, None, model_copy, small, is_animated=image.is_animated)


def converted(source: Source, allowed: Collection[str]) -> Checked:
    """For an upload that a full-size JPEG or PNG replaces. At least one of the two is in `allowed`."""
    image = _opened(source)
    full = image.whole()
    if JPEG not in allowed or (PNG in allowed and (full.mode == "RGBA" or image.lossless)):
        copy = encoded(full, PNG)
    else:
        full = flattened(full)
        copy = encoded(full, JPEG, quality=90)
    picture = flattened(shrunk(full, MODEL_MAX_SIDE, Image.Resampling.LANCZOS))
    model_copy, size = None, full.size
    if picture is not full or len(copy.data) > MODEL_MAX_BYTES:
        drawn = encoded_to_fit(picture, copy.content_type == PNG)
        model_copy, size = Copy(drawn.data, drawn.content_type), (drawn.width, drawn.height)
    path = source.new_path()
    path.write_bytes(copy.data)
    made = Made.at(path, copy.content_type)
    facts, small = _facts(image, size), thumbnail(picture)
    return Checked(copy.content_type, facts, made, model_copy, small, source.content_type, image.is_animated)


def for_model(
    image: Opened,
    accepts: Collection[str] | None = None,
    max_side: int = MODEL_MAX_SIDE,
    max_bytes: int = MODEL_MAX_BYTES,
) -> Drawn:
    usable = [name for name in MODEL_TYPES if accepts is None or name in accepts]
    if bare := image.as_it_is(usable, max_side, max_bytes):
        image.check_decodes()
        return Drawn(bare.data, bare.content_type, *image.size)
    return encoded_to_fit(flattened(image.upright(max_side)), image.lossless, usable, max_bytes)


def read(source: Source) -> Parsed:
    image = _opened(source)
    kind: SectionKind = "slice" if len(_slices(image)) > 1 else "page"
    scans = [Scan(source.path, source.content_type, page) for page in range(1, count_views(image) + 1)]
    return Parsed([Part([], kind, scan.page, look="scan", scan=scan) for scan in scans])


def page_picture(source: Source, number: int, side: int) -> Image.Image:
    return flattened(shrunk(_view(_opened(source), number), side, Image.Resampling.LANCZOS)).convert("RGB")


def draw(source: Source, numbers: Sequence[int]) -> list[Drawn]:
    return views(_opened(source), numbers)


def crop(source: Source, region: Region, page: int | None) -> Drawn:
    image = _opened(source)
    picture = image.whole() if page is None else _view(image, page)
    left, top, right, bottom = (share * side for share, side in zip(region, picture.size * 2, strict=True))
    return _drawn(picture.crop((int(left), int(top), math.ceil(right), math.ceil(bottom))), image.lossless)


def count_views(image: Opened) -> int:
    """How many pictures it takes to show all of an image."""
    return max(image.pages, len(_slices(image)))


def views(image: Opened, numbers: Sequence[int]) -> list[Drawn]:
    return [_drawn(_view(image, number), image.lossless) for number in numbers]


def _view(image: Opened, number: int) -> Image.Image:
    if not 1 <= number <= count_views(image):
        raise no_such_page(number, count_views(image))
    if image.pages > 1:
        image.turn_to(number)
    picture, slices = image.whole(), _slices(image)
    if len(slices) == 1:
        return picture
    top, bottom = (round(row * picture.height / image.size[1]) for row in slices[number - 1])
    return picture.crop((0, top, picture.width, bottom))


def _slices(image: Opened) -> list[tuple[int, int]]:
    """The top and bottom of each. They are equally tall."""
    width, height = image.size
    is_illegible = image.lossless and height > 1.5 * width and height * _LEGIBLE_SCALE > MODEL_MAX_SIDE
    is_tall = height > MODEL_MAX_SIDE and height > _TALL * width
    if image.pages > 1 or width < _NARROWEST_SLICED or not (is_tall or is_illegible):
        return [(0, height)]
    scale = max(1, width / MODEL_MAX_SIDE)
    overlap = round(_SLICE_OVERLAP * scale)
    count = math.ceil((height - overlap) / (_SLICE_HEIGHT * scale - overlap))
    step = (height - overlap) / count
    return [(round(index * step), round((index + 1) * step) + overlap) for index in range(count)]


def _drawn(picture: Image.Image, lossless: bool) -> Drawn:
    return encoded_to_fit(flattened(shrunk(picture, MODEL_MAX_SIDE, Image.Resampling.LANCZOS)), lossless)


def _facts(image: Opened, size: tuple[int, int]) -> Facts:
    count = count_views(image)
    return Facts(*size, pages=count if count > 1 else None)


def _opened(source: Source) -> Opened:
    return Opened(source.path.read_bytes(), source.content_type)
