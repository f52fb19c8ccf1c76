"""What a host's agent and tools know of the turn that they serve."""

import os
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from agora_agent.values import Actor

# The id of the tool call that is running. Parallel calls each have their own.
current_call: ContextVar[str] = ContextVar("agora_tool_call", default="")


@dataclass(frozen=True)
class MadeFile:
    data: bytes = field(repr=False)
    name: str
    call_id: str = ""
    content_type: str = ""


@dataclass(frozen=True)
class Turn:
    """The agent's deps, unless `DEPS` makes others from it.

    `context` was set by the host's code. `page_context` came from the client, so never trust it.
    """

    actor: Actor
    user: Any = None
    thread_id: str | None = None
    context: Mapping[str, Any] = field(default_factory=dict)
    page_context: Mapping[str, Any] = field(default_factory=dict)
    made_files: list[MadeFile] = field(default_factory=list, init=False, repr=False, compare=False)

    def attach(self, data: bytes | str | IO[bytes] | os.PathLike[str], *, name: str) -> None:
        """Puts a file on the answer: `turn.attach(csv_text, name="orders.csv")`. A string is its text.

        The file is checked and stored once the tool returns, so async tools can call this too.
        """
        if isinstance(data, os.PathLike):
            data = Path(data).read_bytes()
        content = data if isinstance(data, bytes | bytearray | memoryview | str) else data.read()
        encoded = content.encode() if isinstance(content, str) else bytes(content)
        self.made_files.append(MadeFile(encoded, name, current_call.get()))
