"""What only the whole document can tell: its headings, its pages' printed numbers, and its hyphens."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress

from pypdfium2 import PdfDocument

from agora_agent.documents.blocks import Block, Heading, Paragraph, TableBlock
from agora_agent.documents.readers.pdf.page import Box, Lines, Page, Style
from agora_agent.documents.readers.pdf.words import LINE_END_HYPHEN, tidy

# How much larger than the usual text a heading of level 1 and of level 2 is.
_TITLE_SIZE, _HEADING_SIZE = 1.5, 1.15
_MAX_HEADING_CHARS, _FULL_LINE_CHARS, _MAX_HEADING_LINES = 150, 70, 5
_BODY_CHARS = 200
_TOP_OF_PAGE = 0.25
_LONG_TABLE_ROWS = 10
_TITLE = re.compile(r"(?![(\[$•*])(?=.*[^\W\d_]{2}).*[^,;]")
_NUMBERED = re.compile(r"(?:\w+ )?\d+[A-Z]?\b")
_DIVISION = re.compile(r"(?i:part|chapter|item|article|appendix|annex) [\dIVX]+[A-Z]?\b")
_SENTENCE = re.compile(r"(?!\w+ [\dIVX]+[A-Z]?\.|\d).*[^\W\d_A-Z]{3}\.|.{60,}:")
# A browser breaks a word with one of the last two, and leaves a compound's own hyphen as it is.
_BREAK = re.compile(rf"{LINE_END_HYPHEN}|[\u2010\xad]\n")
_BROKEN_WORD = re.compile(rf"(?<!\w)(\w*)({_BREAK.pattern})\s*(?=(\w*))")
_ROMAN = {"i": 1, "v": 5, "x": 10, "l": 50}
_NUMERAL = r"(?:([A-Z]{1,3}|\d{1,2}) ?[-–] ?)?(\d{1,4}|(?=[ivxl])(?:xl|l?x{0,3})(?:ix|iv|v?i{0,3}))"
_FOLIOS = [
    re.compile(pattern)
    for pattern in (
        rf"^(?:\w+\.? )?{_NUMERAL} ?(?:of|/|von|de|sur) ?\d+$",
        rf"^\W*{_NUMERAL}(?:\W*$| )",
        rf"\s{_NUMERAL}\W*$",
    )
]
# A page's number counts if a page this near carries on the same count.
_NEIGHBOURS = (-2, -1, 1, 2)


def mend_hyphens(pages: list[Page]) -> None:
    """A hyphen at a line's end may belong to the word, as in "long-term". The rest of the text decides."""
    text = "\n".join(page.text for page in pages).lower()
    if not _BREAK.search(text):
        return
    known = set(re.findall(r"\w+", re.sub(rf"{_BROKEN_WORD.pattern}\w*", " ", text)))
    compounds = set(re.findall(r"(?<!\w)(?=(\w+-\w+))", text.replace("\u2010", "-")))

    def evidence(start: str, end: str) -> int:
        """Above 0 for a compound, and below for one word."""
        if f"{start}-{end}" in compounds:
            return 1
        return -1 if start + end in known else int(start in known and end in known)

    usual = sum(evidence(start, end) for start, _, end in _BROKEN_WORD.findall(text))

    def mended(found: re.Match[str]) -> str:
        start, hyphen, end = found.groups()
        is_one_word = (
            evidence(start.lower(), end.lower()) or (usual if hyphen == LINE_END_HYPHEN else -1)
        ) < 0
        return start if is_one_word and start[-1:].isalpha() and end.islower() else f"{start}-"

    def whole(text: str) -> str:
        return _BROKEN_WORD.sub(mended, text) if _BREAK.search(text) else text

    for block in (block for page in pages for block in page.blocks):
        if isinstance(block, Paragraph):
            block.text = whole(block.text)
        elif isinstance(block, TableBlock):
            block.rows = [[*map(whole, row)] for row in block.rows]


def with_headings(document: PdfDocument, pages: list[Page]) -> Iterator[list[Block]]:
    """Each page's blocks. Bookmarks give the upper levels, where there are any."""
    bookmarks, overall = _bookmarks(document), _usual_style(pages)
    depth = min(3, max((level for marks in bookmarks.values() for level in marks.values()), default=0))
    last_seen: dict[str, int] = {}
    for page in pages:
        marks = bookmarks[page.number]
        # An appendix may be set in larger type than the rest.
        own = _usual_style([page], _BODY_CHARS)
        usual = overall if own.is_bold else max(overall, own)
        # On an invoice, all the other text may be small print.
        usual = usual._replace(size=max(usual.size, page.cell_size))
        # A statement belongs in any outline, however deep its bookmark is.
        above = min(depth, 1) if _is_long_table(_body_of(page)) else depth
        if above < depth and (first := next(iter(marks), None)):
            marks[first] = min(marks[first], 2)
        titles = {_key(title): title for title in marks}
        blocks: list[Block] = []
        for block in page.blocks:
            if not isinstance(block, Lines) or not (level := _level(block, usual, page)):
                blocks.append(block)
                continue
            for line in _titles(block, usual):
                key = _key(line)
                is_running = last_seen.get(key, -9) >= page.number - 2
                last_seen[key] = page.number
                if key in titles:
                    blocks.append(Heading(line, marks.pop(titles.pop(key)), box=block.box))
                elif is_running or not _is_title(line):
                    blocks.append(Paragraph(line, box=block.box))
                else:
                    blocks.append(
                        Heading(line, min(6, level + (above if level == 1 else depth)), box=block.box)
                    )
        yield [*(Heading(title, level, verbatim="") for title, level in marks.items()), *blocks]


