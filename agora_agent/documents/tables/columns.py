"""What a column holds. Its cells are read together, since one `12,5` says what `1.234` means."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any, TypeVar

from agora_agent.documents.tables.dates import MONTHS, parse_date
from agora_agent.documents.tables.facts import ColumnType, shown
from agora_agent.documents.tables.grid import Value, listed, quoted
from agora_agent.documents.tables.numbers import is_code, is_currency, is_known_unit, is_missing, parse_number

_SAMPLE = 200
_PLAIN_NUMBERS = re.compile(r"(?:(?:-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]++)?)?\n)*+")
_SURELY_A_POINT = re.compile(r"\.(?![0-9]{3}\n)|(?:^|\n)-?0\.|[0-9]{4}\.")
_NAMES_A_CODE = re.compile(r"(?i)(?:\b|_)(?:id|code|zip|postcode|phone|sku|ref|reference|no|nr)(?:\b|_)")
_NAMES_A_DATE = re.compile(r"(?i)(?:\b|_)(?:date|datum|fecha)(?:\b|_)")
_MONTH_AND_YEAR = re.compile(r"(?:0[1-9]|1[0-2])\.(?:19|20)\d\d")
_SERIAL_DAYS = range(20_000, 60_000)
_SERIAL_ZERO = date(1899, 12, 30)
T = TypeVar("T")


@dataclass
class Habits:
    """How the table's writer spells numbers and dates, as far as its columns show."""

    is_continental: bool
    # Each holds True, False, both or neither.
    decimal_comma: set[bool] = field(default_factory=set)
    day_first: set[bool] = field(default_factory=set)

    def guess(self, seen: set[bool]) -> bool:
        return next(iter(seen)) if len(seen) == 1 else self.is_continental or self.decimal_comma == {True}


@dataclass
class Reading:
    type: ColumnType
    # None for an empty cell, and for one that is not of the type.
    values: Sequence[Any]
    unit: str = ""
    # Each cell's unit, where they differ.
    units: list[str | None] | None = None
    notes: list[str] = field(default_factory=list)
    # It rests on `Habits`, which a later column may add to.
    is_guess: bool = False


def is_figure(cell: Value) -> bool:
    """Whether a cell is a number or a date."""
    if not isinstance(cell, str):
        return True
    return bool(parse_number(cell.strip()) or parse_date(cell.strip()))


