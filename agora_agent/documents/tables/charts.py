"""A query's rows as a picture: the first column is the axis, and each other one is a series."""

import io
import math
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from agora_agent.documents.tables.facts import shown
from agora_agent.documents.tables.results import Chart, QueryError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_ROWS = {"bar": 200, "pie": 20, "line": 100_000, "scatter": 100_000}
_MAX_SERIES = 20
_MAX_TICKS = 50
_LONGEST_LABEL = 40


def draw_chart(kind: Chart, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> tuple[bytes, list[str]]:
    """A PNG, and what must be said of it."""
    try:
        from matplotlib import colormaps, rc_context
        from matplotlib.figure import Figure
    except ImportError:
        raise QueryError(
            "This site cannot draw charts. Give the figures as a table, or use save_as."
        ) from None
    if not 0 < len(rows) <= _MAX_ROWS[kind]:
        raise QueryError(f"A {kind} chart takes 1 to {_MAX_ROWS[kind]:,} rows. Group or filter them.")
    if not 1 < len(columns) <= 1 + (1 if kind == "pie" else _MAX_SERIES):
        raise QueryError(
            f"Select the axis, and then up to {_MAX_SERIES} columns of numbers, or one for a pie."
        )
    axis, *others = zip(*rows, strict=True)
    names = [*map(_label, columns)]
    series = [_numbers(name, cells) for name, cells in zip(names[1:], others, strict=True)]
    labels = [*map(_label, axis)]
    families, missing = _fonts_for({*"".join([*names, *labels])})
    with rc_context(
        {
            "font.family": families,
            "text.parse_math": False,
            "axes.formatter.useoffset": False,
            "axes.formatter.limits": (-9, 15),
        }
    ):
        figure = Figure(figsize=(10, 6), layout="constrained")
        axes = figure.subplots()
        axes.set_prop_cycle(color=[colormaps["tab20"](n) for n in (*range(0, 20, 2), *range(1, 20, 2))])
        if kind == "pie":
            _pie(axes, names, labels, series[0])
        else:
            _plot(axes, kind, names, axis, labels, series)
        figure.savefig(picture := io.BytesIO(), format="png", dpi=120)
    said = f"This site has no font for {' '.join(sorted(missing)[:10])}, so the chart shows boxes there."
    return picture.getvalue(), [said] * bool(missing)


def _label(cell: object) -> str:
    text = "(empty)" if cell is None else " ".join(shown(cell).split())
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"


def _numbers(name: str, cells: Sequence[Any]) -> list[float]:
    if not all(isinstance(cell, int | float | Decimal | None) for cell in cells):
        raise QueryError(f"Each column of a chart after the first holds numbers, and {name} does not.")
    return [math.nan if cell is None or not math.isfinite(cell) else float(cell) for cell in cells]


def _pie(axes: "Axes", names: list[str], labels: list[str], values: list[float]) -> None:
    if not all(value >= 0 for value in values) or not any(values):
        raise QueryError("A pie needs a number of 0 or more in each row. Draw bars instead.")
    axes.pie(values, startangle=90, counterclock=False)
    # Beside the pie, where those of thin slices cannot overlap.
    shares = [f"{label}: {value / sum(values):.1%}" for label, value in zip(labels, values, strict=True)]
    axes.legend(axes.patches, shares, loc="center left", bbox_to_anchor=(1, 0.5))
    axes.set_title(names[1])


def _plot(
    axes: "Axes",
    kind: Chart,
    names: list[str],
    axis: Sequence[Any],
    labels: list[str],
    series: list[list[float]],
) -> None:
    is_scale = kind != "bar" and all(isinstance(cell, int | float | Decimal | date) for cell in axis)
    places: Sequence[Any] = (
        [cell if isinstance(cell, date) else float(cell) for cell in axis] if is_scale else range(len(axis))
    )
    drawn: list[Any] = []
    for number, values in enumerate(series):
        if kind == "bar":
            width = 0.8 / len(series)
            drawn.append(axes.bar([at - 0.4 + width * (number + 0.5) for at in places], values, width))
        else:
            points = sorted(zip(places, values, strict=True), key=lambda point: point[0])
            style = "o" if kind == "scatter" else "o-" if len(points) <= _MAX_TICKS else "-"
            drawn += axes.plot(*zip(*points, strict=True), style, markersize=4)
    if not is_scale:
        step = math.ceil(len(labels) / _MAX_TICKS)
        axes.set_xticks(places[::step], labels[::step])
    elif all(isinstance(cell, int) for cell in axis):
        axes.locator_params(axis="x", integer=True)
    if sum(map(len, labels[:_MAX_TICKS])) > 70:
        axes.figure.autofmt_xdate(rotation=45)
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:,.12g}")
    axes.set(xlabel=names[0], ylabel=names[1] if len(series) == 1 else "", axisbelow=True)
    axes.grid(axis="y", alpha=0.3)
    if len(series) > 1:
        axes.legend(drawn, names[1:])


def _fonts_for(characters: set[str]) -> tuple[list[str], set[str]]:
    """The installed fonts that between them have these characters, and the characters that none has."""
    from matplotlib import font_manager

    families = []
    fonts = [
        font
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and "Last Resort" not in font.name
    ]
    for font in sorted(
        fonts, key=lambda each: (each.name != "DejaVu Sans", "Sans" not in each.name, each.name)
    ):
        if characters and font.name not in families:
            face = font_manager.get_font(font.fname)
            if found := {each for each in characters if face.get_char_index(ord(each))}:
                families.append(font.name)
                characters = characters - found
    return families or ["DejaVu Sans"], characters
