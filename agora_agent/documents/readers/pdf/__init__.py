"""PDFs, page by page."""

import io
import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from PIL.Image import Image
from pypdfium2 import PdfAttachment, PdfDocument, PdfiumError, PdfPage, raw

from agora_agent.documents.blocks import Annotations, Block, Note, Parsed, Part, Source
from agora_agent.documents.contents import Look, Omission
from agora_agent.documents.formats import JPEG, PDF
from agora_agent.documents.ocr import Recognition, turned_back
from agora_agent.documents.readers.pdf.annotations import add_annotations
from agora_agent.documents.readers.pdf.colours import note_colours
from agora_agent.documents.readers.pdf.forms import fields_on, xfa_data
from agora_agent.documents.readers.pdf.graphics import looks_of
from agora_agent.documents.readers.pdf.outline import mend_hyphens, printed_numbers, with_headings
from agora_agent.documents.readers.pdf.page import Box, Caveat, Page
from agora_agent.documents.readers.pdf.printed import printed_on
from agora_agent.documents.readers.pdf.right_to_left import has_right_to_left
from agora_agent.documents.readers.pdf.words import Characters, lines_as_drawn, region_of, spelled, words_on
from agora_agent.documents.refusals import damaged, locked, no_such_page, page_list, too_many_pages
from agora_agent.documents.values import Drawn, Facts, Region, Scan
from agora_agent.errors import AgentError

_MAX_PAGES = 10_000
_PAGE_IMAGE_SIDE = 1568
# 600 dots to the inch, which few scans pass.
_MAX_CROP_SCALE = 600 / 72
_END_MARK_WINDOW = 2048
# A page with more text over its picture is a slide or a magazine's, and needs no OCR.
_MAX_STAMP_CHARS = 400
# A share of the page. A receipt or a screenshot takes more.
_LARGE_PICTURE = 0.08
# After this much of a job's CPU time, no more pages are drawn to look for hidden text.
_DRAWING_SECONDS = 30


# It warns that it cannot draw XFA forms, which `xfa_data` tells the person in plainer words.
logging.getLogger("pypdfium2").setLevel(logging.ERROR)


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
        deadline = time.process_time() + _DRAWING_SECONDS
        pages = [
            _page(document, number, may_draw=time.process_time() < deadline)
            for number in range(1, len(document) + 1)
        ]
        mend_hyphens(pages)
        note_colours(pages)
        result = Parsed([], [*_omissions(pages)])
        facts = with_headings(document, pages), looks_of(pages), printed_numbers(document, pages)
        result.parts = [_part(source, *each) for each in zip(pages, *facts, strict=True)]
        for attached in _attached(document, pages, source):
            result.parts += attached.parts
            result.omissions += attached.omissions
        return result


def _part(source: Source, page: Page, blocks: list[Block], look: Look | None, printed: str) -> Part:
    part = Part([], "page", page.number, look=look, printed=printed, is_ocr=page.is_by_ocr)
    is_garbled = Caveat.GARBLED in page.caveats
    if look == "scan" and (is_garbled or len(page.text) < _MAX_STAMP_CHARS):
        part.scan = Scan(source.path, PDF, page.number)
    elif look and not page.is_by_ocr and max(page.images.values(), default=0) > _LARGE_PICTURE:
        blocks.append(Note("any words in this page's picture are not in its text"))
    if Caveat.DAMAGED in page.caveats:
        blocks.append(Note("this page is damaged"))
    elif page.notes:
        blocks.append(Annotations("\n".join(page.notes)))
    elif not page.blocks:
        blocks.append(Note("this page is a picture, with no text" if look else "no text on this page"))
    for block in blocks if is_garbled else ():
        block.box = None  # OCR leaves out what stands where a block does.
    part.blocks += blocks
    return part


