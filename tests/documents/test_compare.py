import io
import random
import re
import textwrap

import pytest

from agora_agent import documents
from agora_agent.documents.compare import compare, report
from tests.support import drawn

CLAUSES = [
    f"The tenant of plot {n} pays {n * 7} crowns for water and for the upkeep of the paths."
    for n in range(90)
]


def opened(data, name="a.txt"):
    return documents.open(io.BytesIO(data.encode() if isinstance(data, str) else data), name=name)


def contract(clauses, width, per_page, header="Harbour Lane"):
    lines = textwrap.wrap(" ".join(clauses), width)
    pages = [lines[at : at + per_page] for at in range(0, len(lines), per_page)]
    drawings = [
        b"".join(
            drawn.text_at(50, 750 - 14 * row, line)
            for row, line in enumerate([header, *page, f"Seite {number + 4} von {len(pages)}"])
        )
        for number, page in enumerate(pages, 1)
    ]
    return opened(drawn.pdf_of(drawings), "a.pdf")


def changes(a, b):
    with a, b:
        return [(change.kind, change.before.text, change.after.text) for change in compare(a, b)]


def test_wraps_page_breaks_and_page_numbers_are_no_change():
    assert changes(contract(CLAUSES, 70, 20), contract(CLAUSES, 53, 17)) == []


def test_each_change_has_its_place_in_both():
    new = [*CLAUSES[:10], "Bees are welcome.", *CLAUSES[10:40], *CLAUSES[41:], CLAUSES[20]]
    new.remove(CLAUSES[20])
    new[new.index(CLAUSES[80])] = CLAUSES[80].replace("560", "650")
    with contract(CLAUSES, 70, 20) as a, contract(new, 53, 17, "Quay Road") as b:
        summary, listed, notes = report(a, b, 1, 2000, len)
    assert summary.startswith("Sentences or rows that differ: 1 added, 1 moved, 1 removed, 2 changed.")
    assert (notes, listed.count("Quay Road")) == ([], 1)
    assert (
        f"4. Changed (a: page 5; b: page 8)\na: {CLAUSES[80]}\nb: The tenant of plot 80 pays 650"
        in re.sub(r", printed \d+", "", listed)
    )


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("a.csv", "roof,-1", "roof,1"),
        ("a.log", "took 1 23", "took 12 3"),
        ("a.txt", "It is 1.5.", "It is 15."),
    ],
)
def test_the_smallest_change_to_a_row_or_a_figure_is_found(name, old, new):
    end = "." * name.endswith("txt")
    text = "".join(f"row {n},{n}{end}\n" for n in range(200)) + "{}\n" + f"last,0{end}\n"
    assert changes(opened(text.format(old), name), opened(text.format(new), name)) == [("changed", old, new)]


def test_no_difference_is_lost_among_repeated_sentences():
    chance = random.Random(1)
    for _ in range(20):
        old, new = (
            [f"Rule {chance.randrange(6)} holds." for _ in range(chance.randrange(1, 40))] for _ in "ab"
        )
        found = changes(opened(" ".join(old)), opened(" ".join(new)))
        gone, come = ([change[side] for change in found if change[side]] for side in (1, 2))
        assert sorted(old + come) == sorted(new + gone)


def test_a_long_list_of_changes_says_how_to_go_on():
    with opened(" ".join(CLAUSES)) as a, opened(" ".join(CLAUSES).replace("water", "light")) as b:
        _, listed, notes = report(a, b, 1, 1100, len)
        assert (len(listed) < 1100, notes) == (
            True,
            ["Left out for length: changes 5-90. For them, use start=5."],
        )
        assert report(a, b, 5, 1000, len)[1].startswith("5. Changed")
