"""Arithmetic between rows: which of them equal the sum of a run of others."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from operator import add, sub
from typing import NamedTuple

from agora_agent.documents.tables.columns import ColumnValues, sample_of

# More columns add no proof.
_MAX_COLUMNS = 12
_RECENT_STARTS = 8


class Match(NamedTuple):
    # The rows that add up, and how many of them count.
    span: range
    parts: int
    # In how many columns they do, of how many that the row has a figure in.
    hits: int
    filled: int
    # How unlikely that is by chance, as a number of digits.
    evidence: float


class Measure:
    """A column of figures, with 0 for the rows that are taken out."""

    def __init__(self, reading: ColumnValues) -> None:
        self.stated = reading.numbers
        self.values = reading.numbers[:]
        self.total = sum(self.values)
        self.step = 10.0 ** -(6 if reading.scale is None else reading.scale)
        sample = [round(value / self.step) for value in sample_of(self.stated) if 0 < abs(value) < 1e15]
        self.density = len(sample)
        # Published figures are often rounded to 5 or to 1,000.
        self.rounding = self.step * (math.gcd(*sample) if len({*sample}) > 8 else 1)

    @cached_property
    def largest(self) -> float:
        """Once the totals are taken out."""
        return max(map(abs, self.values))

    def agrees(self, stated: float, total: float, parts: int) -> bool:
        """A total of rounded figures can be a little out."""
        units = min(1 + math.sqrt(parts), parts / 2)
        slack = max(min(self.step * units, abs(stated) / 200), min(self.rounding * units, abs(stated) / 1000))
        return math.isclose(stated, total, rel_tol=1e-9, abs_tol=slack * 1.001)


def digits(value: float) -> int:
    """1,200 is as easily hit by chance as 12."""
    return len(f"{abs(value):.9e}".partition("e")[0].replace(".", "").rstrip("0"))


def precision(values: Sequence[float]) -> int:
    return sum(map(digits, sample_of(values)[:30]))


class Sums:
    def __init__(self, readings: Iterable[ColumnValues], counted: bytes | bytearray) -> None:
        self.all = [Measure(reading) for reading in readings]
        best = sorted(self.all, key=lambda measure: -measure.density)[:_MAX_COLUMNS]
        self.measures = sorted(best, key=lambda each: -precision(each.stated))
        self.counted = bytearray(counted)

    def take_out(self, rows: Iterable[int]) -> None:
        for at in rows:
            self.counted[at] = 0
            for measure in self.all:
                measure.total -= measure.values[at]
                measure.values[at] = 0

    def filled(self, at: int) -> int:
        return sum(bool(measure.stated[at]) for measure in self.measures)

    @cached_property
    def largest_row(self) -> int:
        """Once the totals are taken out."""
        return self.measures[0].values.index(max(self.measures[0].values))

    def is_largest(self, at: int) -> bool:
        return any(abs(each.stated[at]) >= each.largest > 0 for each in self.measures)

    def could_total(self, at: int, span: range) -> bool:
        """Whether a row is of the size of these rows' total, in most of its columns."""
        found = []
        for each in self.measures:
            stated, parts = abs(each.stated[at]), [*filter(None, each.values[span.start : span.stop])]
            if stated and len(parts) > 1:
                total, largest = abs(sum(parts)), max(map(abs, parts))
                found.append(stated > max(largest, total * 0.6) or math.isclose(stated, total, rel_tol=0.2))
        return sum(found) * 2 > len(found)

    def is_difference(self, at: int) -> bool:
        """Whether the rows just above give a row: the first less the rest or the last, or their change."""
        for each in self.measures:
            stated, above = abs(each.stated[at]), [*filter(None, each.values[max(0, at - 50) : at])]
            pairs = [(above[0], above[-1]), above[-2:]] if len(above) > 1 else []
            pairs += [(sum(above[:n]), sum(above[n:])) for n in range(1, len(above))]
            for first, second in pairs:
                change = abs(first - second)
                shares = (change / abs(first) * unit for unit in (1, 100) if first)
                if each.agrees(stated, change, 2) or any(abs(n - stated) < stated / 50 for n in shares):
                    return True
        return False

    def totals(self, span: range) -> list[float]:
        if len(span) < len(self.counted) - 100 or len(span) < 1000:
            return [sum(each.values[span.start : span.stop]) for each in self.measures]
        return [
            each.total - sum(each.values[: span.start] + each.values[span.stop :]) for each in self.measures
        ]

    def _is_near(self, at: int, totals: Sequence[float]) -> bool:
        """In any column. This rules out most runs at little cost."""
        for measure, total in zip(self.measures, totals, strict=True):
            if abs(measure.stated[at] - total) < abs(total) / 100:
                return True
        return False

    def match(self, at: int, span: range, totals: Sequence[float], parts: int) -> Match:
        hits = 0
        # Columns in proportion, such as hours and pay, agree together. So they count once.
        by_share: dict[float, float] = {}
        for measure, total in zip(self.measures, totals, strict=True):
            if (stated := measure.stated[at]) and measure.agrees(stated, total, parts):
                hits += 1
                some = [value for value in measure.values[span.start : span[:50].stop] if value]
                if some and stated not in some:
                    evidence = digits(stated) - 0.7 - (not math.isclose(stated, total))
                    share = round(some[0] / stated, 3)
                    by_share[share] = max(0, min(evidence, by_share.get(share, evidence)))
        return Match(span, parts, hits, self.filled(at), sum(by_share.values()))

    def sweep(
        self, rows: Collection[int], edges: Collection[int], accept: Callable[[int, Match], bool], *, up: bool
    ) -> dict[int, Match]:
        """Those of `rows` that total the run before them, going down the table or up. Each is taken out.

        A run starts at one of `edges`, after another total, or wherever one column adds up.
        """
        size, found = len(self.counted), dict[int, Match]()
        # A place is the line between two rows: 0 is above the first.
        place = size if up else 0
        running, count = [0.0] * len(self.measures), 0
        marks, likely = {place: (running, count)}, [place]
        lead, by_lead = self.measures[0], {0: place}
        for stop in sorted({*edges, *rows, *(at + 1 for at in rows)}, reverse=up):
            passed = range(min(place, stop), max(place, stop))
            running = [*map(add, running, self.totals(passed))]
            count += self.counted.count(1, passed.start, passed.stop)
            place, at = stop, stop - up
            marks[place] = running, count
            if place in edges or (place - (not up)) in found:
                likely.append(place)
            if at in rows:
                rest = (running[0] - lead.stated[at]) / lead.rounding
                by_sum = (by_lead.get(round(rest) + off, -1) for off in (0, 1, -1, 2, -2))
                matches = []
                for start in {likely[0], *likely[-_RECENT_STARTS:], *by_sum} & marks.keys():
                    totals, parts = [*map(sub, running, marks[start][0])], count - marks[start][1]
                    if parts > 0 and self._is_near(at, totals):
                        matches.append(self.match(at, range(*sorted((start, place))), totals, parts))
                best = max(matches, key=lambda each: (each.hits, -len(each.span)), default=None)
                if best and best.hits and accept(at, best):
                    found[at] = best
                    self.take_out([at])
                    # Totals nest, so no later run starts inside this one.
                    start = best.span.stop if up else best.span.start
                    while len(marks) > 1 and next(reversed(marks)) != start:
                        marks.popitem()
                    while likely[-1] not in marks:
                        likely.pop()
                    likely.append(next(reversed(marks)))
            by_lead[round(running[0] / lead.rounding)] = place
        return found

    def heads(self, rows: Sequence[int]) -> list[int]:
        """The rows that each equal the run after them, if such runs cover all of `rows`."""
        values = self.measures[0].values
        heads: list[int] = []
        stated = total = 0.0
        for at in rows:
            if stated == 0:
                heads.append(at)
                stated, total = values[at], 0
            elif math.isclose(stated, total := total + values[at]):
                stated = 0
        return [] if stated or not 1 < len(heads) < len(rows) / 2 else heads

    def runs_of(self, whole: Sequence[float]) -> list[int]:
        """The last row of each run that adds up to `whole`, from the top."""
        ends, start, total = [], 0, 0.0
        for at, value in enumerate(self.measures[0].values):
            total += value
            if value and whole[0] and self.measures[0].agrees(whole[0], total, at + 1 - start):
                found = zip(self.measures, whole, self.totals(range(start, at + 1)), strict=True)
                agree = [each.agrees(stated, sum_, at + 1 - start) for each, stated, sum_ in found if stated]
                if sum(agree) * 2 >= len(agree):
                    ends.append(at)
                    start, total = at + 1, 0.0
        return ends
