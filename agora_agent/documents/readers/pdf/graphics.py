"""What is drawn on a page besides its words, and which pages have to be seen for it."""

import ctypes
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise, product
from typing import Any, NamedTuple

from pypdfium2 import PdfMatrix, PdfPage, raw

from agora_agent.documents.contents import Look
from agora_agent.documents.readers.pdf.page import Box, Caveat, Colour, Page, Point, Rule
from agora_agent.documents.readers.symbols import has_unread

# Shares of the page.
_WHOLE_PAGE, SCAN, _FIGURE, _CURVE = 0.7, 0.5, 0.02, 0.01
_STAMP_CHARS = 80
_RULE_POINTS, _THICKEST_RULE = 3, 8
_CHART_SHAPES, _MAX_BARS = 3, 100
_PLOT_POINTS, _LABEL_GAP = 40, 6
_STATIONERY_PAGES = 3
_MAX_NESTING = 15
_MAX_SEGMENTS, _MAX_BENDS, _MAX_CLIP_POINTS = 2000, 100, 50
# Of 255 levels.
_FAINTEST, _PALE = 16, 200
# PDFium writes its answers into these. Making them anew would take longer than the calls.
_LEFT, _BOTTOM, _RIGHT, _TOP = (ctypes.c_float() for _ in range(4))
_RED, _GREEN, _BLUE, _ALPHA = (ctypes.c_uint() for _ in range(4))
_MarkName, _OPTIONAL = ctypes.c_ushort * 3, "OC\0".encode("utf-16-le")


class Painted(NamedTuple):
    """A shape or an image."""

    kind: int
    box: Box
    # How many runs of text were drawn before it.
    order: int
    # What fills a shape.
    colour: Colour | None = None
    is_outlined: bool = False
    # The pieces of a path of which much slants or bends. Any other shape is a rectangle.
    curves: Sequence[Sequence[Point]] = ()

    @property
    def is_picture(self) -> bool:
        return self.kind in (raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_SHADING)


@dataclass
class Drawing:
    # Each run of text's place in the order of drawing, by its address.
    runs: dict[bytes, int] = field(default_factory=dict)
    # The runs in a group that is clipped, optional or transparent.
    masked: set[bytes] = field(default_factory=set)
    # What can cover text or stand behind it, in that order.
    layers: list[Painted] = field(default_factory=list)
    # Without rules and backgrounds.
    shapes: list[Painted] = field(default_factory=list)
    level: list[Rule] = field(default_factory=list)
    upright: list[Rule] = field(default_factory=list)
    # The share of the page that each image covers, by a digest of its bytes.
    images: dict[bytes, float] = field(default_factory=dict)
    large_curves: list[Box] = field(default_factory=list)

    def covers(self, layer: Painted, run: bytes) -> bool:
        return layer.order > self.runs.get(run, 0)

    def needs_picture(self, *, beside_tables: bool) -> bool:
        """A table's shading is made of shapes too, but is pale, or of one colour."""
        if self.large_curves:
            return True
        if len(self.shapes) < _CHART_SHAPES:
            return count_bars(self.shapes, on_one_base=True) > 1
        strong = _strongly_coloured(self.shapes)
        colours = {shape.colour for shape in strong if shape.colour and min(shape.colour)}
        return not beside_tables or len(colours) > 1 or count_bars(strong) >= _CHART_SHAPES

    def has_chart_in(self, box: Box, *, is_sparse: bool) -> bool:
        """Two bars are enough where the labels leave most cells of a table empty."""
        bars = _strongly_coloured(self._touching(box))
        return (
            any(map(box.holds_centre_of, self.large_curves))
            or count_bars(bars) >= _CHART_SHAPES
            or (is_sparse and count_bars(bars, on_one_base=True) > 1)
        )

    def has_figure_in(self, box: Box) -> bool:
        """Whether more is drawn there than a table needs, which is rules and shading."""
        shapes = self._touching(box)
        images = (each.box for each in self.layers if each.kind == raw.FPDF_PAGEOBJ_IMAGE)
        return (
            any(shape.curves and box.holds_centre_of(shape.box) for shape in shapes)
            or any(box.holds_centre_of(image) and image.width < box.width for image in images)
            or count_bars(_without_cells(shapes), on_one_base=True) > 1
        )

    def _touching(self, box: Box) -> list[Painted]:
        """A bar's label stands just past its end."""
        left, bottom, right, top = box.grown(_LABEL_GAP)
        return [
            shape
            for shape in self.shapes
            if shape.box.left < right
            and shape.box.right > left
            and shape.box.bottom < top
            and shape.box.top > bottom
        ]

    def add_rule(self, box: Box) -> None:
        left, bottom, right, top = box
        if top - bottom <= _RULE_POINTS and right - left > top - bottom:
            self.level.append(Rule((bottom + top) / 2, left, right))
        elif right - left <= _RULE_POINTS:
            self.upright.append(Rule((left + right) / 2, bottom, top))


