"""Rows that sum up others. A word says that a row may be one, and arithmetic says that it is."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from math import isclose

from agora_agent.documents.tables.columns import Reading, sample_of
from agora_agent.documents.tables.grid import Value
from agora_agent.documents.tables.numbers import is_missing

_TOTAL = (
    r"(?:(?:grand|sub|sous|net)[- ]?)?tota(?:l|ls|le|les|al|ux|lt)|total (?:général|general|geral)"
    r"|sum|summa|suma"
    r"|(?:gesamt|zwischen|end)?summe|(?:ins)?gesamt|(?:gesamt|teil)?ergebnis|somme|soma|razem|celkem|toplam"
    r"|yhteensä|i alt|összesen|(?:общий )?итого?|всего|المجموع|الإجمالي"
    r"|総?合[計计]|[総总總小][計计]|[汇匯]总|集計|합계|총계|소계"
)
# Such a row is worked out from others, but is not their sum.
_DERIVED = (
    r"(?:opening|closing|beginning|ending) balance|(?:balance )?(?:brought|carried) forward"
    r"|(?:anfangs|end)saldo"
    r"|(?:net|gross|operating)(?: \w+)? (?:income|profit|loss|margin|earnings)|ebit(?:da)?"
)
_STATISTIC = (
    r"average|avg|mean|median|min|minimum|max|maximum|count|durchschnitt|mittelwert|moyenne|promedio|平均"
    rf"|{_DERIVED}"
)
_MENTION = re.compile(rf"\b(?:{_TOTAL}|{_STATISTIC})\b|^(?:all|overall)\W*$|(?:[計计]|汇总)$")
_ONLY_TOTAL = re.compile(rf"\W*(?:{_TOTAL})(?: \(.*\)|: .*)?\W*")
_LIKE_A_TOTAL = re.compile(rf"\W*(?:{_TOTAL}|{_DERIVED})\b.*|.*\b(?:{_TOTAL})\W*")
_ONLY_STATISTIC = re.compile(rf"\W*(?:{_STATISTIC})\W*")
_ALSO_A_NAME = re.compile(rf"(?!.*\b(?:{_TOTAL})\b).*\b(?:max|min)\b.*")
_LONGEST_LABEL = 60
_LAST_ROWS = 6
SUM = "a total of other rows"


@dataclass
class Totals:
    """Rows are positions in the table's body."""

    # With the reason.
    skipped: dict[int, str] = field(default_factory=dict)
    # Counted, though they may be totals.
    doubtful: list[int] = field(default_factory=list)


def find_totals(
    columns: Sequence[Sequence[Value]], readings: Sequence[Reading], gaps: Sequence[int]
) -> Totals:
    return _Finder(columns, readings, gaps).find() if columns and len(columns[0]) > 1 else Totals()


