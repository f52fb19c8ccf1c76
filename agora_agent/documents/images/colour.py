"""Any colour mode to opaque 8-bit sRGB that looks the same.

A model's decoder may ignore colour profiles and drop the alpha channel, so neither is left to it.
"""

import io

from PIL import Image, ImageChops, ImageCms, ImageFilter

_WHITE, _GREY, _DARK = 255, 128, 32
# The share of an outline that has to be light, or dark, for the backdrop to allow for it.
_TELLING_SHARE = 0.1


def in_eight_bits(image: Image.Image) -> Image.Image:
    """The image in mode L, RGB, CMYK or, only if something is see-through, RGBA."""
    if image.mode.startswith("I;16"):
        image = _from_sixteen_bits(image)
    elif image.mode in ("I", "F"):  # These have no fixed range.
        image = image.convert("F")
        low, high = image.im.getextrema()
        scale = 255 / (high - low) if high > low else 0
        image = image.point(lambda value: value * scale - low * scale).convert("L")
    if image.has_transparency_data:
        image = image if image.mode == "RGBA" else image.convert("RGBA")
        return image.convert("RGB") if image.getchannel("A").getextrema()[0] == 255 else image
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def _from_sixteen_bits(image: Image.Image) -> Image.Image:
    """`convert` would clip, which turns nearly every grey white."""
    wide = image.convert("I")
    grey = wide.point([value >> 8 for value in range(65536)], "L")
    see_through = grey.info.pop("transparency", None)
    if see_through is not None:
        grey.putalpha(wide.point([0 if value == see_through else 255 for value in range(65536)], "L"))
    return grey


def foreign_profile(image: Image.Image) -> ImageCms.ImageCmsProfile | None:
    """The image's colour profile, unless it is sRGB, unreadable or meant for another mode."""
    embedded = image.info.get("icc_profile")
    if not embedded or image.mode in ("1", "L", "LA", "I", "I;16", "F"):
        return None
    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(embedded))
        space, description = profile.profile.xcolor_space, profile.profile.profile_description or ""
    except (OSError, TypeError, ValueError):
        return None
    fits = space.strip() == ("CMYK" if image.mode == "CMYK" else "RGB")
    return profile if fits and not description.startswith("sRGB") else None


def in_srgb(image: Image.Image, profile: ImageCms.ImageCmsProfile | None) -> Image.Image:
    """Takes what `in_eight_bits` gives, and gives L, RGB or RGBA."""
    mode = "RGB" if image.mode == "CMYK" else image.mode
    if profile is not None:
        try:
            transform = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), image.mode, mode)
            return transform.apply(image)
        except ImageCms.PyCMSError:
            pass  # Viewers also show an image whose profile is broken.
    return image if image.mode == mode else image.convert(mode)


def flattened(image: Image.Image) -> Image.Image:
    """The image on a backdrop that it stands out from."""
    if image.mode != "RGBA":
        return image
    backdrop = Image.new("RGB", image.size, (_backdrop_level(image),) * 3)
    backdrop.paste(image, mask=image)
    return backdrop


def _backdrop_level(image: Image.Image) -> int:
    """White, unless that would hide light shapes. Only their outlines meet the backdrop, so those decide."""
    alpha = image.getchannel("A")
    visible = alpha.point(lambda value: 255 if value >= 32 else 0)
    near_a_gap = alpha.filter(ImageFilter.BoxBlur(1)).point(lambda value: 255 if value < 240 else 0)
    levels = image.convert("L").histogram(ImageChops.darker(visible, near_a_gap))
    telling = sum(levels) * _TELLING_SHARE
    if sum(levels[208:]) <= telling:
        return _WHITE
    return _GREY if sum(levels[:80]) > telling else _DARK
