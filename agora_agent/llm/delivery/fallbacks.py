"""What to try when a provider refuses a request, and what is learned when that passes.

Providers seldom say which file they refused, and each says it in its own words, so the words decide nothing.
The first request to pass is the one that is answered, so fallbacks go from the least loss to the most. Each
changes one thing about the refused request, and one that passes has therefore proved something.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from urllib.parse import urlsplit

from agora_agent.llm.delivery.plan import Restriction
from agora_agent.llm.delivery.render import RenderedFile
from agora_agent.llm.providers.capability_cache import CapabilityCache

# Text that is shorter than this is not what overflows a window.
_LONG_TEXT_TOKENS = 3000
# No server refuses a request for so few bytes.
_FEW_BYTES = 100_000

# By media id.
Restrictions = Mapping[str, Restriction]


@dataclass(frozen=True)
class Fallback:
    """How a request differs from the one that was refused."""

    inline: bool = False
    without_tools: bool = False
    restrictions: Restrictions = field(default_factory=dict)


class Fallbacks:
    """For one turn."""

    def __init__(self, cache: CapabilityCache) -> None:
        self._cache = cache
        # What is being tried, and what has helped in this turn.
        self.current = self._proved = Fallback()
        self._refused: Sequence[RenderedFile] = ()
        # None until this request has been refused.
        self._untried: list[Fallback] | None = None

    def restriction(self, media_id: str) -> Restriction:
        tried = self.current.restrictions.get(media_id, Restriction())
        return self._known(media_id) & tried & Restriction(by_url=not self.current.inline)

    def may_fetch(self, url: str) -> bool:
        return self._cache.get("everyone", _fetch(url)) is not False

    def forget(self, media_id: str) -> None:
        if self._known(media_id) != Restriction():
            self._cache.set("thread", f"file {media_id}", None)

    def advance(
        self, refused: Sequence[RenderedFile], new: Collection[str], words: str, may_drop_tools: bool
    ) -> bool:
        """Whether one is left to try. `new` are the files that the model has not yet answered about."""
        if self._untried is None:
            self._refused, self._untried = refused, _fallbacks(refused, new, words, may_drop_tools)
        if not self._untried:
            self._untried, self.current = None, self._proved
            return False
        step = self._untried.pop(0)
        self.current = replace(step, without_tools=step.without_tools or self._proved.without_tools)
        return True

    def passed(self, accepted: Sequence[RenderedFile]) -> None:
        """Only the last thing that the current fallback changed is proved."""
        if self._untried is None:
            return
        restrictions = self.current.restrictions
        if self.current.without_tools > self._proved.without_tools and not restrictions:
            # The tools may only have made this person's request too long.
            self._cache.set("actor", "tools", False)
        elif not restrictions:
            urls = {part.url: file.id for file in self._refused for part in file.media if part.url}
            # A vanished file explains the failed fetch, and says nothing against its host.
            vanished = set(urls.values()) - {file.id for file in accepted if file.media}
            restrictions = dict.fromkeys(vanished, Restriction(by_url=False))
            for url in () if vanished else urls:
                self._cache.set("everyone", _fetch(url), False)
        for media_id, restriction in restrictions.items():
            fields = astuple(self._known(media_id) & restriction)
            self._cache.set(
                "thread", f"file {media_id}", [None if each is None else int(each) for each in fields]
            )
        self.current = self._proved = replace(self.current, restrictions={})
        self._untried = None

    def _known(self, media_id: str) -> Restriction:
        return Restriction(*self._cache.get("thread", f"file {media_id}") or ())


def _fetch(url: str) -> str:
    return f"fetch {urlsplit(url).hostname}"


def _fallbacks(
    files: Sequence[RenderedFile], new: Collection[str], words: str, may_drop_tools: bool
) -> list[Fallback]:
    shown = [file for file in files if file.plan.form != "placeholder"]
    if not shown and not may_drop_tools:
        return []
    # First the same files again, as bytes. If that passes, no file was at fault.
    steps = [Fallback(inline=True), Fallback(inline=True, without_tools=may_drop_tools)]
    steps += [replace(steps[1], restrictions=each) for each in _restrictions(shown, new, words) if each]
    return [step for index, step in enumerate(steps) if step not in steps[:index]]


def _restrictions(shown: Sequence[RenderedFile], new: Collection[str], words: str) -> Iterator[Restrictions]:
    documents = [file for file in shown if any(not part.is_picture for part in file.media)]
    yield _each((file for file in documents if file.id in new), Restriction(native=False))
    yield _each(documents, Restriction(native=False))
    long = (file for file in shown if file.plan.form == "text" and file.plan.tokens > _LONG_TEXT_TOKENS)
    yield _each(long, Restriction(whole=False))

    pictures = [(f.id, part.rendition.size_bytes) for f in shown for part in f.media if part.is_picture]
    counts = Counter(media_id for media_id, _ in pictures)
    for kept in _fewer(pictures, new, words):
        left = Counter(media_id for media_id, _ in kept)
        yield {key: Restriction(pictures=left[key]) for key in counts if left[key] < counts[key]}

    if documents and pictures:
        yield _each((file for file in shown if file.media), Restriction(native=False, pictures=0))
    with_text = [file for file in shown if file in documents or file.plan.text]
    yield _each((file for file in with_text if file.id in new), Restriction(shown=False))
    if with_text:
        yield _each(shown, Restriction(shown=False))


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


def _each(files: Iterable[RenderedFile], restriction: Restriction) -> Restrictions:
    return {file.id: restriction for file in files}
