"""Files drawn by code. Each function returns the same bytes for the same arguments."""

import hashlib
import io
import math
import random

from PIL import ExifTags, Image, ImageDraw, ImageFont

RED = (200, 30, 30)
BLUE = (30, 30, 200)
# How a camera stores an upright picture under each EXIF orientation.
_AS_STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
# The padding string of the PDF standard security handler.
_PASSWORD_PADDING = bytes.fromhex("28BF4E5E4E758A4164004E56FFFA01082E2E00B6D0683E802F0CA9FE6453697A")


def saved(image, image_format, **options):
    target = io.BytesIO()
    image.save(target, image_format, **options)
    return target.getvalue()


def marked(size=(64, 48)):
    """A blue picture with a red top left quarter, which shows every turn and flip."""
    image = Image.new("RGB", size, BLUE)
    image.paste(RED, (0, 0, size[0] // 2, size[1] // 2))
    return image


def exif(orientation=1, gps=False):
    tags = Image.Exif()
    if orientation != 1:
        tags[ExifTags.Base.Orientation] = orientation
    if gps:
        tags[ExifTags.IFD.GPSInfo] = {1: "N", 2: (48.0, 51.0, 30.0), 3: "E", 4: (2.0, 17.0, 40.0)}
    return tags.tobytes() if tags else b""


def png(size=(64, 48), colour=RED):
    """One colour, given as a name, as RGB or as RGBA."""
    has_alpha = isinstance(colour, tuple) and len(colour) == 4
    return saved(Image.new("RGBA" if has_alpha else "RGB", size, colour), "PNG")


def jpeg(size=(64, 48), orientation=1, gps=False):
    """Shown upright it is `marked(size)`, so orientations 5 to 8 store it with the sides swapped."""
    image = marked(size)
    if orientation != 1:
        image = image.transpose(_AS_STORED[orientation])
    return saved(image, "JPEG", quality=90, exif=exif(orientation, gps))


def gif(frames=1):
    """The first frame is red, and the others are shades of blue."""
    later = [Image.new("RGB", (64, 48), (0, 0, 255 - index % 200)) for index in range(frames - 1)]
    return saved(Image.new("RGB", (64, 48), RED), "GIF", save_all=frames > 1, append_images=later)


def webp(size=(64, 48)):
    return saved(marked(size), "WEBP", quality=90)


def heic(size=(64, 48), gps=False):
    import pillow_heif

    target = io.BytesIO()
    pillow_heif.from_pillow(marked(size)).save(target, quality=80, exif=exif(gps=gps) or None)
    return target.getvalue()


def word_image(word):
    """A PNG of one large black word on a white square of 512 px."""
    return saved(_written(word, (512, 512)), "PNG")


def noisy_photo(min_bytes):
    """A JPEG of at least `min_bytes`, and not many more, with no metadata."""
    side = max(8, math.isqrt(min_bytes * 10 // 19))
    while True:
        noise = Image.frombytes("RGB", (side, side), random.Random(min_bytes).randbytes(side * side * 3))
        data = saved(noise, "JPEG", quality=92, subsampling=0)
        if len(data) >= min_bytes:
            return data
        side += side // 50 + 1


def pdf(pages, size=(612, 792)):
    """A PDF with one page for each string. The text is limited to Windows-1252."""
    return _pdf([_text_operators(text, size[1]) for text in pages], size)


def pdf_of(contents, size=(612, 792)):
    """A PDF with one page for each string of drawing operators."""
    return _pdf(contents, size)


def text_at(x, y, text, size=12):
    """The operators that write Windows-1252 text there."""
    return b"BT /F1 %g Tf %g %g Td <%s> Tj ET " % (size, x, y, text.encode("cp1252").hex().encode())


def scanned_pdf(pages=1, stamp=""):
    """Each page is a picture of the word SCAN. The only real text is `stamp`."""
    scan = saved(_written("SCAN", (612, 792)), "JPEG")
    content = b"q 612 0 0 792 0 0 cm /Scan Do Q " + _text_operators(stamp, 792)
    return _pdf([content] * pages, (612, 792), scan=scan)


def locked_pdf(password="secret"):
    """A blank page under 40-bit RC4. With `password=""` it has only an owner password, and opens freely."""
    user, owner = ((text.encode() + _PASSWORD_PADDING)[:32] for text in (password, "owner"))
    owner_entry = _rc4(hashlib.md5(owner).digest()[:5], user)
    file_id = b"0123456789abcdef"
    key = hashlib.md5(user + owner_entry + (-64).to_bytes(4, "little", signed=True) + file_id).digest()[:5]
    trailer = (
        f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -64 /O <{owner_entry.hex()}> "
        f"/U <{_rc4(key, _PASSWORD_PADDING).hex()}> >> /ID [<{file_id.hex()}> <{file_id.hex()}>]"
    )
    return _pdf([b""], (612, 792), trailer=trailer.encode())


def _written(word, size):
    image = Image.new("RGB", size, "white")
    width_at_100 = ImageFont.load_default(100).getlength(word)
    font = ImageFont.load_default(min(200, int(100 * 0.85 * size[0] / width_at_100)))
    ImageDraw.Draw(image).text((size[0] / 2, size[1] / 2), word, fill="black", font=font, anchor="mm")
    return image


def _text_operators(text, page_height):
    lines = b"".join(b"<%s> ' " % line.encode("cp1252").hex().encode() for line in text.splitlines())
    return b"BT /F1 12 Tf 14 TL 72 %d Td %sET" % (page_height - 72, lines)


def _stream(data, entries=b""):
    return b"<< %s /Length %d >>\nstream\n%s\nendstream" % (entries, len(data), data)


def _pdf(contents, size, scan=None, trailer=b""):
    kids = b" ".join(b"%d 0 R" % (5 + 2 * index) for index in range(len(contents)))
    picture = b"/Subtype /Image /Width %d /Height %d /ColorSpace /DeviceRGB /BitsPerComponent 8" % size
    resources = b"/Font << /F1 3 0 R >>" + (b" /XObject << /Scan 4 0 R >>" if scan else b"")
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [%s] /Count %d >>" % (kids, len(contents)),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        _stream(scan, picture + b" /Filter /DCTDecode") if scan else b"null",
    ]
    for content in contents:
        page = b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 %d %d] /Resources << %s >> /Contents %d 0 R >>"
        objects += [page % (*size, resources, len(objects) + 2), _stream(content)]
    body, table = bytearray(b"%PDF-1.4\n"), bytearray(b"0000000000 65535 f \n")
    for number, item in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, item)
    count = len(objects) + 1
    ending = b"xref\n0 %d\n%strailer\n<< /Size %d /Root 1 0 R %s >>\nstartxref\n%d\n%%%%EOF\n"
    return bytes(body) + ending % (count, table, count, trailer, len(body))


def _rc4(key, data):
    state, j = list(range(256)), 0
    for i in range(256):
        j = (j + state[i] + key[i % len(key)]) % 256
        state[i], state[j] = state[j], state[i]
    result, j = bytearray(), 0
    for i, byte in enumerate(data, 1):
        j = (j + state[i]) % 256
        state[i], state[j] = state[j], state[i]
        result.append(byte ^ state[(state[i] + state[j]) % 256])
    return bytes(result)
