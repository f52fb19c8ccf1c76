"""What is drawn on a page besides its words, and which pages have to be seen for it."""

import ctypes
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import Any, NamedTuple

from pypdfium2 import PdfMatrix, PdfPage, raw

from agora_agent.documents.contents import Look
from agora_agent.documents.readers.pdf.page import Box, Page, Rule
from agora_agent.documents.readers.symbols import has_unread

Colour = tuple[int, int, int]
Point = tuple[float, float]

# Shares of the page.
_WHOLE_PAGE, SCAN, _FIGURE, _CURVE = 0.7, 0.5, 0.02, 0.01
_STAMP_CHARS = 80
_RULE_POINTS, _THICKEST_RULE = 3, 8
_CHART_SHAPES = 3
_PLOT_POINTS = 40
_STATIONERY_PAGES = 3
_MAX_NESTING = 15
_MAX_SEGMENTS = 2000
_UNPAINTED = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)
# Of 255 levels.
_FAINTEST, _PALE = 16, 200


class Painted(NamedTuple):
    """A run of text, a shape or an image."""

    kind: int
    handle: Any
    box: Box
    # What fills it. An image, an outline and invisible text have none.
    colour: Colour | None = None
    is_curve: bool = False
    is_outlined: bool = False
    # Of a curve.
    points: int = 0


@dataclass
class Drawing:
    # In the order of painting, without the rules.
    objects: list[Painted] = field(default_factory=list)
    shapes: list[Painted] = field(default_factory=list)
    level: list[Rule] = field(default_factory=list)
    upright: list[Rule] = field(default_factory=list)
    # The share of the page that each image covers, by a digest of its bytes.
    images: dict[bytes, float] = field(default_factory=dict)
    large_curves: list[Box] = field(default_factory=list)

    def needs_picture(self, *, beside_tables: bool) -> bool:
        """A table's shading is made of shapes too, but is pale, or of one colour. Red rows mean something."""
        if self.large_curves or (beside_tables and any(is_red(shape.colour) for shape in self.shapes)):
            return True
        if len(self.shapes) < _CHART_SHAPES:
            return False
        colours = {shape.colour for shape in self.shapes if shape.colour and 0 < min(shape.colour) < _PALE}
        return not beside_tables or len(colours) > 1 or _are_bars(self.shapes)

    def has_chart_in(self, box: Box) -> bool:
        inside = [shape for shape in self.shapes if box.holds_centre_of(shape.box)]
        return any(map(box.holds_centre_of, self.large_curves)) or _are_bars(inside)

    def add_rule(self, box: Box) -> None:
        if box.height <= _RULE_POINTS and box.width > box.height:
            self.level.append(Rule((box.bottom + box.top) / 2, box.left, box.right))
        elif box.width <= _RULE_POINTS:
            self.upright.append(Rule((box.left + box.right) / 2, box.bottom, box.top))


def drawing_of(page: PdfPage, to_upright: PdfMatrix) -> Drawing:
    width, height = page.get_size()
    area, drawing = max(width * height, 1e-6), Drawing()
    slivers: list[tuple[Box, Colour | None]] = []
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    for kind, item, placing in _objects(page.raw, None if to_upright == PdfMatrix() else to_upright, 0):
        if not raw.FPDFPageObj_GetBounds(item, left, bottom, right, top):
            continue
        box = Box(left.value, bottom.value, right.value, top.value)
        box = Box(*placing.on_rect(*box)) if placing else box
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            is_painted = raw.FPDFTextObj_GetTextRenderMode(item) not in _UNPAINTED
            drawing.objects.append(Painted(kind, item, box, _fill_colour(item) if is_painted else None))
        elif box.height <= _RULE_POINTS and raw.FPDFPath_CountSegments(item) <= 5:
            drawing.add_rule(box)
        elif box.width <= _RULE_POINTS:
            slivers.append((box, _fill_colour(item) if _draw_mode(item) == (True, False) else None))
        elif kind == raw.FPDF_PAGEOBJ_IMAGE:
            digest = _digest(item)
            drawing.images[digest] = drawing.images.get(digest, 0) + box.width * box.height / area
            drawing.objects.append(Painted(kind, item, box))
        else:
            for shape in _shapes(Painted(kind, item, box), placing, drawing):
                drawing.objects.append(shape)
                if (share := shape.box.width * shape.box.height / area) < SCAN:
                    drawing.shapes.append(shape)
                    if shape.is_curve and (
                        share > _CURVE or (shape.is_outlined and box.width > _PLOT_POINTS)
                    ):
                        drawing.large_curves.append(box)
    # A narrow piece of a row's shading is no rule.
    shades = {shape.colour for shape in drawing.shapes if shape.colour and max(shape.colour) > _PALE}
    for box, colour in slivers:
        if colour not in shades:
            drawing.add_rule(box)
    return drawing


def is_red(colour: Colour | None) -> bool:
    return bool(colour and colour[0] - max(colour[1:]) > 40 + 2 * abs(colour[1] - colour[2]))


def looks_of(pages: list[Page]) -> list[Look | None]:
    """An image that is behind different words on several pages is stationery, and not content."""
    wordings = defaultdict(set)
    for page in pages:
        wording = hash(re.sub(r"\d+", "", page.text)) if page.images else 0
        for digest in page.images:
            wordings[digest].add(wording)
    stationery = {digest for digest, seen in wordings.items() if len(seen) >= _STATIONERY_PAGES}
    return [_look(page, stationery) for page in pages]


