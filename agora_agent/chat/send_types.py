"""What a send asks for, and what comes of it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal
from uuid import UUID

from agora_agent.models import Thread
from agora_agent.runs.frames import FrameBuffer


@dataclass(frozen=True)
class Send:
    text: str = ""
    thread_id: str | UUID | None = None
    media_ids: Sequence[str] = ()
    model_key: str = ""
    # On a busy thread, "now" is refused.
    mode: Literal["auto", "queue", "interrupt", "now"] = "auto"
    regenerate: bool = False
    # Goes on with an answer that was cut.
    continues: bool = False
    replace_from: str | None = None
    # In place of `thread_id`: the actor's thread of that key, which is made if need be.
    thread_key: str = ""
    # A second send with the same one is answered as the first was.
    client_message_id: str | None = None
    # What the client calls the message, if not that.
    label: str = ""
    last_message_id: str | None = None
    page_context: Mapping[str, Any] | None = None
    user: Any = None
    # By `time.monotonic`, before the sender was authenticated.
    began: float = field(default_factory=time.monotonic)
    # Runs in this process whatever `RUNNER` says.
    in_process: bool = False

    @property
    def has_message(self) -> bool:
        return not (self.regenerate or self.continues)

    @property
    def rewrites(self) -> bool:
        return not self.has_message or self.replace_from is not None


@dataclass(frozen=True)
class Started:
    thread: Thread
    run_id: UUID
    frames: FrameBuffer


@dataclass(frozen=True)
class Queued:
    thread: Thread
    message_id: UUID
    position: int
    interrupting: UUID | None