def drawing_of(page: PdfPage, to_upright: PdfMatrix) -> Drawing:
    width, height = page.get_size()
    area, drawing = max(width * height, 1e-6), Drawing()
    slivers: list[tuple[Box, Colour | None]] = []
    for kind, item, placing in _objects(page.raw, None if to_upright == PdfMatrix() else to_upright, drawing):
        box = Box(*placing.on_rect(*_bounds_of(item))) if placing else _bounds_of(item)
        if box.height <= _RULE_POINTS and raw.FPDFPath_CountSegments(item) <= 5:
            drawing.add_rule(box)
        elif box.width <= _RULE_POINTS:
            slivers.append((box, colour_of(item) if _draw_mode(item) == (True, False) else None))
        elif kind == raw.FPDF_PAGEOBJ_IMAGE:
            digest = _digest(item)
            drawing.images[digest] = drawing.images.get(digest, 0) + box.width * box.height / area
            drawing.layers.append(Painted(kind, box, len(drawing.runs)))
        else:
            for shape in _shapes(kind, item, box, placing, drawing):
                if shape.colour or shape.is_picture:
                    drawing.layers.append(shape)
                if (share := shape.box.width * shape.box.height / area) < SCAN:
                    drawing.shapes.append(shape)
                    if shape.curves and (share > _CURVE or (shape.is_outlined and box.width > _PLOT_POINTS)):
                        drawing.large_curves.append(box)
    # A narrow piece of a row's shading is no rule.
    shades = {shape.colour for shape in drawing.shapes if shape.colour and max(shape.colour) > _PALE}
    for box, colour in slivers:
        if colour not in shades:
            drawing.add_rule(box)
    return drawing


def _bounds_of(item: Any) -> Box:
    raw.FPDFPageObj_GetBounds(item, _LEFT, _BOTTOM, _RIGHT, _TOP)
    return Box(_LEFT.value, _BOTTOM.value, _RIGHT.value, _TOP.value)


def _point_of(segment: Any) -> Point:
    raw.FPDFPathSegment_GetPoint(segment, _LEFT, _BOTTOM)
    return _LEFT.value, _BOTTOM.value


def colour_of(item: Any, *, of_outline: bool = False) -> Colour | None:
    """None if it is transparent."""
    get = raw.FPDFPageObj_GetStrokeColor if of_outline else raw.FPDFPageObj_GetFillColor
    if not get(item, _RED, _GREEN, _BLUE, _ALPHA):
        return 0, 0, 0
    return (_RED.value, _GREEN.value, _BLUE.value) if _ALPHA.value >= _FAINTEST else None