def printed_numbers(document: PdfDocument, pages: list[Page]) -> list[str]:
    """By what stands in the margins, and failing that by the labels that the file gives its pages."""
    found = [_folios(page) for page in pages]
    near = [
        [found[at + step] for step in _NEIGHBOURS if 0 <= at + step < len(found)] for at in range(len(found))
    ]
    sure = [
        {
            count
            for count in folios
            for other in others
            if count in other and _are_aligned(folios[count][1], other[count][1])
        }
        for folios, others in zip(found, near, strict=True)
    ]
    support = Counter(count for counts in sure for count in counts)
    numbers = []
    for at, folios in enumerate(found):
        # Two years in a row are likelier than page 2,000.
        counts = [count for count in folios if count in sure[at] and count[2] < 1000]
        counts += [
            count for count in folios if support[count] > 3 and any(count in other for other in near[at])
        ]
        best = max(counts, key=support.__getitem__, default=None)
        numbers.append(folios[best][0] if best else tidy(document.get_page_label(at)))
    return numbers


def _are_aligned(one: Box, other: Box) -> bool:
    """A chart's labels can count up from page to page by chance, but they do not keep their place."""
    left, right = one.left - other.left, one.right - other.right
    return any(abs(offset) < 2 for offset in (one.bottom - other.bottom, left, right, (left + right) / 2))


def _folios(page: Page) -> dict[tuple[str, bool, int], tuple[str, Box]]:
    """Each number in the margins and its box, by its prefix, numerals and offset from the page's."""
    folios = {}
    for text, box in page.margins:
        if found := next(filter(None, (pattern.search(text) for pattern in _FOLIOS)), None):
            prefix, numeral = found.groups("")
            value = int(numeral) if numeral.isdigit() else _from_roman(numeral)
            folios[prefix, numeral.isdigit(), value - page.number] = (
                f"{prefix}{prefix and '-'}{numeral}",
                box,
            )
    return folios


def _from_roman(numeral: str) -> int:
    values = [_ROMAN[letter] for letter in numeral]
    return sum(
        -value if value < after else value for value, after in zip(values, [*values[1:], 0], strict=True)
    )


def _bookmarks(document: PdfDocument) -> dict[int, dict[str, int]]:
    """By page, each title with its level."""
    by_page: dict[int, dict[str, int]] = defaultdict(dict)
    for bookmark in document.get_toc():
        destination = bookmark.get_dest()
        if destination and (index := destination.get_index()) is not None:
            with suppress(UnicodeError):
                by_page[index + 1][bookmark.get_title()] = min(bookmark.level + 1, 6)
    return by_page


def _usual_style(pages: list[Page], min_chars: int = 0) -> Style:
    letters: Counter[Style] = Counter()
    for block in (block for page in pages for block in page.blocks if isinstance(block, Lines)):
        letters[block.style] += len(block.text)
    # On a page of tables, most other text is titles.
    styles = [style for style, count in letters.items() if count > min_chars]
    return max(styles, key=lambda style: (not style.is_bold, letters[style]), default=Style(0, is_bold=False))


def _level(block: Lines, usual: Style, page: Page) -> int:
    """0 for ordinary text. Bold lines of the usual size rank by where they stand and how they are written."""
    size, is_bold = block.style
    is_bold = is_bold and not usual.is_bold and size > 0.85 * usual.size
    if block.text.count("\n") >= _MAX_HEADING_LINES or not (is_bold or size > _HEADING_SIZE * usual.size):
        return 0
    if size > _TITLE_SIZE * usual.size:
        return 1
    body = _body_of(page)
    opens_page = bool(block.box and body and body.box and block.box[1] < min(body.box[1], _TOP_OF_PAGE))
    if opens_page and _is_long_table(body):
        return 1  # Such as a balance sheet.
    if size > _HEADING_SIZE * usual.size or _DIVISION.match(block.text):
        return 2
    return 3 if opens_page or block.text.isupper() or _NUMBERED.match(block.text) else 4


def _body_of(page: Page) -> Block | None:
    return next(filter(_is_body, page.blocks), None)


def _is_long_table(block: Block | None) -> bool:
    return isinstance(block, TableBlock) and len(block.rows) > _LONG_TABLE_ROWS


def _is_body(block: Block) -> bool:
    if isinstance(block, TableBlock):
        return len(block.rows) > 2
    return isinstance(block, Lines) and not block.style.is_bold and len(block.text) > _MAX_HEADING_CHARS


def _titles(block: Lines, usual: Style) -> list[str]:
    """Its lines, unless they are one title that wraps."""
    lines = block.text.split("\n")
    is_large = block.style.size > _TITLE_SIZE * usual.size
    wraps = len(lines[0]) > _FULL_LINE_CHARS or any(line[:1].islower() for line in lines[1:])
    return [block.text] if is_large or wraps else lines


def _is_title(text: str) -> bool:
    text = " ".join(text.split())
    return len(text) <= _MAX_HEADING_CHARS and bool(_TITLE.fullmatch(text)) and not _SENTENCE.fullmatch(text)


def _key(title: str) -> str:
    return "".join(filter(str.isalpha, title)).casefold()
