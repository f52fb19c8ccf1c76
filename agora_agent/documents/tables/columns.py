"""What a column holds. Its cells are read together, since one `12,5` says what `1.234` means."""

import re
import unicodedata
from array import array
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import lru_cache
from itertools import compress, repeat
from operator import mul
from typing import Any, TypeVar

from agora_agent.documents.tables.dates import MONTHS, parse_date, parse_time
from agora_agent.documents.tables.facts import NUMERIC, ColumnType, shown
from agora_agent.documents.tables.grid import EXACT, SEPARATOR, listed, quoted
from agora_agent.documents.tables.numbers import (
    KEPT_CELLS,
    Number,
    is_code,
    is_currency,
    is_known_unit,
    is_missing,
    parse_number,
)

_SAMPLE, _FEW = 200, 5000
# Numbers with more decimal places are measurements, and not amounts.
_MAX_SCALE = 6
_PLAIN = r"-?(?:0|[1-9][0-9]{0,14}+)(?:\.[0-9]++)?+(?:e[-+][0-9]{2})?+"
_PLAIN_NUMBERS = re.compile(rf"(?:{_PLAIN}\x1f|\x1f)*+")
_EXACT_NUMBER = re.compile(r"\x1c(-?[0-9]+(?:\.[0-9]+)?(?:e-[0-9]{1,3}|e\+?1?[0-9]{1,2})?)(?: (.+))?")
_SURELY_A_POINT = re.compile(r"\.(?![0-9]{3}\x1f)|(?:^|\x1f)-?0\.|[0-9]{4}\.")
_LIKE_AN_ID = re.compile(r"(?=.*\d)(?=.*[A-Z]|.*\d[-/]\d{3})[A-Z\d][A-Z\d ./#-]*|[A-Za-z]+[-_]?\d+")
_NAMES_A_CODE = re.compile(
    r"(?i)(?:\b|_)(?:id|code|zip|postcode|phone|sku|ref|reference|no|nr|number$)(?:\b|_)(?!\W*of\b)"
)
_NAMES_A_DATE = re.compile(r"(?i)(?!.*(?:\b|_)(?:to|by|per|at|la)[-_ ])(?:.*[_ ])?(?:date|datum|fecha)\b")
_NAMES_A_DURATION = re.compile(
    r"(?i)hours|hrs|durat|elapsed|worked|spent|length|overtime|break|total|dauer|stunden|durée|heures|horas"
)
_NAMES_MINUTES = re.compile(r"(?i)(?<!:)\bm+:s+\b|\bmin(?:s|utes)?\b|\bpace\b")
_MONTH_AND_YEAR = re.compile(r"(?:0[1-9]|1[0-2])\.(?:19|20)\d\d")
_TRUTH = {
    **dict.fromkeys(("true", "wahr", "vrai", "verdadero", "vero", "waar", "истина", "☑", "☒"), "true"),
    **dict.fromkeys(("false", "falsch", "faux", "falso", "onwaar", "ложь", "☐"), "false"),
}
_SERIAL_DAYS = range(20_000, 60_000)
_SERIAL_ZERO = date(1899, 12, 30)
T = TypeVar("T")


@dataclass
class Habits:
    """How the table's writer spells numbers and dates, as far as its columns show."""

    # Semicolons part the fields where a comma is the decimal sign and the day comes first.
    separator: str
    # Each holds True, False, both or neither.
    decimal_comma: set[bool] = field(default_factory=set)
    day_first: set[bool] = field(default_factory=set)

    def guess(self, seen: set[bool]) -> bool:
        return next(iter(seen)) if len(seen) == 1 else self.separator == ";" or self.decimal_comma == {True}


