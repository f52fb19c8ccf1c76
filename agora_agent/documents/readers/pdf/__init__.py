"""PDFs, page by page."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from pypdfium2 import PdfDocument, PdfiumError, raw

from agora_agent.documents.blocks import Note, Paragraph, Parsed, Part, Source
from agora_agent.documents.contents import Omission
from agora_agent.documents.embedded import read_embedded
from agora_agent.documents.formats import JPEG, PDF
from agora_agent.documents.readers.pdf.annotations import annotations_of
from agora_agent.documents.readers.pdf.graphics import looks_of
from agora_agent.documents.readers.pdf.outline import mend_hyphens, printed_numbers, with_headings
from agora_agent.documents.readers.pdf.page import Page
from agora_agent.documents.readers.pdf.printed import printed_on
from agora_agent.documents.readers.pdf.right_to_left import put_in_order
from agora_agent.documents.readers.pdf.xfa import form_data
from agora_agent.documents.refusals import damaged, locked, no_such_page, page_list, too_many_pages
from agora_agent.documents.values import Drawn, Facts, Region
from agora_agent.errors import AgentError

_MAX_PAGES = 10_000
_PAGE_IMAGE_SIDE = 1568
# 600 dots to the inch, which few scans pass.
_MAX_CROP_SCALE = 600 / 72
_END_MARK_WINDOW = 2048


def check(source: Source) -> Facts:
    """Reads only the parts of the file that it needs."""
    with _opened(source) as document:
        # PDFium rebuilds what it can of a download that stopped early, and the rest is silently blank.
        if not raw.FPDF_DocumentHasValidCrossReferenceTable(document) and not _has_end_mark(source):
            raise damaged(PDF)
        document.get_page_size(0)
        document.get_page_size(len(document) - 1)
        return Facts(pages=len(document))


def read(source: Source) -> Parsed:
    with _opened(source) as document:
        document.init_forms()
        pages = [_page(document, number) for number in range(1, len(document) + 1)]
        mend_hyphens(pages)
        put_in_order(document, pages)
        result = Parsed([], _omissions(pages))
        for page, blocks, look, printed in zip(
            pages,
            with_headings(document, pages),
            looks_of(pages),
            printed_numbers(document, pages),
            strict=True,
        ):
            if page.is_damaged:
                blocks.append(Note("this page is damaged"))
            elif page.notes:
                blocks.append(Paragraph("\n".join(page.notes)))
            elif not page.blocks:
                blocks.append(
                    Note("this page is a picture, with no text" if look else "no text on this page")
                )
            result.parts.append(Part([*blocks], "page", page.number, look=look, printed=printed))
        for attached in _attached(document, source):
            result.parts += attached.parts
            result.omissions += attached.omissions
        return result


def draw(source: Source, numbers: Sequence[int]) -> list[Drawn]:
    with _opened(source) as document:
        document.init_forms()
        return [_drawn(document, number, (0, 0, 1, 1), math.inf) for number in numbers]


def crop(source: Source, region: Region, page: int | None) -> Drawn:
    with _opened(source) as document:
        document.init_forms()
        return _drawn(document, 1 if page is None else page, region, _MAX_CROP_SCALE)


@contextmanager
def _opened(source: Source) -> Iterator[PdfDocument]:
    """Through the C interface: given no pages, pypdfium2 reports the error of an earlier file."""
    handle = raw.FPDF_LoadDocument(bytes(source.path), None)
    if not handle:
        is_locked = raw.FPDF_GetLastError() in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise locked(PDF) if is_locked else damaged(PDF)
    with closing(PdfDocument(handle)) as document:
        if len(document) < 1:
            raise damaged(PDF)
        if len(document) > _MAX_PAGES:
            raise too_many_pages(PDF, _MAX_PAGES)
        yield document


def _has_end_mark(source: Source) -> bool:
    with source.path.open("rb") as file:
        file.seek(max(0, source.path.stat().st_size - _END_MARK_WINDOW))
        return b"%%EOF" in file.read()


def _page(document: PdfDocument, number: int) -> Page:
    """One bad page does not lose the others."""
    try:
        with closing(document[number - 1]) as page, closing(page.get_textpage()) as characters:
            result = printed_on(page, characters, number)
            notes, is_marked = annotations_of(document, page, characters)
            result.notes += notes
            result.needs_picture |= is_marked
            return result
    except PdfiumError:
        return Page(number, is_damaged=True)


def _omissions(pages: list[Page]) -> list[Omission]:
    omissions = []
    if broken := tuple(page.number for page in pages if page.is_damaged):
        omissions.append(Omission(f"The PDF is damaged on {page_list(broken)}.", broken))
    if garbled := tuple(page.number for page in pages if page.is_garbled):
        message = f"The text of {page_list(garbled)} may be misread, because of how its letters are stored."
        omissions.append(Omission(message, garbled))
    if hiding := tuple(page.number for page in pages if page.has_hidden_text):
        message = f"Some text on {page_list(hiding)} is hidden: a person who looks at the page cannot see it."
        omissions.append(Omission(message, hiding))
    return omissions


def _attached(document: PdfDocument, source: Source) -> Iterator[Parsed]:
    if document.get_formtype() in (raw.FORMTYPE_XFA_FULL, raw.FORMTYPE_XFA_FOREGROUND):
        yield form_data(document)
    for index in range(document.count_attachments()):
        try:
            attachment = document.get_attachment(index)
            yield read_embedded(source, bytes(attachment.get_data()), name=attachment.get_name())
        except (PdfiumError, UnicodeError):
            yield Parsed([], [Omission("A file that is attached to the PDF could not be read.")])


def _drawn(document: PdfDocument, number: int, region: Region, max_scale: float) -> Drawn:
    """The longer side is 1,568 px, whatever size the page claims."""
    from agora_agent.documents.images.encoding import encoded

    if not 1 <= number <= len(document):
        raise no_such_page(number, len(document))
    left, top, right, bottom = region
    with closing(document[number - 1]) as page:
        width, height = page.get_size()
        if not (0 < width < math.inf and 0 < height < math.inf):
            raise damaged(PDF)
        # Half a pixel short, because the size is rounded up.
        scale = (_PAGE_IMAGE_SIDE - 0.5) / max(width * (right - left), height * (bottom - top))
        margins = (left * width, (1 - bottom) * height, (1 - right) * width, top * height)
        try:
            bitmap = page.render(scale=min(scale, max_scale), crop=margins)
        except ValueError:
            raise AgentError("invalid_request", "The region is too small to draw.") from None
        with closing(bitmap):
            picture = bitmap.to_pil().convert("RGB")
    return Drawn(encoded(picture, JPEG, quality=85).data, JPEG, *picture.size)
