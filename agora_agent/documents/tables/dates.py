"""Dates and times as people type them."""

import re
from contextlib import suppress
from datetime import date, datetime, time
from typing import NamedTuple

from agora_agent.documents.tables.numbers import plain_characters

# In the larger languages of Europe. Three letters or more of a name will do.
_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio janeiro januari stycznia января",
    "february februar février fevrier febrero febbraio fevereiro februari lutego февраля",
    "march märz mrz mars marzo março maart mrt marca марта",
    "april avril abril aprile kwietnia апреля",
    "may mai mayo maggio maio mei maja мая",
    "june juni juin junio giugno junho czerwca июня",
    "july juli juillet julio luglio julho lipca июля",
    "august août aout agosto augustus sierpnia августа",
    "september septembre septiembre settembre setembro września сентября",
    "october oktober octobre octubre ottobre outubro października октября",
    "november novembre noviembre novembro listopada ноября",
    "december dezember décembre diciembre dicembre dezembro grudnia декабря",
)
MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"
}
_CLOCK = (
    r"(?:(?:t|,? +(?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d+)?)?"
    r" ?(?:(?P<half>[ap])(?:\.?m\.?)?(?![a-z]))? ?(?P<zone>z|utc|[a-z]{2,3}t|[-+]\d\d(?::?\d\d)?)?)?"
)
_WEEKDAY = r"(?:[^\W\d]{2,10}\.?,? )?"
_NAME = r"(?P<month>[^\W\d]{3,10})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_SPELLINGS = [
    re.compile(spelling + _CLOCK)
    for spelling in (
        r"(?P<year>\d{4})[-/.年년] ?(?P<month>\d\d?)[-/.月월] ?(?P<day>\d\d?)[.日일]?",
        rf"{_WEEKDAY}(?P<day>\d\d?)(?P<mark>[-/.]) ?(?P<month>\d\d?)(?P=mark) ?{_YEAR}",
        rf"{_WEEKDAY}{_DAY}(?:[-/ ]| de | of )?{_NAME}(?:[-/ ]|, | de )?{_YEAR}(?: ?[гr]\.)?",
        rf"{_WEEKDAY}{_NAME}[-/ ]{_DAY}(?:[-/ ]|, ?){_YEAR}",
        rf"(?P<year>\d{{4}})[-/ ]{_NAME}[-/ ](?P<day>\d\d?)",
    )
]
# As C writes one, with the year after the time.
_CTIME = re.compile(r"(\w{3} \w{3}) +(\d\d?) ([\d:]{8}(?: \w{3,4})?) (\d{4})")
FULL_YEAR = re.compile(r"(?:19|20)\d\d")
_DIGITS = re.compile(r"\d\D+\d")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d)?")
_TIME = re.compile(r"(?i)(-?)(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?|h)?")
_SPAN = re.compile(r"(?i)(?=.*\d.*[a-z].*\d)(?:(\d+) ?h[a-z]* ?)?(?:(\d+) ?m[a-z]* ?)?(?:(\d+) ?s[a-z]*)?")
# As POSIX reads a year of two digits.
_FIRST_SHORT_YEAR = 69


class Date(NamedTuple):
    """What a cell says, in ISO form, if its month comes first, and if its day does. None where it cannot."""

    month_first: str | None
    day_first: str | None
    has_short_year: bool
    # The time is as written, in this zone.
    zone: str = ""


class Time(NamedTuple):
    seconds: float
    # None where it may be either a time of day or a duration.
    is_duration: bool | None


def parse_time(text: str) -> Time | None:
    """Such as `9:45`, `1:05 PM`, `26:30:10` or `1h 30m`."""
    if found := _TIME.fullmatch(text):
        sign, hours, minutes, seconds, half = found.groups("")
        hour = int(hours) % 12 + 12 * (half.lower() == "p") if half else int(hours)
        total = hour * 3600 + int(minutes) * 60 + float(seconds or 0)
        return Time(-total if sign else total, False if half else bool(sign or hour > 23) or None)
    if len(text) < 40 and (found := _SPAN.fullmatch(text)):
        hours, minutes, seconds = found.groups("0")
        return Time(int(hours) * 3600 + int(minutes) * 60 + int(seconds), True)
    return None


def parse_date(text: str) -> Date | None:
    if not 6 <= len(text) < 60 or not _DIGITS.search(text):
        return None
    if _ISO.fullmatch(text):  # Programs write these by the hundred thousand.
        with suppress(ValueError):
            iso = datetime.fromisoformat(text).isoformat(" ")[: len(text)]
            return Date(iso, iso, False)
    text = plain_characters(text).lower()
    if ctime := _CTIME.fullmatch(text):
        text = ctime.expand(r"\1 \2 \4 \3")
    found = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    clock = _clock(found) if found else None
    if found is None or clock is None:
        return None
    mark = found.groupdict().get("mark")
    year, day = int(found["year"]), int(found["day"])
    is_short = len(found["year"]) == 2
    if is_short and mark == "." and len(found["month"]) == 1:  # A version, or a clause's number.
        return None
    if is_short:
        year += 1900 if year >= _FIRST_SHORT_YEAR else 2000
    month = int(found["month"]) if found["month"].isdecimal() else MONTHS.get(found["month"], 0)
    day_first = _iso(year, month, day, clock)
    month_first = _iso(year, day, month, clock) if mark else day_first
    return (
        Date(month_first, day_first, is_short, (found["zone"] or "").upper())
        if day_first or month_first
        else None
    )


def _iso(year: int, month: int, day: int, clock: str) -> str | None:
    try:
        return date(year, month, day).isoformat() + clock
    except ValueError:
        return None


def _clock(found: re.Match[str]) -> str | None:
    if not found["hour"]:
        return ""
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "p")
    try:
        clock = time(hour, int(found["minute"]), int(found["second"] or 0))
    except ValueError:
        return None
    return f" {clock}{found['fraction'] or ''}"
