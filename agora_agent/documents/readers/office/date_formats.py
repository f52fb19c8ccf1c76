"""Dates as a spreadsheet shows them. anydoc would give each in ISO form, even one that shows only a month."""

import re
from datetime import datetime, timedelta
from functools import lru_cache

_TOKEN = re.compile(r'(?i)"[^"]*"|\[[^\]]*\]|[\\_*].|am/pm|y+|m+|d+|h+|s+|.')
# Formatted with the moment, and its hour of 12. A worker's locale is C, so names are English.
_FIELDS = {
    "yy": "{0:%y}",
    "yyyy": "{0.year}",
    "m": "{0.month}",
    "mm": "{0.month:02}",
    "mmm": "{0:%b}",
    "mmmm": "{0:%B}",
    "d": "{0.day}",
    "dd": "{0.day:02}",
    "ddd": "{0:%a}",
    "dddd": "{0:%A}",
    "h": "{0.hour}",
    "hh": "{0.hour:02}",
    "s": "{0.second}",
    "ss": "{0.second:02}",
    "am/pm": "{0:%p}",
}
_CALENDAR = re.compile(r"%[yabAB]|\.year|\.month|\.day")
_ELAPSED = re.compile(r"(?i)\[[hms]+\]")
# A long sheet has each day many times.
_KEPT_DATES = 8192
_LAST_SERIAL = 2_958_465
_DAY_AND_MONTH = re.compile(r"(?i)(?:\[[^\]]*\])?(?:(d)d?\W+mm?|mm?\W+dd?)\W+y")


@lru_cache(maxsize=_KEPT_DATES)
def iso_date(serial: float) -> str | None:
    moment = _moment(serial)
    return moment.isoformat(" ").removesuffix(" 00:00:00") if moment else None


@lru_cache(maxsize=_KEPT_DATES)
def date_as_shown(serial: float, code: str) -> str:
    """With English names. Empty for a code that needs more, such as a Japanese era."""
    template = _template(code)
    is_time_of_day = 0 <= serial < 1 and not _CALENDAR.search(template or "")
    moment = _moment(serial + 1 if is_time_of_day else serial)
    if not moment or not template:
        return ""
    return template.format(moment, moment.hour % 12 or 12).strip()


def order_of(code: str) -> str:
    """What a reader of 03/04/2024 needs to know, and "" where nothing is in doubt."""
    found = _DAY_AND_MONTH.match(code)
    return "" if not found else "day first" if found[1] else "month first"


def _moment(serial: float) -> datetime | None:
    # Excel counts a 29 February 1900, which never was.
    zero = datetime(1899, 12, 30 if serial > 60 else 31)
    return zero + timedelta(seconds=round(serial * 86_400)) if 1 <= serial <= _LAST_SERIAL else None


@lru_cache(maxsize=1024)
def _template(code: str) -> str | None:
    if _ELAPSED.search(code):
        return None
    tokens = _TOKEN.findall(code.partition(";")[0])
    fields = [token.lower() for token in tokens if token.lower() in _FIELDS]
    pieces, count = [], 0
    for token in tokens:
        name = token.lower()
        if name not in _FIELDS:
            if name[0].isascii() and name[0].isalnum() and token != "T":
                return None
            text = "" if name[0] in "[_*" else token.strip('"').removeprefix("\\")
            pieces.append(text.replace("{", "{{").replace("}", "}}"))
            continue
        piece = _FIELDS[name]
        before, after = "".join(fields[:count][-1:]), "".join(fields[count + 1 :][:1])
        if name in ("m", "mm") and (before.startswith("h") or after.startswith("s")):
            piece = piece.replace("month", "minute")
        pieces.append(piece.replace("0.hour", "1") if "am/pm" in fields else piece)
        count += 1
    return "".join(pieces)
