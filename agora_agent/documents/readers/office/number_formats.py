"""Numbers as a spreadsheet shows them."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import repeat
from xml.sax.saxutils import quoteattr

import anydoc

from agora_agent.documents.readers.office.asides import zipped
from agora_agent.documents.readers.office.date_formats import date_as_shown, iso_date
from agora_agent.documents.tables.facts import shown
from agora_agent.documents.tables.grid import EXACT
from agora_agent.documents.tables.numbers import CURRENCY, is_code

GENERAL = "General"
# In the built-in formats for money, whose sign follows the reader's locale.
SOME_CURRENCY = "¤"
# The formats that a workbook does not spell out. Those that follow the reader's locale are given in ISO form.
BUILT_IN = {
    **dict(enumerate((GENERAL, "0", "0.00", "#,##0", "#,##0.00"))),
    **dict(enumerate(("0%", "0.00%", "0.00E+00", "# ?/?", "# ??/??", "yyyy-mm-dd", "d-mmm-yy", "d-mmm"), 9)),
    **dict(enumerate(("mmm-yy", "h:mm AM/PM", "h:mm:ss AM/PM", "h:mm", "h:mm:ss", "yyyy-mm-dd h:mm"), 17)),
    **dict.fromkeys((*range(27, 32), 36, *range(50, 59)), "yyyy-mm-dd"),
    **dict.fromkeys(range(32, 36), "h:mm:ss"),
    **dict.fromkeys((37, 38, 41), "#,##0;(#,##0)"),
    **dict.fromkeys((39, 40, 43), "#,##0.00;(#,##0.00)"),
    **dict.fromkeys((5, 6, 42), "¤#,##0;(¤#,##0)"),
    **dict.fromkeys((7, 8, 44), "¤#,##0.00;(¤#,##0.00)"),
    **dict(enumerate(("mm:ss", "[h]:mm:ss", "mm:ss.0", "##0.0E+0"), 45)),
}
_DAYS_FROM_1900_TO_1904 = 1462
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general|am/pm', re.IGNORECASE)
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")
_SIGNED = re.compile(r"[-−–(<▼△▲]|[CD][Rr]\b")
_CURRENCY = re.compile(rf'"[^"]*"|[\\_*].|\[[^\]]*\]|({CURRENCY})')
_NAMED_CURRENCY = re.compile(rf"\[\$([^-\]]+)|\[[^\]]*\]|_.|({CURRENCY})(?![a-z])")
_FIXED = re.compile(r"(#,##)?0(?:\.(0{1,4}))?(?![0#?%E.,])")
_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def spelt(code: str, numbers: Sequence[float], *, is_1904: bool) -> tuple[list[str], list[str]]:
    """How numbers look in a format, and what a query should find in them."""
    if code.lower() in ("general", "@", ""):
        return (texts := [f"{number + 0.0:.15g}" for number in numbers]), [EXACT + text for text in texts]
    # Excel takes `£0.00` and `0 zł` as they are. anydoc would drop the sign, and the H of CHF is no hour.
    code = _CURRENCY.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], code)
    if is_1904 and is_date(code):
        numbers = [number + _DAYS_FROM_1900_TO_1904 for number in numbers]
    pairs = zip(texts := shown_as(code, numbers), _values_of(code, numbers), strict=True)
    # A format can give a postcode its leading zeros.
    return texts, [
        text if not value or (text[0] == "0" and is_code(text)) else value for text, value in pairs
    ]


def _values_of(code: str, numbers: Sequence[float]) -> Sequence[str | None]:
    """As a grid spells them. Only the format says that they are dates, durations, or of which unit."""
    if is_date(code):
        return [*map(iso_date, numbers)]
    if is_time(code):
        has_hours = "[h" not in code.lower() and "h" in _LITERALS.sub("", code).lower()
        return [
            iso_date(n) if n > 10_000 else time_value(n * 86_400, is_clock=has_hours and 0 <= n < 1)
            for n in numbers
        ]
    signs = ("".join(found).strip() for found in _NAMED_CURRENCY.findall(code.replace("\\", "")))
    unit = next((f" {sign}" for sign in signs if sign), " %" * ("%" in _LITERALS.sub("", code)))
    return [f"{EXACT}{number:.15g}{unit}" for number in numbers]


def time_value(seconds: float, *, is_clock: bool) -> str:
    minutes, second = divmod(round(abs(seconds), 3), 60)
    text = f"{'-' * (seconds < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{second:06.3f}"
    return EXACT * (not is_clock) + text.removesuffix(".000")


@lru_cache(maxsize=1024)
def is_date(code: str) -> bool:
    letters = set(_LITERALS.sub("", code).lower())
    return bool(letters & set("yd")) or ("m" in letters and not letters & set("hs"))


@lru_cache(maxsize=1024)
def is_time(code: str) -> bool:
    return not is_date(code) and bool(set(_LITERALS.sub("", code).lower()) & set("hs"))


def shown_as(code: str, numbers: Sequence[float]) -> list[str]:
    if is_date(code) or is_time(code):
        texts = [*map(date_as_shown, numbers, repeat(code))]
    elif fixed := _fixed(code):
        signs, scale = fixed
        # Python rounds a half to the even digit, and a spreadsheet rounds it up.
        texts = [
            signs[n < 0](abs(n)) if 1 <= abs(n) < 1e9 and not 0.49 < n * scale % 1 < 0.51 else ""
            for n in numbers
        ]
    else:
        texts = [""] * len(numbers)
    others = (
        [*{number for number, text in zip(numbers, texts, strict=True) if not text}] if "" in texts else []
    )
    by_anydoc = dict(zip(others, _by_anydoc(code, others), strict=True))
    return [*map(by_anydoc.get, numbers, texts)] if others else texts


@lru_cache(maxsize=1024)
def _fixed(code: str) -> tuple[list[Callable[[float], str]], int] | None:
    """For a format that only puts words around a fixed number of decimals. Examples show which words."""
    digits = _FIXED.search(code)
    if not digits or re.search(r"\[[<>=]|[{}]", code):
        return None
    places, examples = len(digits[2] or ""), (1234567.0, -1234567.0, 1.0, -1.0)
    spec = f"{',' * bool(digits[1])}.{places}f"
    texts = zip(examples, _by_anydoc(code, examples), strict=True)
    found = [text.replace(format(abs(n), spec), f"{{:{spec}}}") for n, text in texts]
    is_such = found[:2] == found[2:] and all(
        each.count("{") == 1 and not re.search(r"\}\S?\d", each) for each in found
    )
    return ([each.format for each in found[:2]], 10**places) if is_such else None


def _by_anydoc(code: str, numbers: Sequence[float]) -> list[str]:
    """anydoc knows Excel's format codes, but takes only files. So the numbers go to it as a workbook."""
    if not numbers:
        return []
    table = _ESCAPE.sub(r"\1", anydoc.to_markdown_bytes(_workbook(code, numbers), "xlsx"))
    lines = table.partition("| x |\n")[2].removeprefix("| --- |\n").split("\n")[:-2]
    return [_with_its_meaning(line[1:-1].strip(), n, code) for n, line in zip(numbers, lines, strict=True)]


