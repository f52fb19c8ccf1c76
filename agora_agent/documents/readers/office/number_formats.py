"""Numbers as a spreadsheet shows them."""

import re
from collections.abc import Collection
from functools import lru_cache
from xml.sax.saxutils import quoteattr

import anydoc

from agora_agent.documents.readers.office.asides import zipped
from agora_agent.documents.readers.office.date_formats import date_as_shown, iso_date
from agora_agent.documents.tables.facts import shown
from agora_agent.documents.tables.grid import EXACT
from agora_agent.documents.tables.numbers import CURRENCY

# A number and its format's code.
Formatted = tuple[float, str]

GENERAL = "General"
# The formats that a workbook does not spell out. Those that follow the reader's locale are given in ISO form.
BUILT_IN = {
    **dict(enumerate((GENERAL, "0", "0.00", "#,##0", "#,##0.00"))),
    **dict(enumerate(("0%", "0.00%", "0.00E+00", "# ?/?", "# ??/??", "yyyy-mm-dd", "d-mmm-yy", "d-mmm"), 9)),
    **dict(enumerate(("mmm-yy", "h:mm AM/PM", "h:mm:ss AM/PM", "h:mm", "h:mm:ss", "yyyy-mm-dd h:mm"), 17)),
    **dict.fromkeys((*range(27, 32), 36, *range(50, 59)), "yyyy-mm-dd"),
    **dict.fromkeys(range(32, 36), "h:mm:ss"),
    **dict.fromkeys((5, 6, 37, 38, 41, 42), "#,##0;(#,##0)"),
    **dict.fromkeys((7, 8, 39, 40, 43, 44), "#,##0.00;(#,##0.00)"),
    **dict(enumerate(("mm:ss", "[h]:mm:ss", "mm:ss.0", "##0.0E+0"), 45)),
}
DAYS_FROM_1900_TO_1904 = 1462
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general|am/pm', re.IGNORECASE)
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")
_SIGNED = re.compile(r"[-−–(<▼△▲]|[CD][Rr]\b")
_CURRENCY = re.compile(rf'"[^"]*"|[\\_*].|\[[^\]]*\]|({CURRENCY})')
_NAMED_CURRENCY = re.compile(rf"\[\$([^-\]]+)|\[[^\]]*\]|_.|({CURRENCY})(?![a-z])")
_BATCH = 50_000
_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def with_quoted_currency(code: str) -> str:
    """Excel takes `£0.00` and `0 zł` as they are. anydoc would drop the sign, and the H of CHF is no hour."""
    return _CURRENCY.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], code)


def value_of(number: float, code: str) -> str | None:
    """As a grid spells it. Only its format says that a number is a date, a duration, or in which currency."""
    if (currency := _currency_of(code)) is not None:
        return f"{EXACT}{number + 0.0:.15g}{currency}"
    if is_date(code) or number > 10_000:
        return iso_date(number)
    is_clock = 0 <= number < 1 and "[h" not in code.lower() and "h" in _LITERALS.sub("", code).lower()
    return time_value(number * 86_400, is_clock=is_clock)


def time_value(seconds: float, *, is_clock: bool) -> str:
    minutes, second = divmod(round(abs(seconds), 3), 60)
    text = f"{'-' * (seconds < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{second:06.3f}"
    return EXACT * (not is_clock) + text.removesuffix(".000")


@lru_cache(maxsize=1024)
def _currency_of(code: str) -> str | None:
    """With a space before it. None for a date or a time."""
    if is_date(code) or is_time(code):
        return None
    signs = ("".join(found).strip() for found in _NAMED_CURRENCY.findall(code.replace("\\", "")))
    return next((f" {sign}" for sign in signs if sign), "")


@lru_cache(maxsize=1024)
def is_date(code: str) -> bool:
    letters = set(_LITERALS.sub("", code).lower())
    return bool(letters & set("yd")) or ("m" in letters and not letters & set("hs"))


@lru_cache(maxsize=1024)
def is_time(code: str) -> bool:
    return not is_date(code) and bool(set(_LITERALS.sub("", code).lower()) & set("hs"))


def as_shown(cells: Collection[Formatted]) -> dict[Formatted, str]:
    """anydoc knows Excel's format codes, but takes only files. So the numbers go to it as a workbook."""
    moments = [cell for cell in cells if is_date(cell[1]) or is_time(cell[1])]
    texts = {cell: text for cell in moments if (text := date_as_shown(*cell))}
    wanted = [cell for cell in cells if cell not in texts]
    for start in range(0, len(wanted), _BATCH):
        batch = wanted[start : start + _BATCH]
        table = _ESCAPE.sub(r"\1", anydoc.to_markdown_bytes(_workbook(batch), "xlsx"))
        lines = table.partition("| x |\n")[2].removeprefix("| --- |\n").split("\n")
        for cell, line in zip(batch, lines[:-2], strict=True):
            texts[cell] = _with_its_meaning(line[1:-1].strip(), cell[0], cell[1])
    return texts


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


def _workbook(cells: list[Formatted]) -> bytes:
    styles = {code: index for index, code in enumerate(dict.fromkeys(code for _, code in cells), 1)}
    codes = "".join(
        f'<numFmt numFmtId="{n + 200}" formatCode={quoteattr(code)}/>' for code, n in styles.items()
    )
    uses = "".join(f'<xf numFmtId="{n + 200}"/>' for n in styles.values())
    edge = '<row><c t="str"><v>x</v></c></row>'
    rows = "".join([f'<row><c s="{styles[code]}"><v>{number!r}</v></c></row>' for number, code in cells])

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
            "xl/styles.xml": f"<styleSheet {_MAIN}><numFmts>{codes}</numFmts>"
            f'<cellXfs><xf numFmtId="0"/>{uses}</cellXfs></styleSheet>',
            "xl/sheet.xml": f"<worksheet {_MAIN}><sheetData>{edge}{rows}{edge}</sheetData></worksheet>",
        }
    )