def placed_words(source: Source, number: int) -> Recognition:
    """In the shape in which OCR gives a scan's."""
    with _opened(source) as document:
        characters = Characters(_numbered(document, number))
        turns, placed = characters.turns_shown, []
        for line in lines_as_drawn(words_on(characters)):
            # Arabic and Hebrew come as single letters, in another order than they are read in.
            for words in [line] if has_right_to_left(spelled(line)) else ([word] for word in line):
                region = region_of(Box.around(word.box for word in words), characters.to_picture)
                placed.append((spelled(words), turned_back(region, turns)))
        return {"lines": [placed], "turns": -turns % 4}


def page_picture(source: Source, number: int, side: int) -> Image:
    """What was filled in or noted on the page is text already."""
    with _opened(source) as document:
        return _rendered(document, number, side, draw_annots=False)


def draw(source: Source, numbers: Sequence[int]) -> list[Drawn]:
    with _opened(source) as document:
        document.init_forms()
        return [_drawn(_rendered(document, number, _PAGE_IMAGE_SIDE)) for number in numbers]


def crop(source: Source, region: Region, page: int | None) -> Drawn:
    with _opened(source) as document:
        document.init_forms()
        return _drawn(_rendered(document, 1 if page is None else page, _PAGE_IMAGE_SIDE, region))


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


def _page(document: PdfDocument, number: int, *, may_draw: bool) -> Page:
    """One bad page does not lose the others."""
    try:
        with closing(document[number - 1]) as page:
            result = printed_on(characters := Characters(page), number, may_draw=may_draw)
            result.notes += fields_on(characters)
            add_annotations(result, document, characters)
            return result
    except PdfiumError:
        return Page(number, caveats={Caveat.DAMAGED})


def _omissions(pages: list[Page]) -> Iterator[Omission]:
    for caveat in Caveat:
        if numbers := tuple(page.number for page in pages if caveat in page.caveats):
            yield Omission(
                caveat.value.format(page_list(numbers)), numbers, is_unread=caveat is Caveat.DAMAGED
            )


def _attached(document: PdfDocument, pages: list[Page], source: Source) -> Iterator[Parsed]:
    if document.get_formtype() in (raw.FORMTYPE_XFA_FULL, raw.FORMTYPE_XFA_FOREGROUND):
        yield xfa_data(document)
    listed = [
        PdfAttachment(raw.FPDFDoc_GetAttachment(document, at), document)
        for at in range(document.count_attachments())
    ]
    for attachment in [*listed, *(each for page in pages for each in page.pinned)]:
        from agora_agent.documents.embedded import read_embedded  # Slow to load, and few PDFs need it.

        try:
            yield read_embedded(source, bytes(attachment.get_data()), name=attachment.get_name())
        except (PdfiumError, UnicodeError):
            yield Parsed(
                [], [Omission("A file that is attached to the PDF could not be read.", is_unread=True)]
            )


def _numbered(document: PdfDocument, number: int) -> PdfPage:
    if not 1 <= number <= len(document):
        raise no_such_page(number, len(document))
    return document[number - 1]


def _drawn(image: Image) -> Drawn:
    image.save(data := io.BytesIO(), "JPEG", quality=85)
    return Drawn(data.getvalue(), JPEG, *image.size)


def _rendered(
    document: PdfDocument, number: int, side: int, region: Region | None = None, *, draw_annots: bool = True
) -> Image:
    """The longer side is `side` pixels, whatever size the page claims."""
    left, top, right, bottom = region or (0, 0, 1, 1)
    with closing(_numbered(document, number)) as page:
        width, height = page.get_size()
        if not (0 < width < math.inf and 0 < height < math.inf):
            raise damaged(PDF)
        # Half a pixel short, because the size is rounded up.
        scale = (side - 0.5) / max(width * (right - left), height * (bottom - top))
        margins = (left * width, (1 - bottom) * height, (1 - right) * width, top * height)
        try:
            bitmap = page.render(
                scale=min(scale, _MAX_CROP_SCALE) if region else scale, crop=margins, draw_annots=draw_annots
            )
        except ValueError:
            raise AgentError("invalid_request", "The region is too small to draw.") from None
        with closing(bitmap):
            image: Image = bitmap.to_pil().convert("RGB")
            return image
