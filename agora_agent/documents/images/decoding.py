"""Opening an image, checking its size, and decoding it once."""

import io
from collections.abc import Collection
from importlib import import_module

from PIL import ExifTags, Image, ImageFile, ImageSequence, features

from agora_agent.documents.formats import BMP, GIF, HEIF_TYPES, JPEG, PNG, TIFF, WEBP
from agora_agent.documents.images.colour import foreign_profile, in_eight_bits, in_srgb
from agora_agent.documents.images.encoding import fitted, shrunk, slightly_shrunk
from agora_agent.documents.images.metadata import stripped
from agora_agent.documents.refusals import kind_of, needs_decoder, too_many_pages
from agora_agent.documents.values import Copy
from agora_agent.errors import AgentError

_MAX_JPEG_MEGAPIXELS = 120
_MAX_OTHER_MEGAPIXELS = 50
_MAX_SIDE = 65_535
_MAX_PAGES = 1000
_PREVIEW_FLAG = 1
# JPEG decodes at a half, a quarter or an eighth of its size. Landing this near the limit spares a resize.
_NEAR_ENOUGH = 0.9
# Half of a phone photo is often just over the limit, such as 2,016 px.
_SLIGHTLY_OVER = 1.05
# Each type has its one decoder. `Image.open` would try others, some of which run programs.
_DECODERS = {
    JPEG: ("PIL.JpegImagePlugin", "JpegImageFile"),
    PNG: ("PIL.PngImagePlugin", "PngImageFile"),
    GIF: ("PIL.GifImagePlugin", "GifImageFile"),
    WEBP: ("PIL.WebPImagePlugin", "WebPImageFile"),
    "image/avif": ("PIL.AvifImagePlugin", "AvifImageFile"),
    BMP: ("PIL.BmpImagePlugin", "BmpImageFile"),
    TIFF: ("PIL.TiffImagePlugin", "TiffImageFile"),
    **dict.fromkeys(HEIF_TYPES, ("pillow_heif", "HeifImageFile")),
}
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_QUARTER_TURNS = {_TO_UPRIGHT[orientation] for orientation in range(5, 9)}
# The limits here replace Pillow's. Only workers import this module, so a host's setting is untouched.
Image.MAX_IMAGE_PIXELS = None


def missing_decoder(content_type: str) -> str:
    """What to install to decode a raster type, or `""` when nothing is missing."""
    if content_type in HEIF_TYPES:
        try:
            import_module("pillow_heif")
        except ImportError:
            return "the heif extra of django-agora-agent"
    if content_type in (WEBP, "image/avif") and not features.check_module(content_type.partition("/")[2]):
        return "a build of Pillow that reads them"
    return ""