class _Finder:
    def __init__(
        self, columns: Sequence[Sequence[Value]], readings: Sequence[Reading], gaps: Sequence[int]
    ) -> None:
        self.count = len(columns[0])
        self.gaps = [0, *gaps]
        self.numbers = [each.values for each in readings if each.type in ("integer", "number")]
        self.labels = _labels(columns, readings)
        # The columns that a true row fills, and a total mostly does not.
        self.keys = [each.values for each in readings if _is_key(each)]
        self.words = [each.values for each in readings if each.type == "text" and _is_key(each)]
        self.unnamed = self._unnamed()
        self.suspects = sorted({*self.labels, *self.unnamed})
        self.running = [self._running(values) for values in self.numbers]

    def _unnamed(self) -> set[int]:
        """The rows that lack what names the others. Where many do, it means nothing."""
        keys = (self.words or self.keys)[:1]
        rows = {at for values in keys if None in values for at, value in enumerate(values) if value is None}
        return rows - self.labels.keys() if len(rows) * 3 <= self.count + 1 else set()

    def _running(self, values: Sequence[float | None]) -> list[float]:
        terms = [value or 0 for value in values]
        for at in self.suspects:
            if self._is_sparse(at) and at in self.labels:
                terms[at] = 0
        return [0, *accumulate(terms)]

    def _is_sparse(self, at: int) -> bool:
        return any(values[at] is None for values in self.keys)

    def _words_in(self, at: int) -> int:
        return sum(not is_missing(values[at] or "") for values in self.words)

    def find(self) -> Totals:
        totals, last = Totals(), self.count - 1
        if not self.numbers:
            return totals
        sums = self._sums()
        # Among many rows, a few equal the sum of their neighbours by chance. Real subtotals all do.
        full = {at for at in self.labels if not self._is_sparse(at)}
        for group in (full, self.unnamed):
            if len(group & sums) * 2 < len(group):
                sums -= group - {last}
        for at in self.suspects:
            label = self.labels.get(at, "")
            is_total, is_late = bool(_ONLY_TOTAL.fullmatch(label)), at > last - _LAST_ROWS
            is_apart = self._is_sparse(at) or (is_late and len(self.keys) < 2)
            # A firm named Total has other words in its row.
            is_ending = is_late and self._words_in(at) < 2 and self.labels.keys() >= {*range(at, self.count)}
            if at in sums:
                totals.skipped[at] = SUM
            elif is_total and (self._is_sparse(at) or is_ending):
                totals.skipped[at] = "named a total, though it is not the sum of the rows above"
            elif is_apart and _ONLY_STATISTIC.fullmatch(label) and (self._is_sparse(at) or totals.skipped):
                totals.skipped[at] = "a figure about other rows"
            elif _LIKE_A_TOTAL.fullmatch(label) or (label and is_apart) or (not label and at == last):
                totals.doubtful.append(at)
        self._judge_groups(totals)
        self._judge_the_end(totals)
        return totals

    def _sums(self) -> set[int]:
        """The suspects that equal the rows above them, back to a total, a gap or the top, or those below."""
        found: set[int] = set()
        # What the totals found so far have added to each running sum.
        excess = [0.0] * len(self.numbers)
        previous = -1
        for at, following in zip(self.suspects, [*self.suspects[1:], self.count], strict=False):
            gap = self.gaps[bisect_right(self.gaps, max(at - 1, 0)) - 1]
            is_sure = bool(_ONLY_TOTAL.fullmatch(self.labels.get(at, ""))) or (
                at in self.labels and self._is_sparse(at)
            )
            spans = [(previous + 1, at), (gap, at)]
            if at in self.labels:
                spans += [(at + 1, following), (at + 1, self.count)]
            options = [
                [running[stop] - running[start] for running in self.running]
                for start, stop in spans
                if stop - start >= (1 if is_sure else 2)
            ]
            if at > 1:
                options.append(
                    [running[at] - extra for running, extra in zip(self.running, excess, strict=True)]
                )
            matches = max((self._matches(at, option) for option in options), default=0)
            if matches and (is_sure or matches * 2 >= self._filled(at)):
                found.add(at)
                excess = [
                    extra + run[at + 1] - run[at] for run, extra in zip(self.running, excess, strict=True)
                ]
            if at in found or at in self.labels:
                previous = at
        return found

    def _filled(self, at: int) -> int:
        return sum(bool(values[at]) for values in self.numbers)

    def _matches(self, at: int, sums: Sequence[float]) -> int:
        return sum(
            bool(values[at]) and _is_close(values[at], total)
            for values, total in zip(self.numbers, sums, strict=True)
        )

    def _judge_groups(self, totals: Totals) -> None:
        """Totals that no word marks, as in a pivot table: each group is headed or closed by its own sum."""
        values = max(self.numbers, key=lambda each: sum(abs(value or 0) for value in sample_of(each)))
        rows = [at for at, value in enumerate(values) if value and at not in totals.skipped]
        for order in (rows, rows[::-1]):
            heads = _heads(order, values)
            if not heads or len(heads) * 2 >= len(rows):
                continue
            whole = sum(values[at] or 0 for at in heads)
            agree = [at for at in totals.skipped if _is_close(values[at] or 0, whole)]
            if agree or (len(heads) > 1 and all(map(self._is_sparse, heads))):
                totals.skipped |= dict.fromkeys([*heads, *agree], SUM)
            else:
                totals.doubtful += heads
            return

    def _judge_the_end(self, totals: Totals) -> None:
        """A last row under a name that we do not know, and rows such as VAT between the last totals."""
        last = self.count - 1
        if last >= 2 and last not in totals.skipped:
            sums = [run[last] - sum(run[at + 1] - run[at] for at in totals.skipped) for run in self.running]
            matches = self._matches(last, sums)
            is_mostly = self._is_sparse(last) and matches * 2 > self._filled(last)
            if is_mostly or (last > 2 and 1 < matches == self._filled(last)):
                totals.skipped[last] = SUM
            elif matches and (last > 2 or self._is_sparse(last)):
                totals.doubtful.append(last)
        ends = [at for at in [*totals.skipped, self.gaps[-1] - 1] if at > max(last - _LAST_ROWS, 0)]
        late = range(min(ends, default=last) + 1, self.count)
        totals.doubtful += [at for at in late if self._is_sparse(at) and self._filled(at)]
        totals.doubtful = sorted(set(totals.doubtful) - totals.skipped.keys())


def _is_close(stated: float, total: float) -> bool:
    """A total of rounded figures can be a cent or two out."""
    return isclose(stated, total, rel_tol=1e-9, abs_tol=min(0.025, abs(total) / 500))


def _heads(rows: Sequence[int], values: Sequence[float | None]) -> list[int]:
    """The rows that each equal the run after them, if such runs cover the whole table."""
    heads: list[int] = []
    stated = total = 0.0
    for at in rows:
        value = values[at] or 0
        if stated == 0:
            heads.append(at)
            stated, total = value, 0
        elif _is_close(stated, total := total + value):
            stated = 0
    return [] if stated else heads


def _is_key(reading: Reading) -> bool:
    sample = sample_of(reading.values)
    return sample.count(None) <= max(len(sample) // 10, min(3, len(sample) // 2))


def _labels(columns: Sequence[Sequence[Value]], readings: Sequence[Reading]) -> dict[int, str]:
    """The rows that mention a total, with the cell that does."""
    labels: dict[int, str] = {}
    for cells, reading in zip(columns, readings, strict=True):
        if reading.type == "text":
            words = set(cells)
        elif None in reading.values:
            words = {cell for cell, value in zip(cells, reading.values, strict=True) if value is None}
        else:
            continue
        short = (cell for cell in words if isinstance(cell, str) and len(cell) <= _LONGEST_LABEL)
        if found := {cell for cell in short if _MENTION.search(cell.lower())}:
            labels = {
                at: str(cell).strip().lower() for at, cell in enumerate(cells) if cell in found
            } | labels
    # Max and Min are people, unless they stand at the end among other such words.
    late = {at: label for at, label in labels.items() if at >= len(columns[0]) - _LAST_ROWS}
    return {at: label for at, label in labels.items() if not _ALSO_A_NAME.fullmatch(label)} | (
        late if len(set(late.values())) > 1 else {}
    )
