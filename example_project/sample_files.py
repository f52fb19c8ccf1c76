"""The files that the home page offers, drawn here so that the project ships no one else's."""

from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps


@dataclass(frozen=True)
class Sample:
    label: str
    question: str
    content_type: str
    draw: Callable[[], bytes]

    @property
    def is_picture(self) -> bool:
        return self.content_type.startswith("image/")


def _signpost() -> bytes:
    sky = ImageOps.colorize(Image.linear_gradient("L").resize((1600, 1200)), "#62aeea", "#fdf1dc")
    pen = ImageDraw.Draw(sky)
    pen.ellipse((1230, 110, 1430, 310), fill="#ffe28a")
    pen.polygon([(-100, 950), (330, 520), (620, 800), (900, 600), (1400, 950)], fill="#8ea6c4")
    pen.ellipse((-500, 820, 1000, 1600), fill="#74b06f")
    pen.ellipse((500, 870, 2200, 1700), fill="#4f9659")
    pen.rectangle((775, 340, 825, 1100), fill="#6b4a2f")
    arrow = [(300, 390), (1200, 390), (1350, 530), (1200, 670), (300, 670)]
    pen.polygon(arrow, fill="white", outline="#6b4a2f", width=14)
    pen.text((780, 530), "HARBOUR", fill="#1b1f27", font=ImageFont.load_default(170), anchor="mm")
    return _png(sky)


def _chart() -> bytes:
    image = Image.new("RGB", (1600, 1200), "white")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(76)
    pen.text((800, 120), "Fruit sold this week", fill="#1b1f27", font=ImageFont.load_default(96), anchor="mm")
    bars = [
        ("Apples", 42, "#d9534f"),
        ("Pears", 27, "#74b06f"),
        ("Plums", 68, "#7a5bb5"),
        ("Figs", 15, "#e8a33d"),
    ]
    for index, (fruit, sold, colour) in enumerate(bars):
        middle, top = 290 + index * 340, 1020 - sold * 10
        pen.rectangle((middle - 110, top, middle + 110, 1020), fill=colour)
        pen.text((middle, top - 50), str(sold), fill="#1b1f27", font=font, anchor="mm")
        pen.text((middle, 1090), fruit, fill="#1b1f27", font=font, anchor="mm")
    pen.line((120, 1020, 1480, 1020), fill="#1b1f27", width=6)
    return _png(image)


def _invoice() -> bytes:
    """Written out here, since Pillow's PDFs are pictures with no text."""
    lines = [
        (24, "Invoice 1042"),
        (12, "Harbour Bicycle Repairs"),
        (12, "Two tyres: 64 euros"),
        (12, "Brake cables: 18 euros"),
        (12, "Labour: 45 euros"),
        (16, "Total due: 127 euros"),
    ]
    text = "".join(f"/F {size} Tf ({line}) Tj 0 -32 Td " for size, line in lines)
    page = f"BT 72 760 Td {text}ET"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R"
        " /Resources << /Font << /F 5 0 R >> >> >>",
        f"<< /Length {len(page)} >>\nstream\n{page}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, source in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{source}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n{table}{trailer}".encode()


def _scan() -> bytes:
    page = Image.new("L", (1240, 1754), 244)
    note = "Delivery note\n\nHarbour Bicycle Repairs\nReceived: 36 inner tubes\nSigned by Maria Keller"
    ImageDraw.Draw(page).text((130, 160), note, fill=40, font=ImageFont.load_default(56), spacing=30)
    file = BytesIO()
    page.rotate(0.7, Image.Resampling.BICUBIC, fillcolor=244).save(file, "PDF", resolution=150)
    return file.getvalue()


def _voice_note() -> bytes:
    """Spoken by espeak-ng."""
    return Path(__file__).with_name("voice-note.m4a").read_bytes()


def _orders() -> bytes:
    return b"order,city,item\n1,Lisbon,kettle\n2,Oslo,lantern\n3,Nairobi,bicycle\n4,Lima,umbrella\n"


def _log() -> bytes:
    """Two megabytes, with one line that matters in the middle."""
    lines = [
        f"{n // 3600:02}:{n // 60 % 60:02}:{n % 60:02} INFO Parcel {n * 7} was weighed at dock {n % 9}."
        for n in range(40_000)
    ]
    lines[27_431] = "07:37:11 ERROR The conveyor stopped because a pineapple blocked the belt."
    return "\n".join(lines).encode()


def _png(image: Image.Image) -> bytes:
    file = BytesIO()
    # Drawn at twice the size, for smooth edges.
    image.reduce(2).save(file, "PNG")
    return file.getvalue()


SAMPLES = {
    "signpost.png": Sample("A picture", "What does the sign say?", "image/png", _signpost),
    "fruit.png": Sample("A chart", "Which fruit sold the most?", "image/png", _chart),
    "invoice.pdf": Sample("An invoice", "How much is the total due?", "application/pdf", _invoice),
    "scan.pdf": Sample("A scan", "Who signed the note?", "application/pdf", _scan),
    "voice-note.m4a": Sample("A voice note", "Who is calling?", "audio/mp4", _voice_note),
    "orders.csv": Sample("A CSV", "Which city is in the first order?", "text/csv", _orders),
    "warehouse.log": Sample("A log of 40,000 lines", "Why did the conveyor stop?", "text/plain", _log),
}