def is_masked(item: Any) -> bool:
    """Whether a clipping path cuts it, or it is optional content, which may be switched off."""
    clip = raw.FPDFPageObj_GetClipPath(item)
    for path in range(raw.FPDFClipPath_CountPaths(clip)):
        count = min(raw.FPDFClipPath_CountPathSegments(clip, path), _MAX_CLIP_POINTS)
        points = [_point_of(raw.FPDFClipPath_GetPathSegment(clip, path, at)) for at in range(count)]
        shown, (left, bottom, right, top) = Box.around_points(points or [(0, 0)]), _bounds_of(item)
        if not (
            shown.left - 2 < left < right < shown.right + 2 and shown.bottom < (bottom + top) / 2 < shown.top
        ):
            return True
    for at in range(raw.FPDFPageObj_CountMarks(item)):
        name, mark = _MarkName(), raw.FPDFPageObj_GetMark(item, at)
        raw.FPDFPageObjMark_GetName(mark, name, len(_OPTIONAL), ctypes.c_ulong())
        if bytes(name) == _OPTIONAL:
            return True
    return False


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
    if Caveat.GARBLED in page.caveats or (not page.blocks and (page.images or page.has_shapes)):
        return "scan"
    # Whatever was typed on it since. A figure leaves room for a running head and a caption.
    if pictured > (SCAN if len(page.text) < _STAMP_CHARS else _WHOLE_PAGE) and not page.is_by_ocr:
        return "scan"
    return "figure" if pictured > _FIGURE or page.needs_picture or has_unread(page.text) else None


def _strongly_coloured(shapes: list[Painted]) -> list[Painted]:
    return [shape for shape in shapes if shape.colour and min(shape.colour) < _PALE]


def _without_cells(shapes: list[Painted]) -> list[Painted]:
    """A shaded cell shares its column with one shape and its row with another. Its text may be shaded too."""
    boxes = {(*map(round, shape.box),) for shape in shapes}
    columns, rows = Counter(box[::2] for box in boxes), Counter(box[1::2] for box in boxes)
    rounded = ((shape, (*map(round, shape.box),)) for shape in shapes)
    others = [shape for shape, box in rounded if columns[box[::2]] == 1 or rows[box[1::2]] == 1]

    def is_backed(shape: Painted) -> bool:
        alike = (each.box for each in shapes if shape.colour and each.colour == shape.colour)
        return any(box.height > shape.box.height + 1 and box.holds_centre_of(shape.box) for box in alike)

    return others if len(others) > _MAX_BARS else [shape for shape in others if not is_backed(shape)]


def count_bars(shapes: list[Painted], *, on_one_base: bool = False) -> int:
    """Bars are equally thick and end where they like. Shaded cells end where those in other rows do."""
    shown = (each for each in shapes if each.is_outlined or min(each.colour or [255]) < 255)
    level: set[Any] = {(each.colour or (), *map(round, each.box)) for each in shown}
    upright = {(colour, bottom, left, top, right) for colour, left, bottom, right, top in level}
    count = 0
    for boxes in (level, upright):
        # By colour and row, with pieces that touch put together.
        rows: dict[tuple[Any, ...], list[tuple[int, int]]] = defaultdict(list)
        for colour, left, bottom, right, top in sorted(boxes):
            row = rows[colour, bottom, top]
            start, end = row.pop() if row and left <= row[-1][1] + _RULE_POINTS else (left, right)
            row.append((start, max(end, right)))
        extents = Counter(chain.from_iterable(rows.values()))
        # By thickness and base. Rounding can make two equal thicknesses differ by a point.
        tips = defaultdict(set)
        for (_, bottom, top), row in rows.items() if 3 * len(extents) > extents.total() else ():
            for extent, thickness in product(row, (top - bottom, top - bottom + 1)):
                for base, tip in (
                    (extent, extent[::-1]) if extents[extent] == 1 or (on_one_base and len(row) == 1) else ()
                ):
                    tips[thickness, tip > base, on_one_base and base].add((bottom, tip))
        for (thickness, *_), bars in tips.items():
            places, ends = map(set, zip(*bars, strict=True))
            # Two rows of cells that touch can differ by chance.
            are_cells = boxes is level and len(places) == 2 and max(places) - min(places) <= thickness + 1
            if max(ends) - min(ends) > _THICKEST_RULE and not are_cells:
                count = max(count, len(places))
    return count


