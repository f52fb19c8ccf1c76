"""Fonts such as Symbol and Wingdings, which store a "µ" as an "m" and a tick as a "ü".

Office programs keep such a character as that letter, or as the letter's code plus U+F000.
"""

import re
from functools import lru_cache
from itertools import chain

from agora_agent.documents.blocks import Heading, Note, Paragraph, Parsed, TableBlock
from agora_agent.documents.contents import Omission

PRIVATE = re.compile("[\uf020-\uf0ff]")
UNREAD = "\uf0ff"
_PRIVATE_START = 0xF000
_SYMBOL = {
    0x20: " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_",
    0x61: "αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼",
    0xA0: "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…",
    0xC0: "ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑",
    0xF1: "⟩∫",
}
# Of the fonts that are all pictures, the ticks, boxes, bullets and arrows.
_WINGDINGS = {0x28: "☎", 0x2A: "✉", 0x4A: "☺", 0x4C: "☹", 0x6C: "●○■☐☐☐☐", 0x75: "◆❖◆☒", 0x9F: "•", 0xA1: "○"}
_WINGDINGS |= {
    0xA4: "◉",
    0xA7: "▪☐",
    0xAB: "★",
    0xD8: "➢",
    0xDF: "←→↑↓",
    0xE7: "←→↑↓",
    0xEF: "⇦⇨",
    0xFB: "✗✓☒☑",
}
_FONTS = {
    "symbol": _SYMBOL,
    "wingdings": _WINGDINGS,
    "wingdings2": {0x4F: "✗✓☒☑☒☒", 0xA3: "☐"},
    "wingdings3": {},
    "webdings": {0x61: "✓", 0x63: "☐", 0x72: "✗"},
}
# A PDF's name for a font, such as "ABCDEF+Wingdings-Regular", has more at both ends. LibreOffice may add a 1.
_NAME = re.compile(r"(?:[a-z]{6}\+)?(symbol|wingdings[23]?|webdings)(?:mt|regular|1)?")
# Word's own bullets, which keep their codes when another program swaps their font.
_BULLETS = str.maketrans("\uf0b7\uf0a7", "•▪")


def is_symbolic(font: str) -> bool:
    return bool(_table(font))


def in_unicode(text: str, font: str) -> str:
    """What a reader sees. A character that is not known becomes a private one, for `name_unread`."""
    table = _table(font)
    return text.translate(table) if table else text


def tick_in(bullet: str, font: str) -> str:
    """What to write before a list's item whose bullet is a box, a tick or a cross."""
    sign = in_unicode(bullet, font)
    return f"{sign} " if sign and sign in "☐☑☒✓✔✗✘" else ""


def private_in_unicode(text: str, font: str) -> str:
    """A slide's font for symbols is used only for the private characters among its letters."""
    return PRIVATE.sub(lambda found: in_unicode(found[0], font), text)


def has_unread(text: str) -> bool:
    return bool(_count_unread(text))


def _count_unread(text: str) -> int:
    return 0 if text.isascii() else sum(ord(sign) not in _BULLETS for sign in PRIVATE.findall(text))


def name_unread(document: Parsed) -> None:
    count = 0

    def named(text: str) -> str:
        if text.isascii() or not PRIVATE.search(text):
            return text
        return PRIVATE.sub("\ufffd", text.translate(_BULLETS))

    for path, block in chain.from_iterable(part.walk() for part in document.parts):
        if block.verbatim is not None and path[0].kind == "attachment":
            continue  # A text file keeps its private characters.
        if block.verbatim is not None:
            count += _count_unread(block.verbatim)
            block.verbatim = named(block.verbatim)
        elif isinstance(block, Paragraph | Heading | Note):
            count += _count_unread(block.text)
            block.text = named(block.text)
        elif isinstance(block, TableBlock):
            texts = block.grid.typed.texts() if block.grid else map("".join, block.rows)
            if not (unread := [text for text in texts if not text.isascii() and PRIVATE.search(text)]):
                continue
            count += sum(map(_count_unread, unread))
            block.rows = [[*map(named, row)] for row in block.rows]
            block.styled = block.styled and [[*map(named, row)] for row in block.styled]
    if count:
        message = (
            f"{count:,} of its symbols, in a font of pictures, could not be read. Each is shown as \ufffd."
        )
        document.omissions.append(Omission(message))


@lru_cache(maxsize=256)
def _table(font: str) -> dict[int, str]:
    found = _NAME.fullmatch(re.sub(r"[ '-]", "", font.lower()))
    if not found:
        return {}
    signs = {code: chr(_PRIVATE_START + code) for code in range(0x21, 0x100)} | {0x20: " "}
    signs |= {code: sign for start, run in _FONTS[found[1]].items() for code, sign in enumerate(run, start)}
    return signs | {_PRIVATE_START + code: sign for code, sign in signs.items()} | {0xA0: " "}
