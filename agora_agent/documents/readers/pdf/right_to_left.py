"""Right-to-left text, which PDFium does not put in order.

pdf-inspector does, but it also drops what it takes for a header, a footer or a page number. So its Markdown
replaces only the pages that need it, and is checked against PDFium's words.
"""

import io
import re
import unicodedata
from collections import Counter, defaultdict, deque
from contextlib import closing

from pypdfium2 import PdfDocument

from agora_agent.documents.blocks import Note, Paragraph, TableBlock
from agora_agent.documents.readers.pdf.page import Page
from agora_agent.documents.readers.pdf.phrases import LOWERED, RAISED
from agora_agent.documents.readers.pdf.words import tidy

# Its time grows faster than the number of pages that it is given at once.
_BATCH_PAGES = 50
_MAX_MISSING_SHARE = 0.25
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_DECORATION = re.compile(r"</?(?:u|sup|sub)>|\*\*|^#{1,6} ", re.MULTILINE)
_BACKWARD_BRACKETS = re.compile(r"(?<!\S)\)([^()\s][^()\n]*)\((?!\w)")
_SCRIPTED = re.compile(rf"[{RAISED}{LOWERED}]")
_FIGURE = re.compile(rf"[\w{RAISED}{LOWERED}]+(?:[-−.,][\w{RAISED}{LOWERED}]+)*")


def put_in_order(document: PdfDocument, pages: list[Page]) -> None:
    needy = [page for page in pages if _RIGHT_TO_LEFT.search(page.text)]
    for start in range(0, len(needy), _BATCH_PAGES):
        batch = needy[start : start + _BATCH_PAGES]
        for page, markdown in zip(batch, _inspected(document, batch), strict=True):
            _merge(page, markdown)


def _inspected(document: PdfDocument, pages: list[Page]) -> list[str]:
    """The copy has no encryption, no form and a sound index."""
    import pdf_inspector

    with closing(PdfDocument.new()) as copy:
        copy.import_pages(document, [page.number - 1 for page in pages])
        copy.save(data := io.BytesIO())
    try:
        return [page.markdown for page in pdf_inspector.extract_pages_markdown_bytes(data.getvalue()).pages]
    except ValueError:
        return [""] * len(pages)


def _merge(page: Page, markdown: str) -> None:
    markdown = _DECORATION.sub("", tidy(markdown).replace("<sup>", "^").replace("<sub>", "_"))
    markdown = _with_scripts(_BACKWARD_BRACKETS.sub(r"(\1)", markdown), page.text)
    missing = _missing_lines(page.text, markdown)
    if sum(map(len, missing)) > max(80, _MAX_MISSING_SHARE * len(page.text)) or not markdown:
        page.is_garbled = True
        return
    # Its picture shows the columns of a table that it did not find.
    page.needs_picture |= any(isinstance(block, TableBlock) for block in page.blocks)
    page.blocks = [Paragraph(markdown)]
    if missing:
        page.blocks += [Note("Also on this page"), Paragraph("\n".join(missing))]


def _with_scripts(markdown: str, printed: str) -> str:
    """Each word that has a raised or lowered digit in `printed` gets it back, in order."""
    if not _SCRIPTED.search(printed):
        return markdown
    spellings: dict[str, deque[str]] = defaultdict(deque)
    for word in _FIGURE.findall(printed):
        spellings[_flat(word)].append(word)

    def respelled(word: re.Match[str]) -> str:
        waiting = spellings.get(_flat(word[0]))
        spelling = waiting.popleft() if waiting else ""
        return spelling if _SCRIPTED.search(spelling) else word[0]

    return _FIGURE.sub(respelled, markdown)


def _flat(word: str) -> str:
    return unicodedata.normalize("NFKC", word).replace("−", "-")


def _missing_lines(printed: str, markdown: str) -> list[str]:
    """The lines with a number or most of their words absent. The two may break words differently."""
    unclaimed = Counter(_words(markdown))
    missing = []
    for line in printed.splitlines():
        words = Counter(_words(line))
        absent = Counter({word: count - unclaimed[word] for word, count in words.items()}) + Counter()
        if absent.total() * 2 > words.total() or any(word[0].isdigit() for word in absent):
            missing.append(line)
        else:
            unclaimed.subtract(words - absent)
    return missing


def _words(text: str) -> list[str]:
    """Numbers, and words with their letters sorted, since PDFium gives some of them backwards."""
    found = re.findall(r"\d+|[^\W\d_]+", _flat(_SCRIPTED.sub(r" \g<0> ", text)))
    return [word if word[0].isdigit() else "".join(sorted(word)) for word in found]
