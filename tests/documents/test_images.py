import random
import struct
import zlib
from functools import partial
from itertools import pairwise

import pytest
from PIL import Image, ImageFile

from agora_agent.documents import check_file, in_worker, jobs, prepare_image
from agora_agent.errors import AgentError
from tests.documents import errands
from tests.documents.helpers import (
    ALLOWED,
    CONVERTIBLE,
    cropped,
    examined,
    extracted,
    for_model,
    near,
    opened,
    pages_of,
    refusal,
    saved_to_disk,
    seen,
)
from tests.support import drawn
from tests.support.drawn import BLUE, RED, marked, saved

SECRET = b"48.8583N 2.2944E"
STILLS = {"jpeg": drawn.jpeg(), "png": drawn.png(), "gif": drawn.gif(), "webp": drawn.webp()}


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def after_pixels(png, extra):
    return png[:-12] + extra + png[-12:]


def with_segment(marker, body):
    return (
        STILLS["jpeg"][:2] + bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body + STILLS["jpeg"][2:]
    )


def assert_marked(image, size):
    width, height = size
    corners = [(2, 2), (width - 3, 2), (2, height - 3)]
    assert image.size == size
    assert [image.convert("RGB").getpixel(at) for at in corners] == [near(RED), near(BLUE), near(BLUE)]


@pytest.mark.parametrize("kind", STILLS)
def test_a_plain_image_needs_no_copy(kind):
    result = examined(STILLS[kind])
    assert (result.content_type, result.model_copy, result.converted) == (f"image/{kind}", None, None)
    assert opened(result.thumbnail.data).getpixel((2, 2)) == near(RED)
    assert prepare_image(STILLS[kind]) is None


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_arrives_upright_with_no_exif(orientation):
    data = drawn.jpeg((800, 600), orientation, gps=True)
    assert_marked(seen(data), (800, 600))
    assert_marked(opened(examined(data).thumbnail.data), (400, 300))
    assert b"Exif" not in for_model(data) + examined(data).thumbnail.data


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "AVIF", "TIFF"])
def test_other_formats_are_turned_once(kind):
    data = saved(marked().transpose(Image.Transpose.ROTATE_90), kind, exif=drawn.exif(6, gps=True))
    image = seen(data, allowed={*ALLOWED, "image/tiff"})
    assert_marked(image, (64, 48))
    assert not image.getexif()


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("jpeg", with_segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0" + SECRET)),
        ("jpeg", with_segment(0xE1, b"Exif\0\0II*\0\x08\0\0\0\xff\xff" + SECRET)),
        ("jpeg", with_segment(0xED, b"Photoshop 3.0\0" + SECRET)),
        ("jpeg", with_segment(0xFE, SECRET)),
        ("jpeg", STILLS["jpeg"] + b"\0\0\0\x18ftypmp42" + SECRET + b"\xff\xd9"),
        ("png", after_pixels(STILLS["png"], chunk(b"tEXt", b"Place\0" + SECRET))),
        ("png", after_pixels(STILLS["png"], chunk(b"eXIf", drawn.exif(gps=True)[6:]))),
        ("png", after_pixels(STILLS["png"], chunk(b"zTXt", b"Big\0\0" + zlib.compress(bytes(9_000_000))))),
        ("png", STILLS["png"] + SECRET),
        ("gif", STILLS["gif"][:-1] + b"\x21\xfe\x10" + SECRET + b"\0;"),
        ("webp", STILLS["webp"] + SECRET),
    ],
    ids=range(11),
)
def test_metadata_is_cut_out_without_re_encoding(kind, data):
    assert for_model(data) == STILLS[kind]
    assert prepare_image(data).data == STILLS[kind]