class ColumnValues:
    """A column's values as SQL spells them, with `""` for an empty cell and one that is not of the type."""

    def __init__(self, kind: ColumnType, values: Sequence[str], kinds: Collection[str] | None = None) -> None:
        self._values, packed = values, SEPARATOR.join(values)
        if is_exact := kind == "number" and EXACT in packed:
            packed = packed.replace(EXACT, "")
        self.packed: Callable[[], str] = lambda: packed
        # Whether its values are the file's own cells, which are then not held or stored twice.
        self.is_as_typed = False
        # Its distinct values, unless it holds numbers or has too many.
        self.kinds = {*(kinds or ())} - {""}
        self.filled = bytes(map(bool, values))
        # With 0 for an empty cell.
        self.numbers = _floats(values, self.filled, is_exact) if kind in NUMERIC else array("d")
        self.scale = _scale(packed) if kind == "number" else None
        self.type: ColumnType = "integer" if self.scale == 0 else kind
        self.unit = ""
        # Each cell's unit or time zone, where they differ.
        self.units: list[str] | None = None
        self.notes: list[str] = []
        # Reasons why its figures may be wrong.
        self.doubts: list[str] = []
        # It rests on `Habits`, which a later column may add to.
        self.is_guess = False

    @classmethod
    def mapped(cls, kind: ColumnType, cells: Sequence[str], values: Mapping[str, str]) -> "ColumnValues":
        """From the value of each distinct cell."""
        return cls(kind, _mapped(cells, values), None if kind in NUMERIC else values.values())

    @property
    def values(self) -> list[str]:
        cells = self.packed().split(SEPARATOR)
        return [*map(mul, cells, self.filled)] if self.is_as_typed else cells

    def release(self, cells: Sequence[str], as_typed: Callable[[], str] | None) -> None:
        """Lets its strings go. `as_typed` packs the file's own `cells`."""
        if as_typed and self._values == cells:
            self.packed, self.is_as_typed = as_typed, True
        self._values = ()


def _floats(values: Sequence[str], filled: bytes, is_exact: bool) -> "array[float]":
    texts = [*values]
    for empty in re.finditer(b"\0", filled):
        texts[empty.start()] = "0"
    return array("d", map(float, map(str.lstrip, texts) if is_exact else texts))


def _scale(packed: str) -> int | None:
    if "e" in packed:
        return None
    return next((n for n in range(_MAX_SCALE + 1) if not re.search(rf"\.[0-9]{{{n + 1}}}", packed)), None)


def is_figure(cell: str) -> bool:
    """Whether a cell is a number, a date or a time."""
    return len(text := cell.strip()) < 60 and _is_figure(text)


@lru_cache(maxsize=KEPT_CELLS)
def _is_figure(text: str) -> bool:
    return bool(parse_number(text) or parse_date(text) or parse_time(text))


