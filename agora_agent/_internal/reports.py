"""What an erasure says of itself."""

from dataclasses import dataclass
from typing import Literal

KeptBecause = Literal[
    "in_another_thread",
    "used_by_host",
    "taken_by_host",
    "use_unknown",
    "storage_failed",
    "store_cannot_delete",
]


@dataclass(frozen=True, slots=True)
class KeptFile:
    media_id: str
    reason: KeptBecause


@dataclass(frozen=True, slots=True)
class ErasureReport:
    """`threads`, `files` and `bytes` count what was erased."""

    threads: int = 0
    files: int = 0
    bytes: int = 0
    kept: tuple[KeptFile, ...] = ()
