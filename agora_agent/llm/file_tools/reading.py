"""What `read_file` gives: a bounded part, what was left out of it, and how to get that. Slow to import."""

import re

from pydantic_ai.exceptions import ToolFailed

from agora_agent.llm.delivery import reasons
from agora_agent.llm.delivery.attached import AttachedFile
from agora_agent.llm.delivery.excerpts import Finder
from agora_agent.llm.delivery.fitting import cut_to_tokens, delimited
from agora_agent.llm.delivery.overview import BYTES_PER_TOKEN, Count
from agora_agent.llm.delivery.pictures import pictures_in

# "7+4000-9" is from 4,000 bytes into line 7, since one line can be longer than a result.
_RANGE = re.compile(r"(\d{1,12})(?:\+(\d{1,12}))?(?:([-–])(\d{0,12}))?")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_NOTE_TOKENS = 100


def read_pages(finder: Finder, asked: str, limit: int, count: Count) -> str:
    file = finder.file
    if not finder.pages:
        raise ToolFailed(
            f'{file.name} has no pages. It has {finder.contents.lines} lines: use lines="1-100".'
        )
    unit, total = finder.pages[0].kind, finder.pages[-1].number or 0
    ranges = [_parse(part, total, unit) for part in asked.split(",")]
    wanted = [s for s in finder.pages if any(first <= (s.number or 0) <= last for first, _, last in ranges)]
    texts: list[str] = []
    notes, left = [], limit - _NOTE_TOKENS
    for section in wanted:
        text = _start_of(file, section.start, section.end, left, count)
        if (stop := section.start + len(text.encode())) < section.end:
            if not texts:
                texts.append(text)
                rest = f"{_position(finder, stop)}-{finder.line_at(section.end - 1)}"
                notes.append(f'Cut short. For the rest of this {unit}, use lines="{rest}".')
            break
        texts.append(text)
        left -= count(text) + 1
    numbers = [section.number or 0 for section in wanted]
    shown, missing = numbers[: len(texts)], numbers[len(texts) :]
    if missing:
        notes.append(f"Left out for length: {reasons.numbered(unit, missing)}. Ask for them next.")
    if pictured := [p.number for p in pictures_in(file) if p.number and p.number in shown]:
        listed = reasons.numbered(unit, pictured)
        notes.append(f"This text lacks what is pictured on {listed}. Use view_file, if you have it.")
    heading = f"{reasons.numbered(unit, shown).capitalize()} of {total}:"
    return "\n".join([heading, delimited(file.name, "\n\n".join(text.strip() for text in texts)), *notes])


def read_lines(finder: Finder, asked: str, limit: int, count: Count) -> str:
    file, total = finder.file, finder.contents.lines
    first, skipped, last = _parse(_THOUSANDS.sub("", asked), total, "line")
    end = finder.line_start(last + 1)
    start = min(finder.line_start(first) + skipped, end)
    text = _start_of(file, start, end, limit - _NOTE_TOKENS, count)
    shown = text.removesuffix("\n")
    through = first + shown.count("\n")
    result = f"Lines {first}-{through} of {total}:\n{delimited(file.name, shown)}"
    if (stop := start + len(text.encode())) < end:
        result += f'\nCut short. To read on, use lines="{_position(finder, stop)}-{last}".'
    return result


def _parse(asked: str, total: int, unit: str) -> tuple[int, int, int]:
    if not (found := _RANGE.fullmatch("".join(asked.split()))):
        raise ToolFailed('Give a number or a range, such as "12" or "12-15".')
    first = int(found[1])
    last = int(found[4] or total) if found[3] else first
    if max(1, first) > min(last, total):
        raise ToolFailed(f"There is no such {unit}. The file has {total}, counted from 1.")
    return max(1, first), int(found[2] or 0), min(last, total)


def _start_of(file: AttachedFile, start: int, end: int, limit: int, count: Count) -> str:
    return cut_to_tokens(file.text(start, min(end, start + max(1, limit) * BYTES_PER_TOKEN)), limit, count)


def _position(finder: Finder, offset: int) -> str:
    line = finder.line_at(offset)
    into = offset - finder.line_start(line)
    return f"{line}+{into}" if into else str(line)