class Opened:
    """An image whose header has been checked. Its pixels are decoded once, at the first size asked for."""

    def __init__(self, data: bytes, content_type: str) -> None:
        if missing := missing_decoder(content_type):
            raise needs_decoder(content_type, missing)
        self._content_type = content_type
        self._stripped = stripped(data, content_type)
        self.lossless = self._stripped.lossless
        module, name = _DECODERS[content_type]
        decoder: type[ImageFile.ImageFile] = getattr(import_module(module), name)
        self._image = decoder(io.BytesIO(self._stripped.data))
        self._frames = _page_frames(self._image) if content_type == TIFF else []
        self.pages = len(self._frames) or 1
        is_sequence = content_type == "image/avif" and getattr(self._image, "is_animated", False)
        self.is_animated = self._stripped.is_animated or is_sequence
        self.turn_to(1)

    def turn_to(self, page: int) -> None:
        if self._frames:
            self._image.seek(self._frames[page - 1])
        self._size = self._image.size
        _refuse_past_limits(*self._size, self._content_type)
        self._turn = _TO_UPRIGHT.get(_orientation(self._stripped.exif or self._image.info.get("exif")))
        self._profile = foreign_profile(self._image)
        self._pixels: Image.Image | None = None
        self._whole: Image.Image | None = None

    @property
    def size(self) -> tuple[int, int]:
        """Upright."""
        return self._size[::-1] if self._turn in _QUARTER_TURNS else self._size

    def as_it_is(self, accepts: Collection[str], max_side: int, max_bytes: int) -> Copy | None:
        """The file without its metadata, if a model can take that with no re-encoding."""
        suits = (
            self._stripped.bare
            and self._content_type in accepts
            and max(self.size) <= max_side
            and len(self._stripped.data) <= max_bytes
            and self._turn is None
            and self._profile is None
            and self._image.mode != "CMYK"
            and not (self._image.has_transparency_data and self._decoded(max_side).mode == "RGBA")
        )
        return Copy(self._stripped.data, self._content_type) if suits else None

    def whole(self) -> Image.Image:
        if self._whole is None:
            self._whole = self.upright(_MAX_SIDE)
        return self._whole

    def check_decodes(self) -> None:
        self._decoded(1)

    def upright(self, max_side: int) -> Image.Image:
        """The page, or an animation's first frame, in sRGB. Shrinking first leaves fewer pixels to move."""
        pixels = self._decoded(max_side)
        if self.lossless:
            pixels = shrunk(pixels, max_side, Image.Resampling.LANCZOS)
        elif max_side < max(pixels.size) <= max_side * _SLIGHTLY_OVER:
            pixels = slightly_shrunk(pixels, max_side)
        else:
            pixels = shrunk(pixels, max_side, Image.Resampling.BICUBIC)
        picture = in_srgb(pixels, self._profile)
        return picture if self._turn is None else picture.transpose(self._turn)

    def _decoded(self, max_side: int) -> Image.Image:
        if self._pixels is None:
            if self._content_type == JPEG and max(self._size) > max_side:
                self._image.draft(None, fitted(self._size, max_side * _NEAR_ENOUGH))
            self._image.load()
            self._pixels = in_eight_bits(self._image)
            if self._content_type == TIFF:
                self._pixels = _with_square_pixels(self._pixels, self._image.info.get("dpi", (1, 1)))
        return self._pixels


def _refuse_past_limits(width: int, height: int, content_type: str) -> None:
    megapixels = _MAX_JPEG_MEGAPIXELS if content_type == JPEG else _MAX_OTHER_MEGAPIXELS
    if width * height > megapixels * 1_000_000:
        limit = f"{megapixels} megapixels"
    elif max(width, height) > _MAX_SIDE:
        limit = f"{_MAX_SIDE:,} pixels a side"
    else:
        return
    raise AgentError(
        "too_large",
        f"The {kind_of(content_type)} is {width:,} × {height:,} pixels, over the limit of {limit}. "
        "Scale it down and attach it again.",
    )


def _orientation(exif: bytes | None) -> int:
    tags = Image.Exif()
    try:
        tags.load(exif or b"")
        return int(tags.get(ExifTags.Base.Orientation, 1))
    except Exception:  # Cameras write broken tags, and viewers show the picture all the same.
        return 1


def _page_frames(tiff: Image.Image) -> list[int]:
    """Scanners put small previews among the pages."""
    frames = []
    for index, frame in enumerate(ImageSequence.Iterator(tiff)):
        if index == _MAX_PAGES:
            raise too_many_pages(TIFF, _MAX_PAGES)
        if not frame.getexif().get(ExifTags.Base.NewSubfileType, 0) & _PREVIEW_FLAG:
            frames.append(index)
    return frames or [0]


def _with_square_pixels(picture: Image.Image, dpi: tuple[float, float]) -> Image.Image:
    """A standard fax has half as many rows to the inch as columns."""
    across, down = map(float, dpi)
    if not (down and 1.5 < across / down < 2.5):
        return picture
    return picture.resize((picture.width, round(picture.height * across / down)), Image.Resampling.NEAREST)
