"""Rows that total others. A word or a formula says that a row may be one, and arithmetic that it is."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

from agora_agent.documents.tables.body import Body
from agora_agent.documents.tables.labels import Label, labels_among
from agora_agent.documents.tables.numbers import is_missing
from agora_agent.documents.tables.sums import Match, Sums

# In a longer table, only a row that looks like a total is tried as one.
SMALL = 1500
_LAST_ROWS = 6
_SUM_WORDS = (Label.TOTAL, Label.MENTION, Label.ALL)
SUM = "a total of other rows"
NO_SUM = "named a total, though it is not the sum of the rows above"
DERIVED = "worked out from other rows"
PART = "a part of another row"
STATISTIC = "a figure about other rows"


@dataclass
class Totals:
    """Rows are positions in the table's body."""

    sums: Sums
    # With the reason.
    skipped: dict[int, str] = field(default_factory=dict)
    # The rows that each total is the sum of.
    spans: dict[int, range] = field(default_factory=dict)
    # Counted, though they may be totals, or parts of other rows.
    doubtful: set[int] = field(default_factory=set)
    indented: set[int] = field(default_factory=set)
    # Its rows are records, with a date or several names each, and not the lines of a report.
    is_list: bool = False

    def opens(self, at: int) -> bool:
        return at in self.spans and self.spans[at].start > at

    def covers_all(self, at: int) -> bool:
        span, counted = self.spans[at], self.sums.counted
        return counted.find(1, 0, span.start) == counted.find(1, span.stop) == -1

    def with_reason(self, *reasons: str) -> list[int]:
        return sorted(at for at, reason in self.skipped.items() if reason in reasons)


def find_totals(body: Body, headings: Collection[int]) -> Totals:
    if not body.measures or body.counted.count(1) < 2:
        return Totals(Sums((), body.counted))
    finder = _Finder(body, headings)
    totals = finder.find()
    # The file's own total settles a doubt, if it agrees once the doubtful rows are left out.
    if totals.doubtful and (disagreeing := totals.with_reason(NO_SUM)):
        without = finder.find(dict.fromkeys(totals.doubtful, "left out by the file's own total"))
        if len(without.with_reason(NO_SUM)) < len(disagreeing):
            return without
    return totals


