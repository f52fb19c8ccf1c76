"""What to try when a provider refuses a request.

Providers seldom say which file they refused, and each says it in its own words, so the words decide nothing.
The first request to pass is the one that is answered, so the rungs go from the least loss to the most. Each
changes one thing about the refused request, and a rung that passes has therefore proved something.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from agora_agent.llm.delivery.sent import SentFile

# Text that is shorter than this is not what overflows a window.
_LONG_TEXT_TOKENS = 3000
# No server refuses a request for so few bytes.
_FEW_BYTES = 100_000


@dataclass(frozen=True)
class Restraint:
    """What a model may get of one file."""

    # As a document, audio or video part.
    native: bool = True
    pictures: int | None = None
    whole: bool = True
    shown: bool = True
    by_url: bool = True

    def __and__(self, other: "Restraint") -> "Restraint":
        counts = [count for count in (self.pictures, other.pictures) if count is not None]
        return Restraint(
            self.native and other.native,
            min(counts, default=None),
            self.whole and other.whole,
            self.shown and other.shown,
            self.by_url and other.by_url,
        )


Restraints = Mapping[str, Restraint]


@dataclass(frozen=True)
class Rung:
    """How a request differs from the one that was refused."""

    inline: bool = False
    without_tools: bool = False
    # By media id.
    restraints: Restraints = field(default_factory=dict)


def ladder(sent: Sequence[SentFile], new: Collection[str], words: str, may_drop_tools: bool) -> list[Rung]:
    """`new` are the files that the model has not yet answered about. `words` are the refusal's."""
    shown = [file for file in sent if file.form != "placeholder"]
    if not shown and not may_drop_tools:
        return []
    # First the same files again, as bytes. If that passes, no file was at fault.
    rungs = [Rung(inline=True), Rung(inline=True, without_tools=may_drop_tools)]
    rungs += [replace(rungs[1], restraints=each) for each in _restraints(shown, new, words) if each]
    return [rung for index, rung in enumerate(rungs) if rung not in rungs[:index]]


def _restraints(shown: Sequence[SentFile], new: Collection[str], words: str) -> Iterator[Restraints]:
    documents = [file for file in shown if any(not part.is_picture for part in file.natives)]
    yield _each((file for file in documents if file.media.id in new), Restraint(native=False))
    yield _each(documents, Restraint(native=False))
    long = (f for f in shown if f.form == "text" and not f.is_excerpt and f.tokens > _LONG_TEXT_TOKENS)
    yield _each(long, Restraint(whole=False))

    pictures = [(file.media.id, part.size) for file in shown for part in file.natives if part.is_picture]
    counts = Counter(media_id for media_id, _ in pictures)
    for kept in _fewer(pictures, new, words):
        left = Counter(media_id for media_id, _ in kept)
        yield {key: Restraint(pictures=left[key]) for key in counts if left[key] < counts[key]}

    if documents and pictures:
        yield _each((file for file in shown if file.natives), Restraint(native=False, pictures=0))
    with_text = [file for file in shown if file in documents or len(file.natives) < len(file.parts)]
    yield _each((file for file in with_text if file.media.id in new), Restraint(shown=False))
    if with_text:
        yield _each(shown, Restraint(shown=False))


def _fewer(
    pictures: list[tuple[str, int]], new: Collection[str], words: str
) -> Iterator[list[tuple[str, int]]]:
    """Which pictures to keep. The newest go only after as few or fewer of the newest were refused too."""
    old = [picture for picture in pictures if picture[0] not in new]
    fresh = [picture for picture in pictures if picture[0] in new]
    half = len(fresh) // 2
    # A limit on their number is usually in the refusal. A wrong guess costs one call.
    stated = [int(word) for word in _words(words) if word.isdecimal() and len(word) < 6]
    count = max((number for number in stated if 0 < number < len(pictures)), default=0)
    if not count:
        count = max(len(old), len(fresh)) if old and fresh else max(1, len(pictures) // 2)
    yield pictures[-count:]
    for kept in [old + fresh[half:], old + fresh[:half], old] if half else [old]:
        if kept and kept != pictures[-len(kept) :]:
            newest = pictures[-min(count, len(kept)) :]
            # The limit may be on their bytes.
            while newest[1:] and _size(newest) > max(_size(kept), _FEW_BYTES):
                newest = newest[1:]
            yield newest
            yield kept
    yield pictures[-1:]
    yield []


def _words(text: str) -> list[str]:
    return [word.strip("\"'.,;:()[]{}") for word in text.split()]


def _size(pictures: Iterable[tuple[str, int]]) -> int:
    return sum(size for _, size in pictures)


def _each(files: Iterable[SentFile], restraint: Restraint) -> Restraints:
    return {file.media.id: restraint for file in files}
