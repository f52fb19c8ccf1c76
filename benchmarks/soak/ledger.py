"""What one actor was told, and so what the site owes it."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto


class Fate(Enum):
    KEPT = auto()
    # The request got no clear answer, so either outcome is right.
    UNSURE = auto()
    GONE = auto()


@dataclass
class File:
    digest: bytes
    began_at: float
    fate: Fate = Fate.KEPT

    @property
    def age(self) -> float:
        return time.monotonic() - self.began_at


@dataclass
class Message:
    media_ids: list[str] = field(default_factory=list)
    fate: Fate = Fate.KEPT


@dataclass
class Thread:
    # By their text, which is unique in a thread.
    messages: dict[str, Message] = field(default_factory=dict)
    fate: Fate = Fate.KEPT


@dataclass
class Ledger:
    # A sweep may take a file that no message holds once it is this many seconds old.
    sweep_age: float
    files: dict[str, File] = field(default_factory=dict)
    threads: dict[str, Thread] = field(default_factory=dict)
    # Questions, by what became of the tool call that each leads to.
    needs_approval: set[str] = field(default_factory=set)
    approved: set[str] = field(default_factory=set)
    done: set[str] = field(default_factory=set)

    def live_threads(self) -> list[str]:
        return [key for key, thread in list(self.threads.items()) if thread.fate is not Fate.GONE]

    def live_files(self) -> list[str]:
        return [key for key, file in list(self.files.items()) if file.fate is not Fate.GONE]

    def must_have(self, media_id: str) -> bool:
        file = self.files[media_id]
        is_fresh = file.fate is Fate.KEPT and file.age < self.sweep_age
        return is_fresh or any(
            media_id in message.media_ids and message.fate is Fate.KEPT
            for thread in self.threads.values()
            if thread.fate is Fate.KEPT
            for message in thread.messages.values()
        )


@contextmanager
def removing(entries: Iterable[File | Message | Thread]) -> Iterator[dict[str, bool]]:
    """Around a request that deletes them. Set `refused` if the site said that it did nothing."""
    before = [(entry, entry.fate) for entry in entries if entry.fate is not Fate.GONE]
    for entry, _ in before:
        entry.fate = Fate.UNSURE
    outcome = {"refused": False}
    yield outcome
    for entry, fate in before:
        entry.fate = fate if outcome["refused"] else Fate.GONE
