import pytest
from PIL import Image, ImageCms, ImageDraw

from tests.documents.helpers import ALLOWED, examined, near, opened, seen
from tests.support.drawn import RED, saved

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# A profile whose red and blue primaries have changed places, so that ignoring it is plain to see.
SWAPPED = (
    SRGB.replace(b"rXYZ", b"????")
    .replace(b"bXYZ", b"rXYZ")
    .replace(b"????", b"bXYZ")
    .replace("sRGB".encode("utf-16-be"), "Swap".encode("utf-16-be"))
)


def filled(mode, colour):
    return Image.new(mode, (32, 32), colour)


def test_cmyk_becomes_rgb():
    image = seen(saved(filled("RGB", RED).convert("CMYK"), "JPEG"))
    assert (image.mode, image.getpixel((9, 9))) == ("RGB", near(RED))


def test_sixteen_bit_grey_stays_grey():
    assert seen(saved(filled("I;16", 0x6000), "PNG")).getpixel((9, 9)) == 0x60


def test_sixteen_bit_grey_keeps_its_transparency():
    image = filled("I;16", 0x6000)
    image.putpixel((0, 0), 300)
    shown = seen(saved(image, "PNG", transparency=300))
    assert (shown.getpixel((0, 0)), shown.getpixel((9, 9))) == ((255,) * 3, (0x60,) * 3)


def test_floating_point_grey_is_spread_over_its_range():
    image = filled("F", 0.25)
    image.putpixel((0, 0), 0.0)
    image.putpixel((1, 0), 1.0)
    assert seen(saved(image, "TIFF"), allowed={*ALLOWED, "image/tiff"}).getpixel((9, 9)) == near(64, 1)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF"])
def test_a_colour_profile_is_applied(kind):
    data = saved(filled("RGB", RED), kind, icc_profile=SWAPPED)
    for image in (seen(data), opened(examined(data).thumbnail.data)):
        assert (image.getpixel((9, 9)), image.info.get("icc_profile")) == (near(RED[::-1]), None)


def test_a_colour_profile_leaves_transparency_alone():
    image = filled("RGBA", (*RED, 255))
    image.putpixel((0, 0), (0, 0, 0, 0))
    shown = seen(saved(image, "PNG", icc_profile=SWAPPED))
    assert (shown.getpixel((0, 0)), shown.getpixel((9, 9))) == ((255,) * 3, near(RED[::-1]))


@pytest.mark.parametrize("profile", [SRGB, b"broken"], ids=["sRGB", "broken"])
def test_a_profile_that_changes_nothing_needs_no_copy(profile):
    assert examined(saved(filled("RGB", RED), "JPEG", icc_profile=profile)).model_copy is None


def test_an_unused_alpha_channel_needs_no_copy():
    assert examined(saved(filled("RGBA", (*RED, 255)), "PNG")).model_copy is None


@pytest.mark.parametrize(("mode", "kind"), [("RGBA", "PNG"), ("LA", "PNG"), ("P", "PNG"), ("RGBA", "GIF")])
@pytest.mark.parametrize("inks", [[0], [255], [0, 255]])
def test_ink_on_a_transparent_background_stays_legible(inks, mode, kind):
    image = Image.new("RGBA", (64, 32), (0, 0, 0, 0))
    for index, ink in enumerate(inks):
        ImageDraw.Draw(image).rectangle((8 + 24 * index, 8, 20 + 24 * index, 24), (ink, ink, ink, 255))
    data = saved(image.convert(mode), kind)
    for shown in (seen(data), opened(examined(data).thumbnail.data)):
        assert not shown.has_transparency_data
        levels = shown.convert("L")
        for index, ink in enumerate(inks):
            assert levels.getpixel((14 + 24 * index, 16)) == near(ink)
            assert abs(levels.getpixel((60, 2)) - ink) > 100


def test_a_white_shape_with_a_dark_outline_is_put_on_white():
    image = Image.new("RGBA", (64, 64), (0, 0, 0, 0))
    ImageDraw.Draw(image).rectangle((8, 8, 56, 56), "white", outline="black", width=2)
    assert seen(saved(image, "PNG")).getpixel((0, 0)) == (255, 255, 255)
