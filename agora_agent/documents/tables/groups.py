"""What a report says once for many rows: a heading over them, or a group's name beside the first."""

import re
from bisect import bisect
from collections.abc import Collection
from itertools import compress, pairwise

from agora_agent.documents.tables.body import Body
from agora_agent.documents.tables.columns import is_figure
from agora_agent.documents.tables.labels import Label, group_named_in
from agora_agent.documents.tables.numbers import is_missing
from agora_agent.documents.tables.totals import Totals

# The rows that a name covers, and the name.
Group = tuple[range, str]
_MAX_HEADINGS = 5000
_LIKE_A_HEADING = re.compile(r"(?i)(?:by|nach|par|por) .*|.*[:：]")


def find_headings(body: Body) -> dict[int, dict[int, str]]:
    """The rows that only name the rows below them, with their cells. A row that lacks its figures is none."""
    empty = body.empty_in(body.measures.values()) if body.measures and len(body.own) > 1 else []
    if not 0 < len(empty) < _MAX_HEADINGS:
        return {}
    last = max(each.filled.rfind(1) for each in body.measures.values())
    texts = [column for column, each in body.own.items() if each.type == "text"]
    margin = max(min(body.measures) - 1, min(texts, default=0))
    rows = {at: body.row(at) for at in empty if at < last}
    rows = {
        at: row
        for at, row in rows.items()
        if max(row, default=margin + 1) <= margin
        and not any(is_figure(text) or is_missing(text) for text in row.values())
    }
    figures = body.counted.count(1) - len(empty)
    # The columns that most rows with figures fill.
    shared = {
        n
        for n, each in body.own.items()
        if each.filled.count(1) - sum(map(each.filled.__getitem__, empty)) > figures / 2
    }
    rows = {
        at: row for at, row in rows.items() if sum(column >= min(shared, default=0) for column in row) <= 1
    }

    def is_marked(at: int, row: dict[int, str]) -> bool:
        return (
            min(row) < min(shared, default=0)
            or (len(shared - body.measures.keys()) > 2 and body.counted.find(1) in rows)
            or at in body.gaps
            or _LIKE_A_HEADING.fullmatch(row[max(row)]) is not None
            or body.labels.get(at - 1) in (Label.TOTAL, Label.MENTION, Label.TITLE)
            or body.level(at + 1) > body.level(at)
        )

    if not rows or sum(is_marked(*each) for each in rows.items()) * 2 > len(rows):
        return rows
    names = [name.casefold() for name in body.own[texts[0]].values if name] if texts else []
    starts_at_the_top = body.counted.count(1, 0, min(rows)) <= (min(rows) - 1 in body.labels or len(rows) > 2)
    are_headings = starts_at_the_top and 1 < len(rows) <= figures * 2 / 3 and names != sorted(names)
    return rows if are_headings else {}


def find_groups(body: Body, headings: dict[int, dict[int, str]], totals: Totals) -> dict[int, list[Group]]:
    """The columns that name each group once, and leave it empty in the group's other rows."""
    found: dict[int, list[Group]] = {}
    rows = body.counted.count(1) - len(totals.skipped)
    outer: set[int] = set()
    columns = sorted({*body.own, *(column for row in headings.values() for column in row)})
    for column in columns[:-1]:
        if column not in body.own or body.own[column].filled.count(1) < body.counted.count(1):
            names = {at: row[column] for at, row in headings.items() if column in row}
            cells = body.cells(column)
            named = (at for at in compress(range(body.size), map(str.strip, cells)))
            names |= {at: cells[at] for at in named if at not in totals.skipped or totals.opens(at)}
            empty = rows - sum(at not in totals.skipped and at not in headings for at in names)
            is_first = all(other in found for other in columns if other < column)
            if empty * 5 >= rows and _are_groups(
                body, column, names, outer, headings, empty * 2 >= rows and is_first
            ):
                stops = sorted({*names, *outer, body.size})
                found[column] = [(range(at, stop), names[at]) for at, stop in pairwise(stops) if at in names]
                outer |= names.keys()
        if column in body.measures and column not in found and column != columns[0]:
            break
    return found


def _are_groups(
    body: Body,
    column: int,
    names: dict[int, str],
    outer: set[int],
    headings: Collection[int],
    is_likely: bool,
) -> bool:
    """A column that is merely empty here and there starts anywhere, and says the same thing twice."""
    starts = sorted(names)
    if not starts or any(body.counted[at] and at not in body.labels for at in range(starts[0])):
        return False
    seen: set[str] = set()
    for at in sorted({*starts, *outer}):
        seen = set() if at in outer else seen
        if at in names and names[at] in seen:
            return False
        seen.add(names.get(at, ""))
    if any(at in headings for at in starts):
        return True
    reading = body.own[column]
    members = next(
        (each for n, each in body.own.items() if n > column and each.type in ("text", "date")), None
    )
    if members is None:
        return False
    if column in body.measures:
        # Years and invoice numbers rise, and have the same number of digits. Amounts do not.
        values = [*filter(None, reading.values)]
        if reading.type != "integer" or values != sorted(values) or len({*map(len, values)}) > 1:
            return False
    cells = members.values
    inside = [[*filter(None, cells[at:stop])] for at, stop in pairwise([*starts, body.size])]
    # The same members come again in each group, and once in each.
    is_cycle = all(len({*group}) == len(group) for group in inside) and (
        len({cell for group in inside for cell in group}) * 3 <= sum(map(len, inside)) * 2
    )
    return is_likely or is_cycle


def find_sections(body: Body, headings: dict[int, str], totals: Totals) -> list[str] | None:
    """Each row's section, from the headings and the totals over it. None where there are none."""
    sections: list[Group] = []
    levels = {at: (body.level(at), at + 1 not in headings) for at in headings}
    starts, closing = sorted(headings), sorted(at for at in totals.spans if not totals.opens(at))
    for index, at in enumerate(starts):
        stop = next((other for other in starts[index + 1 :] if levels[other] <= levels[at]), body.size)
        inside = closing[bisect(closing, at) : bisect(closing, stop)]
        stop = next((end for end in inside if totals.spans[end].start <= at + 1), stop)
        sections.append((range(at, stop), headings[at].rstrip(":： ")))
    # Where a row has one name alone, only its subtotal says what it belongs to.
    if len(body.own) - len(body.measures) == 1:
        for at, span in totals.spans.items():
            if not totals.covers_all(at) and (totals.opens(at) or not headings):
                label = next((text for text in body.row(at).values() if not is_figure(text)), "")
                sections.append((span, group_named_in(label) or f"total in row {body.row_numbers[at]}"))
    paths = [""] * body.size if sections else []
    for rows, name in sorted(sections, key=lambda section: -len(section[0])):
        for at in rows:
            paths[at] = f"{paths[at]} / {name[:100]}" if paths[at] else name[:100]
    return paths or None
