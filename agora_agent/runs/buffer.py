"""One run's frames in this process's memory. Readers wait here, never on the database."""

import threading
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from agora_agent.models import Run

Frame = tuple[int, dict[str, Any]]

RUN_FAILED = "The model could not answer. Your message is saved; try again."


@dataclass(frozen=True)
class Ending:
    outcome: str
    error_code: str = ""
    error_message: str = ""
    answer_id: UUID | None = None

    @classmethod
    def failure(cls, message: str = RUN_FAILED, code: str = "run_failed") -> "Ending":
        return cls(Run.Outcome.FAILED, code, message)

    @classmethod
    def of(cls, run: Run | None) -> "Ending":
        """A run that is no longer there was deleted with its thread."""
        if run is None:
            return cls(Run.Outcome.CANCELLED)
        return cls(run.outcome, run.error_code, run.error_message, run.answer_id)


class FrameBuffer:
    def __init__(self) -> None:
        self.ending: Ending | None = None
        self._frames: list[Frame] = []
        self._lock = threading.Lock()
        self._listeners: list[Callable[[], None]] = []

    @property
    def last_id(self) -> int:
        return self._frames[-1][0] if self._frames else 0

    def add(self, frames: Iterable[Frame], ending: Ending | None = None) -> None:
        """Takes only the next frame each time, so a source may repeat itself and can leave no gap."""
        with self._lock:
            for frame_id, payload in frames:
                if frame_id == self.last_id + 1:
                    self._frames.append((frame_id, payload))
            self.ending = self.ending or ending
            listeners = list(self._listeners)
        for listener in listeners:
            listener()

    def after(self, frame_id: int) -> tuple[list[Frame], Ending | None]:
        """With an ending, these are the last frames."""
        with self._lock:
            return self._frames[
                bisect_right(self._frames, frame_id, key=lambda frame: frame[0]) :
            ], self.ending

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
        ended = threading.Event()
        with self.listening(lambda: ended.set() if self.ending else None):
            if self.ending is None:
                ended.wait(timeout)
        return self.ending


def text_of(frames: Iterable[Frame]) -> str:
    return "".join(payload["text"] for _, payload in frames if payload["kind"] == "text")


def notices_in(frames: Iterable[Frame]) -> list[dict[str, str]]:
    degraded = [payload for _, payload in frames if payload["kind"] == "attachment-degraded"]
    return [{key: value for key, value in payload.items() if key != "kind"} for payload in degraded]


def usage_in(frames: Iterable[Frame]) -> dict[str, int] | None:
    return next((payload["usage"] for _, payload in frames if payload["kind"] == "step-finish"), None)