def test_webp_loses_its_metadata_and_keeps_its_pixels():
    data = saved(marked(), "WEBP", exif=drawn.exif(gps=True), xmp=SECRET)
    image = seen(data)
    assert (image.tobytes(), {"exif", "xmp"} & set(image.info)) == (opened(data).tobytes(), set())


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "MPO"])
def test_only_the_first_frame_is_sent(kind):
    data = saved(marked(), kind, save_all=True, append_images=[Image.new("RGB", (64, 48), "green")])
    assert examined(data).content_type == f"image/{'jpeg' if kind == 'MPO' else kind.lower()}"
    assert getattr(seen(data), "n_frames", 1) == 1
    assert_marked(seen(data), (64, 48))


@pytest.mark.parametrize(
    ("size", "expected"),
    [((3024, 4032), (1500, 2000)), ((2976, 3968), (1488, 1984)), ((1800, 2400), (1500, 2000))],
)
def test_a_large_photo_is_shrunk(size, expected):
    assert_marked(seen(drawn.jpeg(size, orientation=6)), expected)


def test_a_phone_photo_keeps_every_fine_line():
    photo = Image.new("L", (4032, 400), 255)
    for left in range(4, 4030, 10):
        photo.paste(0, (left, 0, left + 2, 400))
    image = seen(saved(photo, "JPEG", quality=95))
    row = [image.getpixel((x, 99)) for x in range(image.width)]
    assert sum(level < 160 for level in row) == 403
    assert sum(level < 48 for level in row) > 390


def test_a_sliver_keeps_one_pixel():
    assert seen(drawn.png((9000, 1))).size == (2000, 1)


def test_a_large_screenshot_stays_lossless():
    image = seen(saved(marked((2880, 1800)), "PNG"))
    assert (image.format, image.size) == ("PNG", (2000, 1250))
    assert (image.getpixel((995, 5)), image.getpixel((1004, 5))) == (RED, BLUE)


def test_heavy_images_are_brought_under_the_byte_limit_at_full_size():
    photo = drawn.noisy_photo(3_600_000)
    for data in (photo, saved(opened(photo), "PNG", compress_level=0)):
        sent = for_model(data)
        assert (len(sent) <= 3_500_000, opened(sent).size) == (True, opened(photo).size)


def claiming(kind, width, height):
    """A small file whose header has another size."""
    data = STILLS[kind]
    if kind == "jpeg":
        at = data.index(b"\xff\xc0") + 5
        return data[:at] + struct.pack(">HH", height, width) + data[at + 4 :]
    if kind == "png":
        return data[:8] + chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)) + data[33:]
    if kind == "gif":
        return data[:6] + struct.pack("<HH", width, height) + data[10:]
    return data[:26] + struct.pack("<HH", width, height) + data[30:]


@pytest.mark.parametrize(("kind", "width"), [("jpeg", 12000), ("png", 5000), ("gif", 5000), ("webp", 5000)])
def test_too_many_pixels_are_refused_from_the_header(kind, width):
    error = refusal(claiming(kind, width, 10001))
    assert (error.status, "megapixels" in error.message) == (413, True)


def test_too_long_a_side_is_refused():
    assert "65,535 pixels a side" in refusal(claiming("png", 1, 65_536)).message


def test_120_megapixels_pass_with_no_warning_and_pillows_limit_untouched():
    limit = Image.MAX_IMAGE_PIXELS
    assert seen(saved(Image.new("L", (12000, 10000), 90), "JPEG")).size == (2000, 1667)
    assert limit == Image.MAX_IMAGE_PIXELS < 120_000_000