def _with_its_meaning(text: str, number: float, code: str) -> str:
    """A format can hide its number. anydoc does not know every date's, and gives all times their seconds."""
    if is_date(code) and text == shown(number):
        return iso_date(number) or text
    if is_time(code) and "s" not in _LITERALS.sub("", code).lower() and text.count(":") == 2:
        return text.rpartition(":")[0]
    return signed(text, number) or shown(number)


def signed(text: str, number: float) -> str:
    """A format can show a loss by its colour alone."""
    return f"-{text}" if number < 0 and not _SIGNED.search(text) and re.search("[1-9]", text) else text


def _workbook(code: str, numbers: Sequence[float]) -> bytes:
    edge = '<row><c t="str"><v>x</v></c></row>'
    rows = "".join([f'<row><c s="1"><v>{number!r}</v></c></row>' for number in numbers])

    def links(**targets: str) -> str:
        listed = "".join(
            f'<Relationship Id="{kind}" Type="{_RELATIONSHIPS}/{kind}" Target="{target}"/>'
            for kind, target in targets.items()
        )
        return f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{listed}</Relationships>'

    return zipped(
        {
            "_rels/.rels": links(officeDocument="xl/workbook.xml"),
            "xl/_rels/workbook.xml.rels": links(worksheet="sheet.xml", styles="styles.xml"),
            "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATIONSHIPS}"><sheets>'
            '<sheet name="a" sheetId="1" r:id="worksheet"/></sheets></workbook>',
            "xl/styles.xml": f"<styleSheet {_MAIN}><numFmts>"
            f'<numFmt numFmtId="200" formatCode={quoteattr(code)}/>'
            '</numFmts><cellXfs><xf numFmtId="0"/><xf numFmtId="200"/></cellXfs></styleSheet>',
            "xl/sheet.xml": f"<worksheet {_MAIN}><sheetData>{edge}{rows}{edge}</sheetData></worksheet>",
        }
    )