def _look(page: Page, stationery: set[bytes]) -> Look | None:
    pictured = sum(share for digest, share in page.images.items() if digest not in stationery)
    if page.is_garbled or (not page.blocks and (page.images or page.has_shapes)):
        return "scan"
    # Whatever was typed on it since. A figure leaves room for a running head and a caption.
    if pictured > (SCAN if len(page.text) < _STAMP_CHARS else _WHOLE_PAGE) and not page.has_ocr_layer:
        return "scan"
    return "figure" if pictured > _FIGURE or page.needs_picture or has_unread(page.text) else None


def _are_bars(shapes: list[Painted]) -> bool:
    """Bars are equally thick and end where they like. Shaded cells end where those in other rows do."""
    filled: set[Any] = {
        (each.colour, *map(round, each.box)) for each in shapes if each.colour and min(each.colour) < _PALE
    }
    for boxes in (
        filled,
        {(colour, bottom, left, top, right) for colour, left, bottom, right, top in filled},
    ):
        # By colour and row, with pieces that touch put together.
        runs: dict[tuple[Any, ...], list[tuple[int, int]]] = defaultdict(list)
        for colour, left, bottom, right, top in sorted(boxes):
            run = runs[colour, bottom, top]
            run.append((run.pop()[0], right) if run and left <= run[-1][1] + _RULE_POINTS else (left, right))
        extents = Counter(chain.from_iterable(runs.values()))
        odd = {
            (bottom, top) for (_, bottom, top), run in runs.items() if any(extents[each] == 1 for each in run)
        }
        alike = Counter(top - bottom + rounding for bottom, top in odd for rounding in (0, 1))
        if max(alike.values(), default=0) >= _CHART_SHAPES and 3 * len(extents) > extents.total():
            return True
    return False


def _objects(holder: Any, placing: PdfMatrix | None, depth: int) -> Iterator[tuple[int, Any, Any]]:
    """Each object's kind and handle, and what takes its bounds to the upright page, if anything must."""
    count, get = raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject
    if depth:
        count, get = raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject
    for index in range(count(holder)):
        item = get(holder, index)
        kind = raw.FPDFPageObj_GetType(item)
        if kind != raw.FPDF_PAGEOBJ_FORM:
            yield kind, item, placing
        elif depth < _MAX_NESTING:
            yield from _objects(item, _matrix(item, placing), depth + 1)


def _matrix(item: Any, placing: PdfMatrix | None) -> PdfMatrix:
    raw.FPDFPageObj_GetMatrix(item, matrix := raw.FS_MATRIX())
    return PdfMatrix.from_raw(matrix).multiply(placing) if placing else PdfMatrix.from_raw(matrix)


def _fill_colour(item: Any) -> Colour | None:
    red, green, blue, alpha = ctypes.c_uint(), ctypes.c_uint(), ctypes.c_uint(), ctypes.c_uint(255)
    raw.FPDFPageObj_GetFillColor(item, red, green, blue, alpha)
    return (red.value, green.value, blue.value) if alpha.value >= _FAINTEST else None


def _digest(image: Any) -> bytes:
    data = ctypes.create_string_buffer(raw.FPDFImageObj_GetImageDataRaw(image, None, 0))
    raw.FPDFImageObj_GetImageDataRaw(image, data, len(data))
    return hashlib.sha256(data).digest()


def _draw_mode(path: Any) -> tuple[bool, bool]:
    """Whether it is filled, and whether it is outlined."""
    raw.FPDFPath_GetDrawMode(path, fill := ctypes.c_int(), stroke := ctypes.c_int())
    return bool(fill.value), bool(stroke.value)


def _shapes(path: Painted, placing: PdfMatrix | None, drawing: Drawing) -> list[Painted]:
    """Adds its rules to `drawing`. A path is one curve if much of it slants, or else a box for each piece."""
    is_filled, is_outlined = _draw_mode(path.handle)
    colour = _fill_colour(path.handle) if is_filled else None
    path = Painted(path.kind, path.handle, path.box, colour, is_outlined=is_outlined)
    if not is_outlined and raw.FPDFPath_CountSegments(path.handle) <= 5:  # Nearly always a rectangle.
        return [path]
    pieces = _subpaths(path.handle, _matrix(path.handle, placing))
    is_ruled = is_outlined and (
        sum(map(len, pieces)) > 2 or min(path.box.width, path.box.height) < _THICKEST_RULE
    )
    slanting = straight = 0.0
    for (x, y), (next_x, next_y) in chain.from_iterable(map(pairwise, pieces)):
        across, down = abs(next_x - x), abs(next_y - y)
        if min(across, down) > 0.01 * max(across, down):
            slanting += across + down
            continue
        straight += across + down
        if is_ruled and across + down > _RULE_POINTS:
            drawing.add_rule(Box(min(x, next_x), min(y, next_y), max(x, next_x), max(y, next_y)))
    if slanting > straight / 4:
        return [path._replace(is_curve=True, points=sum(map(len, pieces)))]
    boxes = [Box.around(Box(x, y, x, y) for x, y in points) for points in pieces]
    for box in () if is_outlined else boxes:
        drawing.add_rule(box)
    return [path._replace(box=box) for box in boxes if min(box.width, box.height) > _RULE_POINTS]


def _subpaths(path: Any, matrix: PdfMatrix) -> list[list[Point]]:
    x, y = ctypes.c_float(), ctypes.c_float()
    subpaths: list[list[Point]] = []
    for index in range(min(raw.FPDFPath_CountSegments(path), _MAX_SEGMENTS)):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        if not subpaths or raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_MOVETO:
            subpaths.append([])
        subpaths[-1].append(matrix.on_point(x.value, y.value))
    return subpaths