@pytest.mark.parametrize("host_allows_truncation", [False, True])
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP", "AVIF"])
def test_a_truncated_image_is_damaged(kind, host_allows_truncation, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", host_allows_truncation)
    data = saved(opened(drawn.noisy_photo(20_000)), kind)
    error = refusal(data[: len(data) * 9 // 10])
    assert (error.code, "damaged" in error.message) == ("unreadable_file", True)


def test_a_png_with_a_wrong_checksum_is_damaged():
    assert refusal(STILLS["png"][:-16] + bytes(4) + STILLS["png"][-12:]).code == "unreadable_file"


def test_a_jpeg_of_endless_scans_meets_the_limit_on_time(monkeypatch):
    monkeypatch.setattr(jobs, "_CHECK_SECONDS", 0.2)
    data = saved(Image.new("L", (4000, 4000)), "JPEG", progressive=True)
    last_scan = data[data.rindex(b"\xff\xda") : -2]
    assert "too long" in refusal(data[:-2] + last_scan * 5000 + data[-2:]).message


@pytest.mark.parametrize(
    "data", [drawn.heic((2400, 600), gps=True), saved(marked((2400, 600)), "AVIF", speed=10)], ids=range(2)
)
def test_phone_formats_become_a_full_size_jpeg(data):
    result = examined(data)
    assert result.content_type == result.converted.content_type == "image/jpeg"
    assert result.original_type == ("image/avif" if b"avif" in data[:32] else "image/heic")
    assert_marked(opened(result.converted.data), (2400, 600))
    assert b"Exif" not in result.converted.data
    assert_marked(seen(data), (2000, 500))
    assert "HEIF" not in Image.OPEN


def test_a_turned_heic_is_turned_once(tmp_path):
    from pillow_heif import from_bytes

    stored = marked((128, 96)).transpose(Image.Transpose.ROTATE_90)
    from_bytes("RGB", stored.size, stored.tobytes()).save(tmp_path / "a.heic", exif=drawn.exif(6))
    assert_marked(seen((tmp_path / "a.heic").read_bytes()), (128, 96))


def test_conversion_gives_an_allowed_type():
    clear = saved(Image.new("RGBA", (64, 48), (0, 0, 0, 0)), "AVIF")
    assert opened(examined(clear).converted.data).getpixel((0, 0))[3] == 0
    assert seen(clear).getpixel((0, 0)) == (255, 255, 255)
    assert examined(clear, allowed={"image/jpeg"}).content_type == "image/jpeg"
    assert examined(drawn.heic(), allowed={"image/png"}).content_type == "image/png"
    assert refusal(drawn.heic(), allowed={"image/gif"}).code == "unsupported_type"
    assert refusal(drawn.heic(), convertible=()).code == "unsupported_type"


@pytest.mark.parametrize(
    ("data", "kind"), [(drawn.heic(), "image/heic"), (saved(marked(), "BMP"), "image/bmp")], ids=range(2)
)
def test_a_listed_type_is_kept_and_the_model_gets_a_copy(data, kind):
    result = examined(data, allowed={kind}, convertible=())
    assert (result.content_type, result.converted) == (kind, None)
    assert_marked(opened(result.model_copy.data), (64, 48))


def test_without_the_heif_extra_the_refusal_says_what_to_install():
    with saved_to_disk(drawn.heic()) as path:
        check = partial(check_file, path, path.parent, name="", declared_type="", convertible=CONVERTIBLE)
        with pytest.raises(AgentError, match=r"^Save the picture as a JPEG.*heif extra") as raised:
            in_worker(errands.without_module, "pillow_heif", partial(check, allowed=ALLOWED))
        assert (raised.value.status, "pip" in raised.value.message) == (415, False)
        kept = in_worker(errands.without_module, "pillow_heif", partial(check, allowed={"image/heic"}))
    assert kept.model_copy is None


@pytest.mark.parametrize(
    ("kind", "accepts", "expected"),
    [
        ("gif", ["image/jpeg", "image/png"], "PNG"),
        ("webp", ["image/jpeg", "image/png"], "JPEG"),
        ("png", ["image/jpeg"], "JPEG"),
        ("jpeg", ["image/png"], "PNG"),
        ("png", ["image/webp"], "WEBP"),
    ],
)
def test_a_model_gets_a_format_that_it_takes(kind, accepts, expected):
    image = opened(prepare_image(STILLS[kind], accepts=accepts).data)
    assert (image.format, image.getpixel((2, 2))) == (expected, near(RED))


def test_tighter_limits_are_met_the_same_way_each_time():
    data = drawn.noisy_photo(300_000)
    copy = prepare_image(data, max_side=300, max_bytes=20_000)
    assert (len(copy.data) <= 20_000, 100 < max(opened(copy.data).size) <= 300) == (True, True)
    assert prepare_image(data, max_side=300, max_bytes=20_000) == copy


@pytest.mark.parametrize(
    ("data", "options", "code"),
    [
        (b"", {}, "unreadable_file"),
        (random.Random(1).randbytes(99), {}, "unreadable_file"),
        (STILLS["png"][:33] + chunk(b"IDAT", b"not deflate") + STILLS["png"][-12:], {}, "unreadable_file"),
        (claiming("png", 9000, 9000), {}, "too_large"),
        (STILLS["png"], {"max_bytes": 10}, "too_large"),
        (STILLS["png"], {"accepts": []}, "unsupported_type"),
    ],
    ids=range(6),
)
def test_what_cannot_be_prepared_is_a_refusal(data, options, code):
    with pytest.raises(AgentError) as raised:
        prepare_image(data, **options)
    assert raised.value.code == code


@pytest.mark.parametrize("size", [(1920, 5000), (600, 4000), (2400, 4500)])
def test_a_tall_screenshot_goes_as_slices_that_hold_every_row_in_order(size):
    width, height = size
    data = saved(Image.linear_gradient("L").resize(size, Image.Resampling.NEAREST), "PNG")
    count = examined(data).facts.pages
    assert extracted(data, "image/png").looks == ["scan"] * count
    slices = pages_of(data, range(1, count + 1), "image/png")
    assert {(piece.width, piece.height <= 1500) for piece in slices} == {(min(width, 2000), True)}
    spans = [piece.getextrema() for piece in slices]
    assert (spans[0][0], spans[-1][1]) == (0, 255)
    assert all(above[0] < below[0] < above[1] for above, below in pairwise(spans))
    assert sum(piece.height for piece in slices) > height * min(1, 2000 / width)


@pytest.mark.parametrize("size", [(1170, 2532), (1440, 3200), (300, 1900)])
def test_a_phones_screenshot_is_not_sliced(size):
    assert examined(saved(Image.new("L", size), "PNG")).facts.pages is None


def test_every_page_of_a_tiff_can_be_drawn():
    data = saved(
        marked(), "TIFF", save_all=True, append_images=[Image.new("L", (30, 90), 77), marked((8, 6))]
    )
    assert examined(data, readable=["image/tiff"]).facts.pages == 3
    assert examined(data, convertible=["image/tiff"]).facts.pages == 3
    first, second, third = pages_of(data, [1, 2, 3], "image/tiff")
    assert_marked(first, (64, 48))
    assert (second.size, second.getextrema(), third.size) == ((30, 90), (77, 77), (8, 6))
    with pytest.raises(AgentError, match="The last one is 3"):
        pages_of(data, [4], "image/tiff")


def test_a_standard_fax_is_not_squashed():
    data = saved(Image.new("1", (204, 98), 1), "TIFF", dpi=(204, 98), compression="group4")
    assert seen(data, readable=["image/tiff"]).size == (204, 204)


def test_a_region_comes_upright_and_at_full_resolution():
    data = drawn.jpeg((3000, 2400), orientation=6)
    assert_marked(cropped(data, (0.25, 0.25, 0.75, 0.75), "image/jpeg"), (1500, 1200))


@pytest.mark.parametrize("region", [(0.5, 0, 0.5, 1), (0, 0, 200, 200), (0, 0, float("nan"), 1)])
def test_a_region_that_is_not_there_is_explained(region):
    with pytest.raises(AgentError, match="fractions from 0 to 1"):
        cropped(STILLS["png"], region, "image/png")