def _objects(holder: Any, placing: Any, drawing: Drawing, depth: int = 0) -> Iterator[tuple[int, Any, Any]]:
    """Each object's kind and handle, and what takes its bounds to the upright page, if anything must.

    Runs of text are only counted in `drawing`. Some files have one for each letter.
    """
    count, get = raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject
    if depth:
        count, get = raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject
    for index in range(count(holder)):
        item = get(holder, index)
        kind = raw.FPDFPageObj_GetType(item)
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            drawing.runs[bytes(item)] = len(drawing.runs)
        elif kind != raw.FPDF_PAGEOBJ_FORM:
            yield kind, item, placing
        elif depth < _MAX_NESTING:
            earlier = len(drawing.runs)
            yield from _objects(item, _matrix(item, placing), drawing, depth + 1)
            if is_masked(item) or not colour_of(item):
                drawing.masked.update(islice(reversed(drawing.runs), len(drawing.runs) - earlier))


def _matrix(item: Any, placing: PdfMatrix | None) -> PdfMatrix:
    raw.FPDFPageObj_GetMatrix(item, matrix := raw.FS_MATRIX())
    return PdfMatrix.from_raw(matrix).multiply(placing) if placing else PdfMatrix.from_raw(matrix)


def _digest(image: Any) -> bytes:
    data = ctypes.create_string_buffer(raw.FPDFImageObj_GetImageDataRaw(image, None, 0))
    raw.FPDFImageObj_GetImageDataRaw(image, data, len(data))
    return hashlib.sha256(data).digest()


def _draw_mode(path: Any) -> tuple[bool, bool]:
    """Whether it is filled, and whether it is outlined."""
    raw.FPDFPath_GetDrawMode(path, fill := ctypes.c_int(), stroke := ctypes.c_int())
    return bool(fill.value), bool(stroke.value)


def _shapes(kind: int, item: Any, box: Box, placing: PdfMatrix | None, drawing: Drawing) -> list[Painted]:
    """Adds its rules to `drawing`. A path is one curve if much of it slants, or else a box for each piece."""
    is_filled, is_outlined = _draw_mode(item)
    path = Painted(kind, box, len(drawing.runs), colour_of(item) if is_filled else None, is_outlined)
    if path.is_picture or (not is_outlined and raw.FPDFPath_CountSegments(item) == 5):  # A rectangle.
        return [path]
    pieces = _subpaths(item, _matrix(item, placing))
    is_ruled = is_outlined and (sum(map(len, pieces)) > 2 or min(box.width, box.height) < _THICKEST_RULE)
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
        return [path._replace(curves=tuple(map(tuple, pieces)))]
    boxes = [*map(Box.around_points, pieces)]
    for each in () if is_outlined else boxes:
        drawing.add_rule(each)
    return [path._replace(box=each) for each in boxes if min(each.width, each.height) > _RULE_POINTS]


def _subpaths(path: Any, matrix: PdfMatrix) -> list[list[Point]]:
    subpaths, bends = list[list[Point]](), 0
    for index in range(min(raw.FPDFPath_CountSegments(path), _MAX_SEGMENTS)):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        if (kind := raw.FPDFPathSegment_GetType(segment)) == raw.FPDF_SEGMENT_MOVETO or not subpaths:
            subpaths.append([])
        subpaths[-1].append(matrix.on_point(*_point_of(segment)))
        bends += kind == raw.FPDF_SEGMENT_BEZIERTO
        # Such as a line of text that is drawn as shapes. It has no rules to find.
        if bends > _MAX_BENDS and 2 * bends > index:
            break
    return subpaths
