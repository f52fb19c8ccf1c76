"""What Word, Excel and PowerPoint files have in common: drawings, charts and embedded objects."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from agora_agent.documents.blocks import Block, Paragraph, Parsed, Picture, Source, TableBlock
from agora_agent.documents.readers.office.asides import STRUCK, aside, described, left_out, paragraphs
from agora_agent.documents.readers.office.objects import read_objects
from agora_agent.documents.readers.office.package import Element, Package, attribute, link_id, name_of, opened
from agora_agent.documents.tables.facts import shown

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?")


def check(source: Source) -> None:
    with opened(source) as package:
        package.main_part()


def text_of(element: Element | None) -> str:
    """The words of any part, with a space between paragraphs."""
    found = () if element is None else element.iter("{*}t", "{*}p", "{*}tab", "{*}br")
    return " ".join("".join(_run_text(each) if name_of(each) == "t" else " " for each in found).split())


def _run_text(text: Element) -> str:
    words, is_struck = text.text or "", attribute(text.getprevious(), "strike") not in ("", "noStrike")
    bare = words.strip()
    return words.replace(bare, bare.join(STRUCK), 1) if is_struck and bare else words


def alternative(content: Element) -> Element:
    """A drawing is often stored twice, the second time for older programs. This is the first that is read."""
    readable = ("{*}t", "{*}blip", "{*}imagedata", "{*}chart")
    found = (each for each in content if next(each.iter(*readable), None) is not None)
    return next(found, content[-1] if len(content) else content)


def description_of(properties: Element | None) -> str:
    """A picture's alternative text."""
    return attribute(properties, "descr") or attribute(properties, "alt") or attribute(properties, "title")


def drawn(
    package: Package, part: str, reference: Element, description: str, pictures: list[Picture]
) -> list[Block]:
    """What stands for the picture, chart or SmartArt diagram that an element of a part refers to."""
    name = name_of(reference)
    link = package.links(part).get(attribute(reference, "dm") or link_id(reference))
    if link and name in ("blip", "imagedata"):
        return [Paragraph(package.picture(link.part, description, pictures))]
    if not (link and link.part):
        return []
    if name == "chart":
        return _chart_blocks(package.xml(link.part)) + described(description)
    return paragraphs("\n".join(_diagram_lines(package.xml(link.part)))) + described(description)


def _diagram_lines(diagram: Element) -> Iterator[str]:
    """Each point of a SmartArt diagram under the one that it belongs to, in their order."""
    points = {each.get("modelId"): text_of(each) for each in diagram.iter("{*}pt")}
    children = defaultdict(list)
    links = (each for each in diagram.iter("{*}cxn") if each.get("type", "parOf") == "parOf")
    for link in sorted(links, key=lambda each: int(each.get("srcOrd", 0))):
        children[link.get("srcId")].append(link.get("destId"))
    inner = {key for keys in children.values() for key in keys}
    waiting = [(key, 0) for key in sorted(points, key=inner.__contains__)][::-1]
    while waiting:
        key, depth = waiting.pop()
        if key in points:
            text = points.pop(key)
            yield from [f"{'  ' * depth}- {text}"] if text else []
            waiting += [(each, depth + bool(text)) for each in reversed(children[key])]


def chart_title(chart: Element) -> str:
    titles = [text_of(title) or title.findtext(".//{*}v", "") for title in chart.iter("{*}title")]
    plots = chart.iterfind(".//{*}plotArea/*")
    kinds = [name.removesuffix("Chart") for plot in plots if (name := name_of(plot)).endswith("Chart")]
    title = "; ".join(filter(None, titles))
    return aside(f"Chart{' (' + ', '.join(kinds) + ')' if kinds else ''}{title and ': '}{title}")


def _chart_blocks(chart: Element) -> list[Block]:
    """A chart's title, and the data that it was last drawn from."""
    tables: dict[tuple[str, ...], list[list[str]]] = {}
    for number, series in enumerate(chart.iter("{*}ser"), 1):
        name = series.findtext("{*}tx//{*}v") or f"Series {number}"
        labels = _points(series, "cat") or _points(series, "xVal")
        columns = tables.setdefault(tuple(labels), [["", *labels]])
        columns.append([name, *(_points(series, "val") or _points(series, "yVal"))])
        if sizes := _points(series, "bubbleSize"):
            columns.append([f"{name}, size", *sizes])
    # The newer kinds, such as waterfalls, keep their data apart from their series.
    for data in chart.iterfind("{*}chartData/{*}data"):
        tables[(attribute(data, "id"),)] = [["", *_level(level)] for level in data.iter("{*}lvl")]
    grids = (list(zip_longest(*columns, fillvalue="")) for columns in tables.values())
    return [Paragraph(chart_title(chart)), *map(TableBlock, grids)]


def _points(series: Element, role: str) -> list[str]:
    holder = series.find("{*}" + role)
    if holder is None:
        return []
    levels = list(holder.iter("{*}lvl")) or [holder]
    values = [" ".join(filter(None, row)) for row in zip_longest(*map(_level, levels[::-1]), fillvalue="")]
    code = holder.findtext(".//{*}formatCode")
    if code is None:
        return values
    from agora_agent.documents.readers.office.number_formats import is_date, shown_as

    numbers = {text: float(text) for text in values if _NUMBER.fullmatch(text)}
    if not is_date(code) and "%" not in code:
        return [shown(numbers.get(text, text)) for text in values]
    texts = dict(zip(numbers, shown_as(code, [*numbers.values()]), strict=True))
    return [texts.get(text, text) for text in values]


def _level(holder: Element) -> list[str]:
    """Points by their index. A gap in the data has no point."""
    points = {int(pt.get("idx", 0)): pt.findtext("{*}v") or pt.text or "" for pt in holder.iter("{*}pt")}
    return [points.get(index, "") for index in range(min(max(points, default=-1) + 1, 1_048_576))]


def add_attachments(document: Parsed, source: Source, package: Package, parts: Iterable[str]) -> Parsed:
    """Reads the objects that are embedded in these parts, and names their sound and video."""
    links = [link for part in parts for link in package.links(part).values()]
    objects = dict.fromkeys(link.part for link in links if link.kind in ("package", "oleObject", "aFChunk"))
    read_objects(document, source, ((name, package.read(name)) for name in objects if name))
    recordings = sum(link.kind in ("video", "audio") for link in links)
    document.omissions += left_out(recordings, "recording", "sound and video are not read")
    return document
