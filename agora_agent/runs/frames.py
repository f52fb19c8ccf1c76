"""A run's numbered events, as JSON and in this process's memory. Readers wait here, never on the database."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, get_args
from uuid import UUID

from agora_agent.llm.events import Cited, RunEvent, RunStarted, TextDelta, TextReplaced
from agora_agent.llm.job import RUN_FAILED
from agora_agent.models import Run

# Numbered from 1, with no gap.
Frame = tuple[int, RunEvent]

_BY_NAME = {kind.__name__: kind for kind in get_args(RunEvent)}


def dump(frames: Iterable[Frame]) -> list[Any]:
    return [[frame_id, type(event).__name__, vars(event)] for frame_id, event in frames]


def load(stored: Iterable[Any] | None) -> list[Frame]:
    return [(frame_id, _BY_NAME[name](**fields)) for frame_id, name, fields in stored or ()]


def text_of(frames: Iterable[Frame]) -> str:
    """Given a run's frames from the first, the whole answer so far."""
    pieces: list[str] = []
    for _, event in frames:
        if isinstance(event, TextDelta):
            pieces.append(event.text)
        elif isinstance(event, TextReplaced):
            pieces = [event.text]
        elif isinstance(event, RunStarted):
            pieces = [event.earlier_text]
    return "".join(pieces)


def citations_of(frames: Iterable[Frame]) -> list[dict[str, Any]]:
    """The same for its citations, in the order of the text."""
    citations: list[dict[str, Any]] = []
    for _, event in frames:
        if isinstance(event, Cited):
            citations.append(event.citation)
        elif isinstance(event, TextReplaced):
            citations = [each for each in citations if each["end"] <= len(event.text)]
    return sorted(citations, key=lambda each: each["end"])


@dataclass(frozen=True)
class Ending:
    outcome: str
    error_code: str = ""
    error_message: str = ""
    answer_id: UUID | None = None
    error_details: dict[str, Any] | None = None

    @classmethod
    def failure(cls, message: str = RUN_FAILED, code: str = "run_failed") -> "Ending":
        return cls(Run.Outcome.FAILED, code, message)

    @classmethod
    def of(cls, run: Run | None) -> "Ending":
        """A run that is no longer there was deleted with its thread."""
        if run is None:
            return cls(Run.Outcome.CANCELLED)
        return cls(run.outcome, run.error_code, run.error_message, run.answer_id, run.error_details)


class FrameBuffer:
    def __init__(self) -> None:
        self.ending: Ending | None = None
        self._frames: list[Frame] = []
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._listeners: list[Callable[[], None]] = []

    @property
    def last_id(self) -> int:
        return len(self._frames)

    def add(self, frames: Iterable[Frame], ending: Ending | None = None) -> None:
        """Takes only the next frame each time, so a source may repeat itself and can leave no gap."""
        with self._lock:
            for frame in frames:
                if frame[0] == self.last_id + 1 and self.ending is None:
                    self._frames.append(frame)
            self.ending = self.ending or ending
            listeners = list(self._listeners)
        if ending:
            self._ended.set()
        for listener in listeners:
            listener()

    def after(self, frame_id: int) -> tuple[list[Frame], Ending | None]:
        """With an ending, these are the last frames."""
        with self._lock:
            return self._frames[frame_id:], self.ending

    @contextmanager
    def listening(self, on_change: Callable[[], None]) -> Iterator[None]:
        with self._lock:
            self._listeners.append(on_change)
        try:
            yield
        finally:
            with self._lock:
                self._listeners.remove(on_change)

    def wait_for_ending(self, timeout: float | None = None) -> Ending | None:
        self._ended.wait(timeout)
        return self.ending
