"""Colours and strike-through that set some rows of a table apart, as opposed to those that decorate it."""

import colorsys
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import compress

from agora_agent.documents.refusals import page_list
from agora_agent.documents.tables.body import Body
from agora_agent.documents.tables.columns import ColumnValues
from agora_agent.documents.tables.grid import STRUCK, Mark, column_letters, listed

# A row of the table's body, and a column.
Place = tuple[int, int]
_MAX_COLUMNS = 20
# The upper end of each hue, in degrees.
_HUES = {
    15: "red",
    42: "orange",
    70: "yellow",
    170: "green",
    255: "blue",
    320: "purple",
    345: "pink",
    361: "red",
}


def colour_of(fill: str, text: str) -> str:
    """What a person would call a cell with these colours, such as "FF0000": "red", "red text" or nothing."""
    if (name := _name(fill)) not in ("", "white"):
        return name
    return f"{name} text" if (name := _name(text)) not in ("", "black") else ""


def is_signal(label: str) -> bool:
    """Whether people use this colour to say something. The others are more often a house style."""
    return label.partition(" ")[0] in ("red", "orange", "yellow", "green")


def _name(rgb: str) -> str:
    try:
        red, green, blue = (channel / 255 for channel in bytes.fromhex(rgb[-6:]))
    except ValueError:
        return ""
    hue, light, _ = colorsys.rgb_to_hls(red, green, blue)
    if max(red, green, blue) - min(red, green, blue) < (0.05 if light > 0.8 else 0.15):
        return "white" if light > 0.97 else "black" if light < 0.3 else "grey"
    return next(name for end, name in _HUES.items() if hue * 360 < end)


def telling_marks(body: Body) -> dict[Mark, set[Place]]:
    """The marked cells in a table's rows of data. A colour says nothing on a whole column, or as banding."""
    if not body.grid.stated.marks:
        return {}
    rows = {body.row_numbers[at]: at for at in compress(range(body.size), body.counted)}
    found: dict[Mark, set[Place]] = defaultdict(set)
    for column in body.columns:
        for mark, by_column in body.grid.stated.marks.items():
            marked = {
                rows[number] for number in by_column.get(body.grid.place_of(column), ()) if number in rows
            }
            is_whole = len(marked) >= len(rows) * 0.9
            if marked and (mark == STRUCK or not is_whole):
                found[mark] |= {(at, column) for at in marked}
    orders = [{at: index for index, at in enumerate(rows.values())}, {at: n for n, at in rows.items()}]
    return {mark: cells for mark, cells in found.items() if not is_banding(mark, cells, orders)}


def is_banding(mark: Mark, cells: set[Place], orders: list[dict[int, int]]) -> bool:
    """Two or three rows can be every other one by chance, and then only a sober colour is taken for it."""
    rows = {at for at, _ in cells}
    if mark == STRUCK or len(rows) < (2 if mark in ("grey", "blue") else 4):
        return False
    alternate = any(len({order[at] % 2 for at in rows}) == 1 for order in orders)
    return alternate and len(rows) >= len(orders[0]) // 2 * 0.8


def _parted(body: Body, cells: set[Place]) -> tuple[set[int], set[Place]]:
    """The rows that are marked from end to end, and the other cells."""
    width = len(body.own.keys() | {column for _, column in cells})
    rows = {at for at, count in Counter(at for at, _ in cells).items() if count >= width * 0.7}
    return rows, {cell for cell in cells if cell[0] not in rows}


def mark_columns(body: Body, marks: dict[Mark, set[Place]]) -> dict[str, ColumnValues]:
    """A column of each row's colours, one for each column that has its own, and one for strike-through."""
    colours = {mark: cells for mark, cells in marks.items() if mark != STRUCK}

    def listing(column: int | None) -> list[str]:
        by_row: list[dict[str, None]] = [{} for _ in range(body.size)]
        for mark, cells in colours.items():
            for at in (at for at, own in cells if column in (None, own)):
                by_row[at][mark] = None
        # A word, and not NULL, so that `<> 'red'` keeps the row.
        return [", ".join(each) or "none" for each in by_row]

    found = {}
    if colours:
        found["_colour"] = ColumnValues("text", listing(None))
        lone = {column for cells in colours.values() for _, column in _parted(body, cells)[1]}
        found |= {
            f"{body.names[at]}_colour": ColumnValues("text", listing(at))
            for at in sorted(lone)[:_MAX_COLUMNS]
        }
    if struck := {at for at, _ in marks.get(STRUCK, ())}:
        found["_struck"] = ColumnValues("boolean", [str(at in struck) for at in range(body.size)])
    return found


def colour_notes(body: Body, marks: dict[Mark, set[Place]]) -> Iterator[str]:
    """Each colour with its rows or cells, and with the cells outside the data that may be its key."""
    grid = body.grid
    for mark, cells in marks.items():
        if mark == STRUCK:
            continue
        rows, lone = _parted(body, cells)
        others = [(body.row_numbers[at], grid.place_of(column)) for at, column in lone]
        for column, numbers in grid.stated.marks[mark].items():
            outside = [n for n in numbers if (at := body.position(n)) is not None and not body.counted[at]]
            others += [(number, column) for number in outside if len(outside) < 3]
        where = [page_list({body.row_numbers[at] for at in rows}, "row")] if rows else []
        where += [listed([f"{column_letters(column)}{row}" for row, column in sorted(others)], 60)] * bool(
            others
        )
        text = "; ".join(where)
        label = f"In {mark}" if mark.endswith("text") else f"Filled {mark}"
        yield f"{label}: {text if len(text) < 600 else text[:600].rpartition(',')[0] + ' and more'}."
