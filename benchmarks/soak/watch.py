"""What went wrong, what was done, and when something was broken on purpose."""

import math
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum

# An actor's name is in each of its messages, answers, file names and files.
_ACTOR_NAME = re.compile(rb"actor-[0-9]{3}")
# How long after a fault a request may still fail.
_RECOVERY_SECONDS = 5


def actor_name(number: int) -> str:
    return f"actor-{number:03}"


def actors_in(data: bytes) -> set[str]:
    return {name.decode() for name in _ACTOR_NAME.findall(data)}


class Kind(StrEnum):
    LOST = "lost"
    DAMAGED = "damaged"
    UNDELETED = "undeleted"
    REPEATED = "repeated"
    UNAPPROVED = "unapproved"
    STUCK = "stuck"
    LEAK = "leak"
    CRASH = "crash"
    UNAVAILABLE = "unavailable"
    UNEXPECTED = "unexpected"
    ORPHAN = "orphan"
    UNSWEPT = "unswept"
    UNTRIED = "untried"


@dataclass(frozen=True)
class Finding:
    kind: Kind
    subject: str
    detail: str


class Watch:
    """Shared by all the threads of a run."""

    def __init__(self) -> None:
        self.findings: dict[Finding, str] = {}  # With the time of day, to find it in the logs.
        self.counts: Counter[str] = Counter()
        self._troubled_until = -math.inf
        self._lock = threading.Lock()

    def find(self, kind: Kind, subject: str, detail: str) -> None:
        self.findings.setdefault(Finding(kind, subject, detail), time.strftime("%X", time.gmtime()))

    def count(self, what: str, times: int = 1) -> None:
        with self._lock:
            self.counts[what] += times

    @contextmanager
    def fault(self) -> Iterator[None]:
        self._troubled_until = math.inf
        yield
        self._troubled_until = time.monotonic() + _RECOVERY_SECONDS

    def wait_for_recovery(self) -> None:
        """Whatever begins after this must succeed."""
        time.sleep(max(0, self._troubled_until - time.monotonic()))

    def failed(self, subject: str, detail: str, *, since: float) -> None:
        """A user saw something fail that began at `since`. Only a fault excuses that."""
        if since <= self._troubled_until:
            self.count("failures that a fault explains")
        else:
            self.find(Kind.UNAVAILABLE, subject, detail)
