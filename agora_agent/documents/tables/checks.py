"""What may still be wrong with a table's figures once it is read, and which figures that touches."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress

from agora_agent.documents.blocks import one_line
from agora_agent.documents.tables.body import Body
from agora_agent.documents.tables.clues import SMALL
from agora_agent.documents.tables.columns import ColumnValues, is_figure
from agora_agent.documents.tables.dates import MONTHS
from agora_agent.documents.tables.facts import Check, identifier, shown
from agora_agent.documents.tables.grid import listed, quoted
from agora_agent.documents.tables.labels import Label, labels_among
from agora_agent.documents.tables.layout import MAX_TABLES
from agora_agent.documents.tables.numbers import is_currency
from agora_agent.documents.tables.sums import digits, precision
from agora_agent.documents.tables.totals import DERIVED, NO_SUM, Totals

_MAX_CATEGORIES = 300
# A longer table is not searched for a category that totals the others, unless a word says so.
_SEARCHED_ROWS = 20_000
_MAX_NAMED_ROWS = 500
_PERIOD = re.compile(r"(?=.)(?:\d{4})? ?(?:(?P<quarters>q[1-4])|(?P<months>[^\W\d]{3,9}))?[- ]?(?:\d{4})?")


def breakdowns(body: Body, headings: Sequence[int], totals: Totals) -> tuple[list[int], bool]:
    """Where a report starts to divide the same whole in another way, and whether that could be chance."""
    sums = totals.sums
    if not sums.measures or totals.is_list or totals.doubtful or any(map(totals.covers_all, totals.spans)):
        return [], False
    lead = sums.measures[0]
    if totals.spans:
        largest = max(totals.spans, key=lambda at: abs(lead.stated[at]))
        whole = [measure.stated[largest] for measure in sums.measures]
    elif len(headings) > 1:
        whole = sums.totals(range(next((at for at in headings if any(lead.values[:at])), 0)))
    else:
        return [], False
    cuts = []
    for end in sums.runs_of(whole):
        cut = next(
            (at for at in range(end + 1, body.size) if at in headings or totals.opens(at) or lead.values[at]),
            body.size,
        )
        cuts.append(cut)
    is_tiled = all(cut in headings or cut == body.size for cut in cuts) and cuts[-1:] == [body.size]
    is_chance = sum(map(digits, {*whole})) < 4
    if not 1 < len(cuts) <= MAX_TABLES or not (
        is_tiled or (totals.spans and (body.size in cuts or not is_chance))
    ):
        return [], False
    return [cut for cut in cuts if cut < body.size], is_chance


def of_totals(body: Body, totals: Totals) -> Iterator[Check]:
    """Each stated total against our own sum, and the rows that may be totals."""
    sums = totals.sums
    for (column, reading), measure in zip(body.measures.items(), sums.all, strict=False):
        for at in sorted([*totals.spans, *totals.with_reason(NO_SUM)], reverse=True):
            span = totals.spans.get(at) or _likely_span(at, totals)
            parts, stated = [*filter(None, measure.values[span.start : span.stop])], measure.stated[at]
            if not stated or not parts or measure.agrees(stated, total := math.fsum(parts), len(parts)):
                continue
            # A total row gives a rate or a price as an average.
            if at in totals.spans and (min(parts) <= stated <= max(parts) or reading.unit == "%"):
                continue
            yield Check(
                f"The file gives {shown(stated)} for {identifier(body.names[column])} in "
                f"{body.cited([at])}, but "
                f"rows {body.row_numbers[span[0]]} to {body.row_numbers[span[-1]]} add up to "
                f"{shown(round(total, 6))}. A row is misread, missing or counted twice, or that "
                "total is wrong.",
                (body.names[column],),
            )
            break
    if totals.spans and (len(totals.spans) == 1 or not totals.is_list) and (others := _uncovered(totals)):
        said = f"Counted here, but in none of the file's totals: {body.cited(others)}."
        yield Check(said, rows=_numbered(body, others))
    if derived := totals.with_reason(DERIVED):
        yield Check(
            "The file does not simply add its rows up, so their sum may mean nothing: see "
            f"{body.cited(derived)}.",
            body.measure_names,
        )
    if doubtful := sorted(totals.doubtful) or _counted_again(totals):
        what = "part of the row above" if {*doubtful} <= totals.indented else "a total or a note"
        yield Check(
            f"Counted as data, but perhaps {what}: {body.cited(doubtful)}.",
            rows=_numbered(body, doubtful),
        )


def _uncovered(totals: Totals) -> list[int]:
    counted = totals.sums.counted.copy()
    for span in totals.spans.values():
        counted[span.start : span.stop] = bytes(len(span))
    return [
        at
        for at in compress(range(len(counted)), counted)
        if totals.sums.filled(at) and at not in totals.doubtful
    ]


def _numbered(body: Body, rows: Sequence[int]) -> tuple[int, ...]:
    return tuple(body.row_numbers[at] for at in rows) if len(rows) <= _MAX_NAMED_ROWS else ()


def _likely_span(at: int, totals: Totals) -> range:
    """The rows since the total before it, or else all above it, or else all below."""
    counted = totals.sums.counted
    start = max((row for row in (*totals.spans, *totals.with_reason(NO_SUM)) if row < at), default=0)
    spans = (range(start, at), range(at), range(at, len(counted)))
    return next((span for span in spans if 1 in counted[span.start : span.stop]), spans[-1])


def _counted_again(totals: Totals) -> list[int]:
    """The largest row, where the others add up to a multiple of it: a country, its regions and towns."""
    if not totals.sums.measures or any(map(totals.covers_all, totals.spans)):
        return []
    at, count = totals.sums.largest_row, totals.sums.counted.count(1)
    # Two runs of rows that each add up to it are twice the evidence. The row itself is a third.
    wholes = [each.values[at] for each in totals.sums.measures]
    has_runs = count <= SMALL and len(totals.sums.runs_of(wholes)) > 2
    found = []
    for measure in totals.sums.measures:
        if (whole := measure.values[at]) > 0 and 1 <= (times := (measure.total - whole) / whole) < 6:
            agrees = measure.agrees(whole * round(times), whole * times, count)
            has_parts = count + has_runs > 2 * times + 1
            found.append(digits(whole) * (1 + has_runs) - 1 if agrees and has_parts else -1)
    return [at] if sum(found) >= 3 + 3 * totals.is_list else []


def of_sections(body: Body, totals: Totals, sections: ColumnValues, names: list[str]) -> Iterator[Check]:
    """Sections may be income and costs. Only a total of them all says that they add up."""
    values, empty = sections.values, {*body.empty_in(body.measures.values())}
    kinds = dict.fromkeys(values[at] for at in compress(range(body.size), body.counted) if at not in empty)
    if len(kinds) > 1 and not any(map(totals.covers_all, totals.spans)):
        yield Check(
            f"The rows are in sections ({listed([one_line(kind, 40) or 'none' for kind in kinds])}) that "
            f"the file does not add together. Filter or group by {identifier(names[0])}.",
            body.measure_names,
            unless=tuple(names),
        )


def of_categories(body: Body) -> Iterator[Check]:
    """Columns that a sum must be grouped by: of currencies, or with a value that totals the others."""
    amounts = body.measure_names
    for column, reading in body.own.items():
        kinds, name = reading.kinds, body.names[column]
        if reading.type != "text" or not amounts or not 1 < len(kinds) < _MAX_CATEGORIES:
            continue
        if all(len(kind) <= 3 for kind in kinds) and sum(map(is_currency, kinds)) * 2 >= len(kinds):
            said = f"The rows are in several currencies ({listed(sorted(kinds))}), so a sum of amounts must"
            yield Check(f"{said} group by {identifier(name)}.", amounts, unless=(name,))
        elif len(kinds) > 2 and (whole := _totalling(reading, body)):
            said = f"The rows where {identifier(name)} is {quoted([whole])} seem to total the others."
            yield Check(f"{said} Filter or group by it, or they are counted twice.", amounts, unless=(name,))


def of_periods(body: Body) -> Iterator[Check]:
    """Statistics often give years, their quarters and their months in one column."""
    columns = [
        at for at, each in body.own.items() if at not in body.measures and not each.type.startswith("date")
    ][:2]
    if not body.measures or not columns or body.size > SMALL:
        return
    rows: dict[str, list[int]] = defaultdict(list)
    for at in compress(range(body.size), body.counted):
        found = _PERIOD.fullmatch(" ".join(filter(None, map(body.row(at).get, columns))).lower())
        if found and (not found["months"] or found["months"] in MONTHS):
            rows[found.lastgroup or "years"].append(at)
    if len(rows) > 1 and sum(map(len, rows.values())) >= body.counted.count(1) * 0.8:
        longer = sorted(
            at for kind in sorted(rows, key=lambda kind: len(rows[kind]))[:-1] for at in rows[kind]
        )
        yield Check(
            f"The rows mix {' and '.join(rows)}, so the same time may be counted twice: "
            f"{body.cited(longer)}.",
            body.measure_names,
            _numbered(body, longer),
        )


def _totalling(column: ColumnValues, body: Body) -> str:
    labels = labels_among(column.kinds)
    if (not labels and body.size > _SEARCHED_ROWS) or len(column.kinds) == column.filled.count(1):
        return ""
    counts = Counter(filter(None, values := column.values))
    for measure in sorted(body.measures.values(), key=lambda each: -precision(each.numbers))[:2]:
        by_kind: dict[str, float] = defaultdict(float)
        for kind, number in zip(values, measure.numbers, strict=True):
            by_kind[kind] += number
        largest = max(by_kind, key=by_kind.__getitem__)
        own, label = by_kind[largest], labels.get(largest)
        rest = sum(by_kind.values()) - own
        tolerance = 0.6 if label in (Label.TOTAL, Label.ALL) else 0.02 if label else 1e-5 * (digits(own) > 3)
        # Such a value comes once with each set of the others.
        is_regular = counts[largest] > 1 and (label or max(counts.values()) == min(counts.values()))
        if tolerance and own and is_regular and math.isclose(own, rest, rel_tol=tolerance):
            return largest
    return ""


def of_ragged_rows(body: Body) -> Iterator[Check]:
    """Rows of a CSV with a separator too many or too few."""
    width, lengths = max(body.layout.headers, default=-1) + 1, body.grid.lengths[body.start :][: body.size]
    if not width or not lengths or {*lengths} == {width}:
        return
    rows = [*compress(range(body.size), body.counted)]
    long = [at for at in rows if lengths[at] > width and max(body.row(at), default=0) >= width]
    if long and len(long) == len(rows) and {lengths[at] for at in rows} == {width + 1}:
        # As R writes a table whose rows have names. Among columns of one name, the shift changes nothing.
        headers = body.layout.headers
        yield Check(
            "Each row has one cell more than the header has names, so each name may belong to the next "
            f"column: {body.cited(rows[:1])}.",
            tuple(body.names[at] for at in range(width + 1) if headers.get(at) != headers.get(at - 1)),
        )
        return
    short = [at for at in rows if lengths[at] < width]
    full = next((body.row(at) for at in rows if lengths[at] >= width), {})
    words = [n for n, each in body.columns.items() if each.type == "text" and not is_figure(full.get(n, ""))]
    # A figure among words. Other short rows only lack their last, empty cells.
    short = [
        at
        for at in short[: _MAX_NAMED_ROWS * (len(short) * 2 <= len(rows))]
        if any(is_figure(body.row(at).get(n, "")) for n in words)
    ]
    for what, found in (("More", long), ("Fewer", short)):
        if found:
            yield Check(
                f"{what} cells than the header has names, so values may stand in the wrong columns "
                f"and sums may be wrong: {body.cited(found)}."
            )