def sample_of(items: Sequence[T]) -> Sequence[T]:
    return items[:: len(items) // _SAMPLE + 1]


def tidy_text(text: str) -> str:
    """So that a query finds it as it would be typed."""
    return (text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")).strip()


def _text(cells: Sequence[str]) -> ColumnValues:
    if len(cells) >= _FEW and len({*sample_of(cells)}) >= _SAMPLE * 0.9:
        return ColumnValues("text", [*map(str.strip if all(map(str.isascii, cells)) else tidy_text, cells)])
    tidied = {cell: tidy_text(cell) for cell in {*cells}}
    is_tidy = [*tidied] == [*tidied.values()]
    return ColumnValues("text", cells, tidied) if is_tidy else ColumnValues.mapped("text", cells, tidied)


def read_column(name: str, cells: Sequence[str], rows: Sequence[int], habits: Habits) -> ColumnValues:
    """`rows` are the cells' row numbers."""
    filled = [*filter(None, sample_of(cells))]
    filled = filled if len(filled) > _SAMPLE // 4 else [*sample_of([*filter(None, cells)])]
    sample = [text for text in map(str.strip, filled) if not is_missing(text)]

    def mostly(parse: Callable[[str], object]) -> bool:
        return sum(parse(text) is not None for text in sample) * 2 >= max(1, len(sample))

    reading = None
    if not sample or mostly(parse_number):
        if plain := _plain_numbers(cells, habits):
            return _as_day_numbers(name, plain)
        reading = _numbers(cells, habits)
    elif mostly(parse_date):
        reading = _dates(cells, habits)
    elif mostly(parse_time):
        reading = _times(name, cells)
    elif all(text.lower() in _TRUTH for text in sample):
        reading = ColumnValues.mapped("boolean", cells, _parsed(cells, lambda text: _TRUTH.get(text.lower())))
    if reading is None or not _name_the_unread(name, reading, cells, rows):
        return _text(cells)
    return _as_day_numbers(name, reading)


def _name_the_unread(name: str, reading: ColumnValues, cells: Sequence[str], rows: Sequence[int]) -> bool:
    """Says which cells became NULL. False where they show that the column is text, as ids do."""
    if reading.filled.count(0) == cells.count(""):
        return True
    failed = [at for at, has in enumerate(reading.filled) if not has and cells[at].strip()]
    unread = [at for at in failed if not is_missing(cells[at])]
    if unread and reading.type == "boolean":
        return False
    if unread and reading.type in ("integer", "number"):
        ids = [*filter(_LIKE_AN_ID.fullmatch, {cells[at].strip() for at in unread})]
        are_bare = all(cell.strip().isdecimal() for cell in sample_of([*compress(cells, reading.filled)]))
        if (are_bare and ids) or (_NAMES_A_CODE.search(name) and (ids or reading.type == "integer")):
            return False
    kind = "number" if reading.type in ("integer", "number") else reading.type
    with_digits = [at for at in unread if re.search(r"\d", cells[at]) and cells[at][0] != "="]
    for places, what, said in (
        (with_digits, f"more than a plain {kind}", reading.doubts),
        (sorted({*unread} - {*with_digits}), f"no {kind}", reading.notes),
        (sorted({*failed} - {*unread}), "a sign for no value", reading.notes),
    ):
        if places:
            examples = [f"{quoted([cells[at]], 30)} in row {rows[at]}" for at in places[:3]]
            said.append(
                f"Cells that hold {what} count as empty, and are in no sum: {len(places):,} in all, "
                f"such as {listed(examples)}."
            )
    return True


def _plain_numbers(cells: Sequence[str], habits: Habits) -> ColumnValues | None:
    """The quick way, for a column that a program wrote."""
    marked = SEPARATOR.join(cells) + SEPARATOR
    packed = marked.replace(EXACT, "")
    if len(packed) == len(cells) or not _PLAIN_NUMBERS.fullmatch(packed):
        return None
    if exact := len(marked) - len(packed):
        return ColumnValues("number", cells) if exact == len(cells) - cells.count("") else None
    if "." in packed:
        if not _SURELY_A_POINT.search(packed):
            return None
        habits.decimal_comma.add(False)
    return ColumnValues("number", cells)


def _parsed(cells: Sequence[str], parse: Callable[[str], T | None]) -> dict[str, T]:
    return {cell: found for cell in dict.fromkeys(cells) if (found := parse(cell.strip())) is not None}


def _mapped(cells: Sequence[str], values: Mapping[str, str]) -> list[str]:
    return [*map(values.get, cells, repeat(""))]


def _choose(
    options: Mapping[str, tuple[Any, ...]], seen: set[bool], habits: Habits, what: str
) -> tuple[dict[str, Any], list[str], bool]:
    """One of each cell's two readings, what must be said of the choice, and whether nothing settles it."""
    proofs = {option[0] is None: cell for cell, option in options.items() if None in option[:2]}
    seen.update(proofs)
    second = next(iter(proofs)) if len(proofs) == 1 else habits.guess(seen)
    chosen = {
        cell: option[not second] if option[second] is None else option[second]
        for cell, option in options.items()
    }
    notes = []
    if len(proofs) == 2:
        notes.append(
            f"It mixes two ways to write {what}: {quoted([proofs[False]])}, {quoted([proofs[True]])}."
        )
    doubtful = (cell for cell, option in options.items() if None not in option[:2] and option[0] != option[1])
    example = next(doubtful, None) if len(proofs) != 1 else None
    if example is not None:
        reason = ", as in the other columns," if len(seen) == 1 else ""
        notes.append(
            f"Ambiguous: {quoted([example])} was read as {shown(options[example][second])}{reason} but may "
            f"mean {shown(options[example][not second])}. The same goes for cells like it."
        )
    return chosen, notes, example is not None and len(seen) != 1


def _number(cell: str) -> Number | None:
    if exact := _EXACT_NUMBER.fullmatch(cell):
        return Number(value := float(exact[1]), value, exact[2] or "")
    return parse_number(cell.strip())


def _numbers(cells: Sequence[str], habits: Habits) -> ColumnValues | None:
    parsed = {cell: number for cell in dict.fromkeys(cells) if (number := _number(cell))}
    texts = [cell.strip() for cell in parsed]
    if any(map(is_code, texts)) or all(map(_MONTH_AND_YEAR.fullmatch, texts)):
        return None
    units = {number.unit for cell, number in parsed.items() if cell[0] != EXACT or not number.unit}
    words = {unit for unit in units if unit and not is_known_unit(unit)}
    # "12 boxes" is a number in a column of boxes. "12 Elm" and "3 million" among other numbers are not.
    if words and (len(units) > 1 or min(words).lower() in MONTHS or len(cells) - cells.count("") < 2):
        parsed = {cell: number for cell, number in parsed.items() if number.unit not in words}
    if not parsed:
        return None
    chosen, notes, is_guess = _choose(parsed, habits.decimal_comma, habits, "numbers")
    spelt = {cell: repr(number + 0.0).removesuffix(".0") for cell, number in chosen.items()}
    reading = ColumnValues.mapped("number", cells, spelt)
    # Where commas part the fields, a comma is seldom the decimal sign.
    (reading.doubts if is_guess and habits.separator != "," else reading.notes).extend(notes)
    reading.is_guess = is_guess
    found = {number.unit for number in parsed.values()}
    # A sign is often typed on a column's first amount only. A "CR" or a "g" on some cells sets them apart.
    if len(found - {""}) > 1 or ("" in found and not is_currency(max(found) or "$")):
        reading.units = _mapped(cells, {cell: number.unit for cell, number in parsed.items()})
    else:
        reading.unit = max(found)
    return reading


def _dates(cells: Sequence[str], habits: Habits) -> ColumnValues:
    parsed = _parsed(cells, parse_date)
    chosen, notes, is_guess = _choose(parsed, habits.day_first, habits, "dates")
    if all(iso[10:] in ("", " 00:00:00") for iso in chosen.values()):
        reading = ColumnValues.mapped("date", cells, {cell: iso[:10] for cell, iso in chosen.items()})
    else:
        reading = ColumnValues.mapped("datetime", cells, chosen)
        if len(zones := {found.zone for found in parsed.values()}) > 1:
            reading.units = _mapped(cells, {cell: found.zone for cell, found in parsed.items()})
        elif zone := zones.pop():
            reading.unit = zone
            reading.notes.append(f"Times are as written, in the zone {zone}.")
    (reading.doubts if is_guess and habits.separator != ";" else reading.notes).extend(notes)
    reading.is_guess = is_guess
    if short := next((cell for cell, found in parsed.items() if found.has_short_year), None):
        reading.notes.append(
            f"Years of two digits were read as 1969 to 2068: {quoted([short])} as {chosen[short][:10]}."
        )
    return reading


def _times(name: str, cells: Sequence[str]) -> ColumnValues:
    parsed = _parsed(cells, parse_time)
    kinds = {cell[0] == EXACT or time.is_duration for cell, time in parsed.items()}
    are_minutes = _NAMES_MINUTES.search(name) and all(cell.count(":") == 1 for cell in parsed)
    if True not in kinds and (False in kinds or not (are_minutes or _NAMES_A_DURATION.search(name))):
        clocks = {cell: str(timedelta(seconds=time.seconds)).zfill(8) for cell, time in parsed.items()}
        return ColumnValues.mapped("time", cells, clocks)
    hours = {cell: repr(time.seconds / (216_000 if are_minutes else 3600)) for cell, time in parsed.items()}
    reading, example = ColumnValues.mapped("duration", cells, hours), next(iter(hours))
    reading.unit = "hours"
    reading.notes.append(
        f"A duration is a number of hours: {quoted([example])} is {float(hours[example]):g}."
    )
    return reading


def _as_day_numbers(name: str, reading: ColumnValues) -> ColumnValues:
    """Dates that lost their format, such as 45355 and 20240304, in a column that is named for dates."""
    if reading.type != "integer" or reading.unit or not _NAMES_A_DATE.match(name):
        return reading
    days = {}
    for cell in set(reading.values) - {""}:
        if (number := int(cell)) in _SERIAL_DAYS:
            days[cell] = (_SERIAL_ZERO + timedelta(number)).isoformat()
        elif found := parse_date(f"{number // 10_000}-{number // 100 % 100}-{number % 100}"):
            days[cell] = str(found.day_first)
        else:
            return reading
    dates = ColumnValues.mapped("date", reading.values, days)
    note = f"Numbers were read as dates, since the column is named so: {min(days)} as {days[min(days)]}."
    dates.notes, dates.doubts = [*reading.notes, note], reading.doubts
    return dates
