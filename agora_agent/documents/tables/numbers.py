"""Numbers as people type them."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

# Finding a small table's layout asks about each cell several times.
KEPT_CELLS = 2048
# Any sum of such numbers is still a float.
_LARGEST = 1e200
_MISSING = re.compile(
    r"(?i)[-–—.…?]{0,3}|[$€£] *-|- ?€|n[/.]?[ad]\.?|k\.a\.|nan|null|none|nil|missing|\\n|<na>|\(blank\)"
    # A spreadsheet's errors, in any language.
    r"|#[\w/¡¿]{2,14}[!?]|#n/?[avd]|#{3,}"
)
CURRENCY = (
    r"(?:[A-Z]{0,2}\$|[¤£¥￥￡฿¢円元원\u20a0-\u20c0]|zł|Kč|Ft|lei|[Kk]r\.?|Fr\.|Rs\.?|Rp|руб\.?"
    r"|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|TRY"
    r"|ZAR|SGD|HKD|KRW|AED|SAR|ILS|UAH|THB|IDR)"
)
_MEASURE = (
    r"(?:[%‰]|°[CF]?|[mk]?g|[mck]?m[23]?|[mc]?[lL]|lbs?|oz|ft|mi|m?s|min|h|hrs?|[kM]?Wh?|[kKMGT]B|pcs|CR|DR)"
)
_KNOWN_UNIT = re.compile(f"{CURRENCY}|{_MEASURE}")
_CELL = re.compile(
    rf"'?(?P<before>[-+( ]*)(?P<prefix>{CURRENCY})?(?P<between>[-+( ]*)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)(?P<exponent>[eE][-+]?[0-9]{1,3})?(?:[.,]-{1,2}|\.)?"
    rf"(?P<after>[-)]?)(?: ?(?P<suffix>{CURRENCY}|{_MEASURE})| (?P<word>[^\W\d][\w/.]{{0,11}}))?"
    # A footnote's mark may follow.
    r"(?P<last> ?[-)])?(?: ?(?:[*†‡]{1,3}|\[\w{1,6}\]|\([a-z]\)))?"
)
# Groups of three, or India's of two, and then the fraction.
_GROUPED = r"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{0}' ][0-9]{{2,3}})*[{0}' ][0-9]{{3}})(?:[{1}][0-9]+)?"
_WITH_POINT = re.compile(_GROUPED.format(",", "."))
_WITH_COMMA = re.compile(_GROUPED.format(".", ","))
_DROP_COMMAS = str.maketrans("", "", ",' ")
_DROP_POINTS = str.maketrans(",", ".", ".' ")
_LOOKALIKES = str.maketrans("−–’٫٬٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹", "--'.," + "0123456789" * 2)
_RAISED_AFTER_DIGIT = re.compile(r"[0-9][⁰¹²³⁴-⁹]")
# A float holds no more digits than this exactly.
_CODE = re.compile(r"0[0-9]+|[0-9]{16,}|\+[0-9 ]{10,}")


class Number(NamedTuple):
    """What a cell says if its decimal sign is a point, and if it is a comma. None where it cannot be."""

    with_point: float | None
    with_comma: float | None
    unit: str


def is_missing(text: str) -> bool:
    return _MISSING.fullmatch(text.strip()) is not None


def is_code(text: str) -> bool:
    """Digits that would not survive as a number: a postcode, a card's or a telephone's number."""
    return _CODE.fullmatch(text) is not None


def is_known_unit(unit: str) -> bool:
    return _KNOWN_UNIT.fullmatch(unit) is not None


def is_currency(unit: str) -> bool:
    return re.fullmatch(CURRENCY, unit) is not None


def plain_characters(text: str) -> str:
    """With full-width and Arabic digits, no-break spaces and typographic signs as their ASCII forms."""
    if text.isascii() or _RAISED_AFTER_DIGIT.search(text):
        return text
    return unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)


def parse_number(text: str) -> Number | None:
    return _parsed(text) if len(text) < 50 else None


@lru_cache(maxsize=KEPT_CELLS)
def _parsed(text: str) -> Number | None:
    cell = _CELL.fullmatch(plain_characters(text))
    if cell is None:
        return None
    before, prefix, between, digits, exponent, after, suffix, word, last = cell.groups("")
    signs = (before + between + after + last).replace(" ", "")
    # "$5m" is not five of anything.
    if signs not in ("", "+", "-", "()") or (prefix and (word or suffix == "m")):
        return None
    unit = suffix or prefix or word
    if unit == "%" and not exponent:
        exponent = "e-2"
    sign = "-" if signs in ("-", "()") else ""
    point = float(sign + digits.translate(_DROP_COMMAS) + exponent) if _WITH_POINT.fullmatch(digits) else None
    comma = float(sign + digits.translate(_DROP_POINTS) + exponent) if _WITH_COMMA.fullmatch(digits) else None
    # Where these signs come first, a comma parts thousands.
    comma = None if prefix in ("$", "£") and point is not None and "," in digits else comma
    if (point is None and comma is None) or abs(point or comma or 0) > _LARGEST:
        return None
    return Number(point, comma, unit)