def sample_of(items: Sequence[T]) -> Sequence[T]:
    return items[:: len(items) // _SAMPLE + 1]


def read_columns(
    names: Sequence[str], columns: Sequence[Sequence[Value]], rows: Sequence[int], *, is_continental: bool
) -> list[Reading]:
    habits = Habits(is_continental)
    first = [_read(name, cells, rows, habits) for name, cells in zip(names, columns, strict=True)]
    return [
        _read(name, cells, rows, habits) if reading.is_guess else reading
        for name, cells, reading in zip(names, columns, first, strict=True)
    ]


def _read(name: str, cells: Sequence[Value], rows: Sequence[int], habits: Habits) -> Reading:
    if plain := _plain_numbers(cells, habits):
        return _as_day_numbers(name, plain)
    sample = [str(cell).strip() for cell in sample_of(list(filter(None, cells)) or cells)]
    sample = [text for text in sample if not is_missing(text)] or ["0"]
    reading = None
    if sum(parse_date(text) is not None for text in sample) * 2 >= len(sample):
        reading = _dates(cells, habits)
    elif sum(parse_number(text) is not None for text in sample) * 2 >= len(sample):
        reading = _numbers(cells, habits)
    if reading is None:
        return _text(cells)
    failed = [at for at, value in enumerate(reading.values) if value is None and str(cells[at]).strip()]
    unread = [at for at in failed if not is_missing(str(cells[at]))]
    if unread and reading.type == "integer" and _NAMES_A_CODE.search(name):
        return _text(cells)
    kind = "date" if reading.type.startswith("date") else "number"
    for places, what in ((unread, f"no {kind}"), (sorted({*failed} - {*unread}), "a sign for no value")):
        if places:
            examples = [f"{quoted([cells[at]], 30)} in row {rows[at]}" for at in places[:3]]
            reading.notes.append(
                f"Cells that hold {what} are NULL, and in no sum: {len(places):,} in all, "
                f"such as {listed(examples)}."
            )
    return _as_day_numbers(name, reading)


def _plain_numbers(cells: Sequence[Value], habits: Habits) -> Reading | None:
    """The quick way, for a column that a program wrote."""
    try:
        values = [None if cell == "" else float(cell) for cell in cells]
    except ValueError:
        return None
    lines = "\n".join([cell for cell in cells if isinstance(cell, str)]) + "\n"
    if values.count(None) == len(values) or not _PLAIN_NUMBERS.fullmatch(lines):
        return None
    if "." in lines:
        if not _SURELY_A_POINT.search(lines):
            return None
        habits.decimal_comma.add(False)
    return _of_numbers(values)


def _of_numbers(values: list[float | None]) -> Reading:
    filled = list(filter(None, values))
    if all(map(float.is_integer, filled)) and max(map(abs, filled), default=0) < 2**53:
        return Reading("integer", [None if value is None else int(value) for value in values])
    return Reading("number", values)


def _parsed(cells: Sequence[Value], parse: Callable[[str], T | None]) -> dict[Value, T]:
    distinct = (cell for cell in dict.fromkeys(cells) if isinstance(cell, str))
    return {cell: found for cell in distinct if (found := parse(cell.strip())) is not None}


def _choose(
    options: Mapping[Value, tuple[Any, ...]], seen: set[bool], habits: Habits, what: str
) -> tuple[dict[Value, Any], list[str], bool]:
    """One of each cell's two readings, what must be said of the choice, and whether it was a guess."""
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
    return chosen, notes, example is not None


def _numbers(cells: Sequence[Value], habits: Habits) -> Reading | None:
    parsed = _parsed(cells, parse_number)
    texts = [str(cell).strip() for cell in parsed]
    if any(map(is_code, texts)) or (texts and all(map(_MONTH_AND_YEAR.fullmatch, texts))):
        return None
    units = Counter(parsed[cell].unit for cell in cells if cell in parsed)
    words = {unit for unit in units if unit and not is_known_unit(unit)}
    # "12 boxes" is a number in a column of boxes. "12 Elm" and "3 million" among other numbers are not.
    if words and (len(units) > 1 or words.pop().lower() in MONTHS or len(cells) < 2):
        parsed = {cell: n for cell, n in parsed.items() if not n.unit or is_known_unit(n.unit)}
    chosen, notes, is_guess = _choose(parsed, habits.decimal_comma, habits, "numbers")
    values = [chosen.get(cell) if isinstance(cell, str) else cell for cell in cells]
    if values.count(None) == len(values):
        return None
    reading = _of_numbers(values)
    reading.notes, reading.is_guess = notes, is_guess
    found = {number.unit for number in parsed.values()}
    # A sign is often typed on a column's first amount only. A "CR" or a "g" on some cells sets them apart.
    if len(found - {""}) > 1 or ("" in found and not is_currency(max(found) or "$")):
        reading.units = [parsed[cell].unit or None if cell in parsed else None for cell in cells]
    else:
        reading.unit = max(found, default="")
    return reading


def _dates(cells: Sequence[Value], habits: Habits) -> Reading | None:
    parsed = _parsed(cells, parse_date)
    chosen, notes, is_guess = _choose(parsed, habits.day_first, habits, "dates")
    if short := next((cell for cell, found in parsed.items() if found.has_short_year), None):
        notes.append(
            f"Years of two digits were read as 1969 to 2068: {quoted([short])} as {chosen[short][:10]}."
        )
    if all(iso[10:] in ("", " 00:00:00") for iso in chosen.values()):
        days = {cell: iso[:10] for cell, iso in chosen.items()}
        return Reading("date", list(map(days.get, cells)), notes=notes, is_guess=is_guess)
    return Reading("datetime", list(map(chosen.get, cells)), notes=notes, is_guess=is_guess)


def _as_day_numbers(name: str, reading: Reading) -> Reading:
    """Dates that lost their format, such as 45355 and 20240304, in a column that is named for dates."""
    if reading.type != "integer" or not _NAMES_A_DATE.search(name):
        return reading
    days = {}
    for number in set(reading.values) - {None}:
        if number in _SERIAL_DAYS:
            days[number] = (_SERIAL_ZERO + timedelta(number)).isoformat()
        elif found := parse_date(f"{number // 10_000}-{number // 100 % 100}-{number % 100}"):
            days[number] = str(found.day_first)
        else:
            return reading
    note = f"Numbers were read as dates, since the column is named so: {min(days)} as {days[min(days)]}."
    return Reading("date", list(map(days.get, reading.values)), notes=[*reading.notes, note])


def _text(cells: Sequence[Value]) -> Reading:
    tidy = {cell: tidy_text(cell) or None for cell in set(cells)}
    return Reading("text", list(map(tidy.__getitem__, cells)))


def tidy_text(cell: Value) -> str:
    """So that a query finds it as it would be typed."""
    if not isinstance(cell, str):
        return shown(cell)
    return (cell if cell.isascii() else unicodedata.normalize("NFC", cell).replace("\xa0", " ")).strip()
