"""From a grid to its tables: their rows, their typed columns, and all that must be said of them."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress

from agora_agent.documents.blocks import one_line
from agora_agent.documents.tables import checks
from agora_agent.documents.tables.body import LONGEST_NAME, Body, unique
from agora_agent.documents.tables.columns import ColumnValues
from agora_agent.documents.tables.facts import NUMERIC, ROW, Check, Column, Table, identifier
from agora_agent.documents.tables.grid import Grid, listed
from agora_agent.documents.tables.groups import find_groups, find_headings, find_sections
from agora_agent.documents.tables.layout import Layout, layouts
from agora_agent.documents.tables.marks import colour_notes, mark_columns, telling_marks
from agora_agent.documents.tables.split_tables import side_by_side
from agora_agent.documents.tables.totals import find_totals

_STAND_INS = (-999, -999.9, -9999, -99999)


@dataclass
class Built:
    """A table that has no name yet."""

    table: Table
    columns: dict[str, ColumnValues]
    body: Body
    # What its colours say, for the sheet's text.
    colours: list[str]


def build_tables(grid: Grid) -> Iterator[Built]:
    for part in side_by_side(grid):
        for layout in layouts(part):
            yield from _build(part, layout)


def _build(grid: Grid, layout: Layout, inherited: list[Check] | None = None) -> Iterator[Built]:
    """`inherited` is given for one breakdown of a report."""
    body = Body(grid, layout)
    headings = find_headings(body)
    for at in headings:
        body.counted[at] = 0
    totals = find_totals(body, headings)
    cuts, is_chance = checks.breakdowns(body, sorted(headings), totals) if inherited is None else ([], False)
    if cuts:
        yield from _build_breakdowns(body, cuts, is_chance)
        return
    found = [*(inherited or ()), *checks.of_totals(body, totals), *checks.of_ragged_rows(body)]
    groups = find_groups(body, headings, totals)
    titles = {at: " ".join(row[n] for n in row if n not in groups) for at, row in headings.items()}
    sections = find_sections(body, {at: title for at, title in titles.items() if title}, totals)
    if skipped := dict.fromkeys(headings, "a heading") | totals.skipped:
        layout.skipped |= {body.start + at: reason for at, reason in skipped.items()}
    if skipped or groups:
        body = Body(grid, layout, groups)
    notes, names = [*_skipped(body), *grid.notes, *layout.notes], body.names
    taken = {ROW, *map(str.casefold, names)}
    if groups:
        named = listed([identifier(names[at]) for at in groups])
        notes.append(f"A group is named once in {named}, so an empty cell there was given the name above it.")
    readings = {names[at]: reading for at, reading in body.columns.items()}
    for at, reading in body.columns.items():
        reading.unit = reading.unit or one_line(layout.units.get(at, ""))
        found += [Check(f"Column {identifier(names[at])}: {doubt}", (names[at],)) for doubt in reading.doubts]
        if reading.units:
            name = unique(names[at] + ("_unit" if reading.type in NUMERIC else "_zone"), taken)
            readings[name] = ColumnValues("text", reading.units)
            found.append(_mixed_units(names[at], name, reading))
    parted_by = [names[at] for at in groups if any(at in row for row in headings.values())]
    if sections:
        parted_by.append(unique("section", taken))
        readings[parted_by[-1]] = ColumnValues("text", [*map(str.__mul__, sections, body.counted)])
    if parted_by and parted_by[0] in readings:
        found += checks.of_sections(body, totals, readings[parted_by[0]], parted_by)
    found += [*checks.of_categories(body), *checks.of_periods(body)]
    marks = telling_marks(body)
    for name, reading in mark_columns(body, marks).items():
        readings[name := unique(name, taken)] = reading
        if name.startswith("_"):
            notes.append(f"Formatting sets some rows apart. They are counted: see the column {name}.")
    columns = tuple(_facts(name, reading, body, found) for name, reading in readings.items())
    table = Table("", body.counted.count(1), columns, tuple(notes), tuple(found))
    yield Built(table, readings, body, [*colour_notes(body, marks)])


def _build_breakdowns(body: Body, cuts: list[int], is_chance: bool) -> Iterator[Built]:
    layout, starts = body.layout, [body.start + at for at in (0, *cuts)]
    rows = listed([body.row_numbers[at] for at in cuts])
    said = (
        f"From row {rows} on, rows add up to the same whole again, so each breakdown is a table of its own."
    )
    doubts = [Check(f"{said} If they are different things, add the tables up.")] if is_chance else []
    for start, stop in zip(starts, [*starts[1:], layout.span.stop], strict=True):
        skipped = {at: reason for at, reason in layout.skipped.items() if start <= at < stop}
        notes = layout.notes + [said] * (not is_chance)
        yield from _build(
            body.grid, replace(layout, span=range(start, stop), skipped=skipped, notes=notes), doubts
        )


def _mixed_units(name: str, units: str, reading: ColumnValues) -> Check:
    kinds = listed(sorted({unit or "none" for unit in compress(reading.units or (), reading.filled)}))
    if reading.type in NUMERIC:
        said = f"It mixes units ({kinds}), so a sum must group by {identifier(units)}."
    else:
        said = f"Its times are as written, in several zones ({kinds}): see {identifier(units)}."
    return Check(f"Column {identifier(name)}: {said}", (name,), unless=(units,))


def _skipped(body: Body) -> list[str]:
    grid, layout, by_reason = body.grid, body.layout, defaultdict(list)
    for at in sorted(layout.skipped):
        by_reason[layout.skipped[at]].append(at)
    notes = [f"Skipped as {reason}: {grid.cited(rows)}." for reason, rows in by_reason.items() if reason]
    first, last = body.counted.find(1), body.counted.rfind(1)
    if gaps := sum(first < at <= last for at in body.gaps):
        notes.append(f"Skipped empty rows in {gaps:,} {'place' if gaps == 1 else 'places'}.")
    if body.size < len(grid.values):
        first, last = body.row_numbers[0], body.row_numbers[-1]
        notes.append(f"This table is rows {first} to {last}. The other rows are in tables of their own.")
    return notes


def _facts(name: str, reading: ColumnValues, body: Body, found: list[Check]) -> Column:
    empty = max(0, body.counted.count(1) - reading.filled.count(1))
    column = Column(name, reading.type, empty, reading.unit, scale=reading.scale or None)
    if name in body.names:
        place = body.names.index(name)
        headers = tuple(one_line(each, LONGEST_NAME) for each in body.layout.headers.get(place, ()))
        column = replace(column, position=place + 1, headers=headers * (len(headers) > 1))
    notes = reading.notes + ["Percentages are fractions: 12.5% is 0.125."] * (reading.unit == "%")
    if not reading.units and (numbers := [*compress(reading.numbers, reading.filled)]):
        column = replace(column, least=min(numbers), greatest=max(numbers))
        is_in_doubt = any(name in check.columns or not check.columns for check in found)
        if not is_in_doubt:
            total = math.fsum(numbers)
            column = replace(column, total=total if reading.scale is None else round(total, reading.scale))
    elif reading.type in ("date", "datetime", "time") and (values := reading.kinds):
        column = replace(column, least=min(values), greatest=max(values))
    if column.least in _STAND_INS:
        notes.append(f"{column.least:g} is counted as a number, but may stand for no value.")
    return replace(column, notes=tuple(notes))