class _Finder:
    def __init__(self, body: Body, headings: Collection[int]) -> None:
        self.body, self.labels, counted = body, dict(body.labels), body.counted
        count = counted.count(1)
        self.first, self.last = counted.find(1), counted.rfind(1)
        self.edges = {0, body.size, *body.gaps, *headings}
        # The columns that a true row fills, and a total mostly does not.
        gappy = max(
            count // 10, min(3, count // 2), sum(label in _SUM_WORDS for label in self.labels.values())
        )
        names = [each for at, each in body.own.items() if at not in body.measures or at == min(body.own)]
        keys = [
            each
            for each in names
            if count - each.filled.count(1) <= gappy + (each is names[0] and bool(self.labels))
        ]
        self.words = {at: each for at, each in body.own.items() if each.type == "text" and each in keys}
        is_dated = any(each.type.startswith("date") for each in keys)
        self.is_list = is_dated or len(self.words) > 2
        self.sparse = {at for each in keys for at in body.empty_in([each])}
        unnamed = body.empty_in([*self.words.values(), *names][:1]) if names else []
        self.unnamed = {*unnamed} - self.labels.keys() if len(unnamed) * 3 <= count + 1 else set()
        rows = [at for at in range(body.size) if counted[at]] if count <= SMALL else []
        self.others = rows if rows and self.words and not is_dated else [self.first, self.last]
        self.levels = {at: body.level(at) for at in rows if not self.is_list or body.grid.stated.levels}
        self.formulas = self._formulas()
        self.sure = {at for at, adds in self.formulas.items() if adds}
        if self.is_list and count > SMALL:
            # A record's description may say anything.
            ends = {*self.sparse, self.first, self.last}
            self.labels = {
                at: label for at, label in self.labels.items() if at in ends or label is Label.TOTAL
            }
        for at, label in self.labels.items():
            is_sparse = at in self.sparse
            is_named = label is Label.TOTAL or (label is Label.MENTION and is_sparse)
            if is_named and self._names_in(at) <= len(self.words) // 3 * is_sparse:
                self.sure.add(at)

    def _formulas(self) -> dict[int, bool]:
        """The rows that the workbook itself works out from others, and whether it adds them."""
        body, stated = self.body, self.body.grid.stated
        found = {at: True for at in map(body.position, stated.total_rows) if at is not None}
        for number, formulas in stated.formulas.items():
            if (at := body.position(number)) is not None:
                own = [
                    formulas.get(body.grid.place_of(n))
                    for n, each in body.measures.items()
                    if each.filled[at]
                ]
                if own.count(None) * 2 <= len(own) > 0:
                    found[at] = own.count(True) >= max(1, own.count(False))
        found = {at: adds for at, adds in found.items() if body.counted[at]}
        return found if len(found) * 3 <= body.counted.count(1) * 2 else {}

    def _names_in(self, at: int) -> int:
        """How many of a row's cells name it. A firm named Total has others in its row."""
        if not (columns := [column for column, each in self.words.items() if each.filled[at]]):
            return 0
        cells = [cell for cell in map(self.body.row(at).get, columns) if cell and not is_missing(cell)]
        return len({*cells} - labels_among(cells).keys())

    def _parents(self) -> dict[int, list[int]]:
        """The rows with further indented rows under them."""
        rows, found = [*self.levels], {}
        for index, at in enumerate(rows[:-1]):
            if self.levels[rows[index + 1]] > self.levels[at]:
                later = rows[index + 1 :]
                stop = next((n for n, row in enumerate(later) if self.levels[row] <= self.levels[at]), None)
                found[at] = later[:stop]
        return found

    def _not_data(self) -> dict[int, str]:
        """What the words alone settle."""
        found = {at: STATISTIC for at, adds in self.formulas.items() if not adds}
        for at, label in sorted(self.labels.items()):
            is_after = any(row in self.sure or row in found for row in range(at - 2, at))
            is_late = at > self.last - _LAST_ROWS
            if label is Label.PART and at - 1 not in self.sure:
                found[at] = PART
            elif (label is Label.STATISTIC and (at in self.sparse or (is_late and is_after))) or (
                label is Label.EXTREME and is_late and is_after
            ):
                found[at] = STATISTIC
        return found

    def find(self, left_out: dict[int, str] | None = None) -> Totals:
        skipped = self._not_data() | (left_out or {})
        parents = self._parents()
        closers = {at for at in self.levels if self.levels.get(at - 1, 0) > self.levels[at]}
        named = {at for at, label in self.labels.items() if label in (*_SUM_WORDS, Label.DERIVED)}
        kinds = [kind - self.sure - skipped.keys() for kind in (named, self.unnamed, {*parents}, closers)]
        sums, matches = self._match(skipped, set().union(*kinds))
        # Among many rows, a few equal the sum of their neighbours by chance. Real subtotals all do.
        marked = set().union(*(kind for kind in kinds if len(kind & matches.keys()) * 2 >= len(kind)))
        found = named & matches.keys()
        marked |= {at for at in found if matches[at].evidence > 3}
        marked -= {at for at in found if len(found) == 1 and matches[at].evidence < 1 and self._names_in(at)}
        if any(at in matches for kind in kinds for at in kind - marked):
            sums, matches = self._match(skipped, marked)
        doubtful: set[int] = set()
        heads, is_proven = self._heads(sums, matches)
        if is_proven:
            sums, matches = self._match(skipped, marked := marked | heads)
        else:
            doubtful = heads
        if unproven := {
            at for at, match in matches.items() if not self._is_proven(at, match, matches, marked)
        }:
            doubtful |= unproven
            sums, matches = self._match(skipped, marked, unproven)
        totals = Totals(sums, skipped | dict.fromkeys(matches, SUM), is_list=self.is_list)
        totals.spans = {at: match.span for at, match in matches.items()}
        for at in sorted(self.sure - totals.skipped.keys()):
            self._judge_unmatched(at, totals)
        totals.doubtful |= doubtful | self._suspects(totals, parents)
        totals.doubtful = {at for at in totals.doubtful - totals.skipped.keys() if sums.filled(at)}
        if len(totals.skipped) >= self.body.counted.count(1):
            return Totals(sums, doubtful={*totals.skipped})
        return totals

    def _match(
        self, skipped: Collection[int], marked: set[int], barred: Collection[int] = ()
    ) -> tuple[Sums, dict[int, Match]]:
        sums = Sums(self.body.measures.values(), self.body.counted)
        sums.take_out([*skipped, *self.sure])
        count = sums.counted.count(1)
        derived = [at for at, label in self.labels.items() if label is Label.DERIVED][:100]

        def accept(at: int, match: Match) -> bool:
            if at in self.sure:
                return True
            # Takings are the sum of costs and profit, and no total of them.
            if match.span.start > at and any(row in match.span for row in derived):
                return False
            if at in marked:
                is_lone_part = match.hits == match.filled and (at in self.sparse or at not in self.unnamed)
                return match.hits * 3 >= match.filled and (match.parts > 1 or is_lone_part)
            if match.parts < 2 or match.hits * 2 < match.filled:
                return False
            if match.parts >= sums.counted.count(1) - 1:
                return match.evidence > (0 if match.parts > 2 and self.words else 2) or at in self.sparse
            return bool(self.words) and match.evidence >= (3 if match.hits > 1 else 5) + math.log10(count)

        rows = {*self.sure, *marked, *self.others} - {*skipped} - {*barred}
        found: dict[int, Match] = {}
        # Subtotals may stand over their rows, and the grand total under them all.
        for up in (False, True, False):
            before = len(found)
            found |= sums.sweep(rows - found.keys(), self.edges | found.keys(), accept, up=up)
            if up and len(found) == before:
                break
        return sums, found

    def _is_proven(self, at: int, match: Match, matches: dict[int, Match], marked: set[int]) -> bool:
        """A row that nothing but arithmetic marks needs more of it."""
        if at in self.sure or at in marked or at in self.sparse:
            return True
        is_whole = match.parts + len(matches) + len(self.sure - matches.keys()) >= self.body.counted.count(1)
        if self.is_list or not self.words:
            return match.evidence > 15 and match.parts > 2
        if is_whole:
            return (match.evidence > 3 and match.parts > 2) or len(matches) > 2
        return len(matches) > 1 or match.evidence > 8

    def _heads(self, sums: Sums, matches: dict[int, Match]) -> tuple[set[int], bool]:
        """Totals that no word marks, as in a pivot table: each group is headed or closed by its own sum.

        They are proven where they add up to another total.
        """
        lead = sums.measures[0]
        if self.is_list or not self.words:
            return set(), False
        rows = [at for at, value in enumerate(lead.values) if value]
        for root in ([], rows[:1], rows[-1:]):
            rest = [at for at in rows if at not in root]
            for heads in filter(None, map(sums.heads, (rest, rest[::-1]))):
                whole = sum(lead.stated[at] for at in heads)
                if any(math.isclose(lead.stated[at], whole) for at in root or self.sure - matches.keys()):
                    return {*heads, *root}, True
                if not root and not any(len(match.span) >= len(rows) for match in matches.values()):
                    return {*heads}, False
        return set(), False

    def _judge_unmatched(self, at: int, totals: Totals) -> None:
        """A row that is called a total, and is the sum of nothing."""
        is_edge = at > self.last - _LAST_ROWS or at == self.first or at + 1 in self.edges
        if not totals.sums.filled(at):
            totals.skipped[at] = SUM
        elif at in self.formulas and self.labels.get(at) not in _SUM_WORDS:
            totals.skipped[at] = DERIVED
        elif at in self.formulas or at in self.sparse or (is_edge and self._is_largest(at, totals.sums)):
            totals.skipped[at] = NO_SUM
        elif self._is_largest(at, totals.sums) or totals.spans or at == self.last:
            totals.doubtful.add(at)

    def _is_largest(self, at: int, sums: Sums) -> bool:
        return any(abs(each.stated[at]) >= each.largest > 0 for each in sums.measures)

    def _suspects(self, totals: Totals, parents: dict[int, list[int]]) -> set[int]:
        """Rows that look worked out, though the arithmetic does not show it."""
        sums, lead = totals.sums, totals.sums.measures[0]
        largest = lead.values.index(max(lead.values))
        is_report = bool(totals.skipped) and not self.is_list
        found = {at for at, label in self.labels.items() if label is Label.DERIVED}
        if self.is_list or len(found) * 2 > sums.counted.count(1):
            found = {at for at in found if at in self.sparse or at in (self.first, self.last)}
        found |= {
            at
            for at, label in self.labels.items()
            if label is Label.MENTION and is_report and self._is_largest(at, sums)
        }
        found |= {at for at, label in self.labels.items() if label is Label.PART}
        edge = (self.first, self.last - 1, self.last)
        found |= {at for at in edge if self.labels.get(at) is Label.STATISTIC and not self._names_in(at)}
        found |= {at for at in (self.first, self.last, largest) if self._is_like_the_sum(at, sums)}
        for at, parts in parents.items():
            if (
                at not in totals.skipped
                and abs(lead.stated[at]) >= abs(sum(lead.values[n] for n in parts)) > 0
            ):
                totals.indented.update(parts)
        found |= totals.indented
        # The file itself counts the rows that one of its totals covers.
        wholes = [span for at, span in totals.spans.items() if len(totals.spans) > 1 or totals.covers_all(at)]
        found = {at for at in found if not any(at in span for span in wholes)}
        # Rows such as VAT, after the last total or between the last two.
        ends = (*totals.skipped, max(self.body.gaps, default=0) - 1)
        end = min((at for at in ends if at > max(self.first, self.last - _LAST_ROWS)), default=self.last)
        late = range(end + 1, self.last + 1)
        return found | {at for at in late if at in self.sparse and self._names_in(at) < 2}

    def _is_like_the_sum(self, at: int, sums: Sums) -> bool:
        """Whether a row comes close to the sum of all others."""
        if at == self.last and at in self.unnamed and not self._names_in(at) and self._is_largest(at, sums):
            return True
        is_named, count = self.labels.get(at) in _SUM_WORDS or at in self.unnamed, sums.counted.count(1)
        filled = [each for each in sums.measures if each.stated[at]]
        if count < 3 or not (
            is_named or (self.words and not self.is_list and count * len(filled) > 6 and count > 3)
        ):
            return False
        tolerance = 0.2 if is_named else 0.02 if len(filled) > 1 and at in (self.first, self.last) else 0.002
        near = sum(math.isclose(m.stated[at], m.total - m.values[at], rel_tol=tolerance) for m in filled)
        return near * 2 + is_named > len(filled) > 0
