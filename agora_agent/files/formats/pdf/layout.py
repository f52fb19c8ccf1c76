"""Tables and right-to-left text, which PDFium does not put in order.

pdf-inspector does, but it also drops what it takes for a header, a footer or a page number. So its Markdown
replaces only the pages that need it, and is checked against PDFium's words.
"""

import io
import re
import unicodedata
from collections import Counter, defaultdict, deque
from contextlib import closing

import pdf_inspector
from pypdfium2 import PdfDocument

from agora_agent.files.formats.pdf.characters import LOWERED, RAISED, tidy
from agora_agent.files.formats.pdf.page import Page

# Its time grows faster than the number of pages that it is given at once.
_BATCH_PAGES = 50
_MAX_MISSING_SHARE = 0.25
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_TABLE_RULE = re.compile(r"^\|(?:-{3,}\|)+$", re.MULTILINE)
_HEADING = re.compile(r"^(#{1,6}) (.{0,120}[^.,;:\n])$", re.MULTILINE)
_DECORATION = re.compile(r"</?(?:u|s|sup|sub)>|\*\*")
_SCRIPTED = re.compile(rf"[{RAISED}{LOWERED}]")
_FIGURE = re.compile(rf"[\w{RAISED}{LOWERED}]+(?:[-−.,][\w{RAISED}{LOWERED}]+)*")


def lay_out(document: PdfDocument, pages: list[Page]) -> None:
    typed = [page for page in pages if page.text]
    for start in range(0, len(typed), _BATCH_PAGES):
        batch = typed[start : start + _BATCH_PAGES]
        try:
            results = list(zip(batch, _inspected(document, batch), strict=True))
        except (MemoryError, KeyboardInterrupt):
            raise
        except BaseException:  # A panic in Rust. PDFium's text stands, and the pictures show the layout.
            results = []
            for page in batch:
                page.is_jumbled = True
        for page, result in results:
            page.is_garbled = "garbled" in (result.ocr_reason or "")
            _merge(page, tidy(result.markdown))


def _inspected(document: PdfDocument, pages: list[Page]) -> list[pdf_inspector.PageMarkdown]:
    """The copy has no encryption, no form and a sound index."""
    with closing(PdfDocument.new()) as copy:
        copy.import_pages(document, [page.number - 1 for page in pages])
        copy.save(data := io.BytesIO())
    return pdf_inspector.extract_pages_markdown_bytes(data.getvalue()).pages


def _merge(page: Page, markdown: str) -> None:
    markdown = _DECORATION.sub("", markdown.replace("<sup>", "^").replace("<sub>", "_"))
    if len(page.text) > 200:  # With less, it has no body text to compare sizes with.
        page.headings = [(len(marks), title) for marks, title in _HEADING.findall(markdown)]
    has_table = _TABLE_RULE.search(markdown) is not None
    if not (has_table or _RIGHT_TO_LEFT.search(page.text)):
        return
    markdown = _with_scripts(markdown, page.text)
    missing = _missing_lines(page.text, markdown)
    if sum(map(len, missing)) > max(80, _MAX_MISSING_SHARE * len(page.text)) or not markdown:
        page.is_jumbled = True
        return
    page.has_table = has_table
    page.text = "\n".join([markdown, "", "[Also on this page]", *missing]) if missing else markdown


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
