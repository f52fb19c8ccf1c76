"""Pages that went through a scanner."""

import io

import pypdfium2

from tests.support import drawn

LINES = [
    "The lighthouse had 7,340 visitors in May.",
    "The keeper counted every one of them at the gate,",
    "and wrote the number into the green book.",
]


def page(content=None):
    """A picture of drawing operators, or of `LINES`."""
    content = content or b"".join(drawn.text_at(40, 250 - 18 * n, line) for n, line in enumerate(LINES))
    with pypdfium2.PdfDocument(drawn.pdf_of([content], (400, 300))) as document:
        return document[0].render(scale=3).to_pil().convert("L")


def pdf(*pages):
    pages[0].save(data := io.BytesIO(), "PDF", save_all=True, append_images=pages[1:], resolution=216)
    return data.getvalue()
