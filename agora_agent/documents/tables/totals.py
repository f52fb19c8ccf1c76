"""Rows that total others. A word or a formula says that a row may be one, and arithmetic that it is."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import compress, pairwise

from agora_agent.documents.tables.body import Body
from agora_agent.documents.tables.clues import Clues
from agora_agent.documents.tables.labels import SUM_WORDS, Label
from agora_agent.documents.tables.sums import Match, Sums

_LAST_ROWS = 6
_FEW_ROWS = 3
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
    clues = Clues(body, headings)
    totals = _find(clues, skipped := _not_data(clues))
    # The file's own total settles a doubt, if it agrees once the doubtful rows are left out.
    if totals.doubtful and (disagreeing := totals.with_reason(NO_SUM)):
        without = _find(clues, skipped | dict.fromkeys(totals.doubtful, "left out by the file's own total"))
        if len(without.with_reason(NO_SUM)) < len(disagreeing):
            return without
    return totals


def _not_data(clues: Clues) -> dict[int, str]:
    """What the words alone settle."""
    found = {at: STATISTIC for at, adds in clues.formulas.items() if not adds}
    for at, label in sorted(clues.labels.items()):
        is_after = any(row in clues.sure or row in found for row in range(at - 2, at))
        if label is Label.PART and at - 1 not in clues.sure:
            found[at] = PART
        elif (label is Label.STATISTIC and at in clues.sparse) or (
            label in (Label.STATISTIC, Label.EXTREME) and is_after and at > clues.last - _LAST_ROWS
        ):
            found[at] = STATISTIC
    return found


def _find(clues: Clues, skipped: dict[int, str]) -> Totals:
    parents, levels = clues.parents(), clues.levels
    closers = {at for at in levels if levels.get(at - 1, 0) > levels[at]}
    named = clues.labelled(*SUM_WORDS, Label.DERIVED, Label.DIFFERENCE)
    kinds = [kind - clues.sure - skipped.keys() for kind in (named, clues.unnamed, {*parents}, closers)]
    sums, matches = _match(clues, skipped, set().union(*kinds))
    # Among many rows, a few equal the sum of their neighbours by chance. Real subtotals all do.
    marked = set().union(*(kind for kind in kinds if len(kind & matches.keys()) * 2 >= len(kind)))
    found = named & matches.keys()
    marked |= {at for at in found if matches[at].evidence > 3}
    marked -= {at for at in found if len(found) == 1 and matches[at].evidence < 1 and clues.names_in(at)}
    if any(at in matches for kind in kinds for at in kind - marked):
        sums, matches = _match(clues, skipped, marked)
    doubtful, are_proven = _heads(clues, sums, matches)
    if are_proven:
        marked, doubtful = marked | doubtful, set()
        sums, matches = _match(clues, skipped, marked)
    if unproven := {at for at in matches.keys() - marked if not _is_proven(clues, at, matches)}:
        doubtful |= unproven
        sums, matches = _match(clues, skipped, marked, unproven)
    spans = {at: match.span for at, match in matches.items()}
    totals = Totals(sums, skipped | dict.fromkeys(matches, SUM), spans, doubtful, is_list=clues.is_list)
    for at in sorted(clues.sure - totals.skipped.keys()):
        _judge_unmatched(clues, at, totals)
    lead = sums.measures[0]
    for at, parts in parents.items():
        if at not in totals.skipped and abs(lead.stated[at]) >= abs(sum(lead.values[n] for n in parts)) > 0:
            totals.indented.update(parts)
    doubtful |= _suspects(clues, totals)
    totals.doubtful = {at for at in doubtful - totals.skipped.keys() if sums.filled(at)}
    return totals if len(totals.skipped) < clues.count else Totals(sums, doubtful={*totals.skipped})


def _match(
    clues: Clues, skipped: Collection[int], marked: set[int], barred: Collection[int] = ()
) -> tuple[Sums, dict[int, Match]]:
    sums = Sums(clues.body.measures.values(), clues.body.counted)
    sums.take_out([*skipped, *clues.sure])
    count, derived = sums.counted.count(1), sorted(clues.labelled(Label.DERIVED, Label.DIFFERENCE))[:100]

    def accept(at: int, match: Match) -> bool:
        if at in clues.sure:
            return True
        # Takings are the sum of costs and profit, and no total of them.
        if match.span.start > at and any(row in match.span for row in derived):
            return False
        if at in marked:
            is_lone_part = match.hits == match.filled and (at in clues.sparse or at not in clues.unnamed)
            return match.hits * 3 >= match.filled and (match.parts > 1 or is_lone_part)
        if match.parts < 2 or match.hits * 2 < match.filled:
            return False
        if match.parts >= sums.counted.count(1) - 1:
            return match.evidence > (0 if match.parts > 2 and clues.words else 2) or at in clues.sparse
        return bool(clues.words) and match.evidence >= (3 if match.hits > 1 else 5) + math.log10(count)

    others = clues.rows if clues.rows and clues.words and not clues.is_dated else [clues.first, clues.last]
    rows = {*clues.sure, *marked, *others} - {*skipped} - {*barred}
    found: dict[int, Match] = {}
    # Subtotals may stand over their rows, and the grand total under them all.
    for up in (False, True, False):
        before = len(found)
        found |= sums.sweep(rows - found.keys(), clues.edges | found.keys(), accept, up=up)
        if up and len(found) == before:
            break
    return sums, found


def _is_proven(clues: Clues, at: int, matches: dict[int, Match]) -> bool:
    """A row that nothing but arithmetic marks needs more of it."""
    match = matches[at]
    if at in clues.sure or at in clues.sparse:
        return True
    if clues.is_list or not clues.words:
        return match.evidence > 15 and match.parts > 2
    if match.parts + len(clues.sure | matches.keys()) >= clues.count:
        return ((match.evidence > 3 or at in clues.set_apart) and match.parts > 2) or len(matches) > 2
    return len(matches) > 1 or match.evidence > 8


def _heads(clues: Clues, sums: Sums, matches: dict[int, Match]) -> tuple[set[int], bool]:
    """Totals that no word marks, as in a pivot table: each group is headed or closed by its own sum.

    They are proven where they add up to another total.
    """
    if clues.is_list or not clues.words:
        return set(), False
    lead = sums.measures[0]
    rows = [*compress(range(len(lead.values)), lead.values)]
    for root, rest in (([], rows), (rows[:1], rows[1:]), (rows[-1:], rows[:-1])):
        for heads in filter(None, map(sums.heads, (rest, rest[::-1]))):
            whole = sum(lead.stated[at] for at in heads)
            if any(math.isclose(lead.stated[at], whole) for at in root or clues.sure - matches.keys()):
                return {*heads, *root}, True
            if not root and not any(len(match.span) >= len(rows) for match in matches.values()):
                return {*heads}, False
    return set(), False


def _judge_unmatched(clues: Clues, at: int, totals: Totals) -> None:
    """A row that is called a total, and is the sum of nothing."""
    is_edge = at > clues.last - _LAST_ROWS or at == clues.first or at + 1 in clues.edges
    if not totals.sums.filled(at):
        totals.skipped[at] = SUM
    elif at in clues.formulas and clues.labels.get(at) not in SUM_WORDS:
        totals.skipped[at] = DERIVED
    elif at in clues.formulas or at in clues.sparse or (is_edge and totals.sums.is_largest(at)):
        totals.skipped[at] = NO_SUM
    elif totals.sums.is_largest(at) or totals.spans or at == clues.last:
        totals.doubtful.add(at)


def _suspects(clues: Clues, totals: Totals) -> set[int]:
    """Rows that look worked out, though the arithmetic does not show it."""
    sums, ends = totals.sums, {clues.first, clues.last}
    is_report = bool(totals.skipped) and not clues.is_list
    found = clues.labelled(Label.DERIVED)
    # "Change" and "Balance" are topics too.
    is_account = is_report or clues.is_dated or found
    found |= {
        at
        for at in clues.labelled(Label.DIFFERENCE)
        if is_account or at in clues.sparse or at in clues.set_apart or sums.is_difference(at)
    }
    if clues.is_list or len(found) * 2 > sums.counted.count(1):
        found &= clues.sparse | ends
    found |= {at for at in clues.labelled(Label.MENTION, Label.TITLE) if is_report and sums.is_largest(at)}
    found |= {
        at for at in clues.labelled(Label.STATISTIC) & {*ends, clues.last - 1} if not clues.names_in(at)
    }
    found |= {at for at in (*ends, sums.largest_row) if _is_like_the_sum(clues, at, sums)}
    found |= {*clues.labelled(Label.PART), *totals.indented, *_unlabelled(clues, totals)}
    # The file itself counts the rows that one of its totals covers.
    wholes = [span for at, span in totals.spans.items() if len(totals.spans) > 1 or totals.covers_all(at)]
    found = {at for at in found if not any(at in span for span in wholes)}
    # Rows such as VAT, after the last total or between the last two.
    breaks = (*totals.skipped, max(clues.body.gaps, default=0) - 1)
    end = min((at for at in breaks if at > max(clues.first, clues.last - _LAST_ROWS)), default=clues.last)
    return found | {
        at for at in range(end + 1, clues.last + 1) if at in clues.sparse and clues.names_in(at) < 2
    }


def _unlabelled(clues: Clues, totals: Totals) -> set[int]:
    """The few rows that have no name, and those that are set apart and of the size of a total."""
    rows, blank = (clues.blank | clues.set_apart) - totals.skipped.keys(), clues.blank - totals.skipped.keys()
    stops = sorted({-1, clues.body.size, *rows, *totals.skipped})
    # A total stands under its rows, or else at the top.
    runs = {
        at: range(above + 1, below)
        for above, below in pairwise(stops)
        for at in (below, above)
        if at == below or at == clues.first
    }
    large = {at for at in rows if totals.sums.could_total(at, runs[at])}
    # Among many such rows, some are that large by chance.
    found = large if len(rows) <= max(len(large) * 2, _FEW_ROWS) else large & {clues.first, clues.last}
    return found | (blank if len(blank) <= _FEW_ROWS else set())


def _is_like_the_sum(clues: Clues, at: int, sums: Sums) -> bool:
    """Whether a row comes close to the sum of all others."""
    if at == clues.last and at in clues.unnamed and not clues.names_in(at) and sums.is_largest(at):
        return True
    is_named = clues.labels.get(at) in (Label.TOTAL, Label.MENTION, Label.ALL) or at in clues.unnamed
    count, filled = sums.counted.count(1), [each for each in sums.measures if each.stated[at]]
    is_telling = clues.words and not clues.is_list and count * len(filled) > 6 and count > 3
    if count < 3 or not (is_named or is_telling or clues.labels.get(at) is Label.TITLE):
        return False
    is_likely = at in clues.labels or (len(filled) > 1 and at in (clues.first, clues.last))
    tolerance = 0.2 if is_named else 0.02 if is_likely else 0.002
    near = sum(math.isclose(m.stated[at], m.total - m.values[at], rel_tol=tolerance) for m in filled)
    return near * 2 + is_named > len(filled) > 0
