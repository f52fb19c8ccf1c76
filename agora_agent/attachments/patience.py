"""How long a caller waits for renditions."""

from collections.abc import Callable
from dataclasses import dataclass

from agora_agent.errors import AgentError
from agora_agent.stores.deadlines import Deadline


class StillWorking(AgentError):
    """The caller stopped waiting. The work goes on."""

    def __init__(self) -> None:
        super().__init__(
            "storage_unavailable", "The file is still being read. Ask again soon.", retry_after=5
        )


@dataclass
class Patience(Deadline):
    """One deadline, from now, for every wait and storage call of a turn or a tool."""

    seconds: float = 300
    # Downloads a URL of a host's store that has no `open`.
    fetch: Callable[[str], bytes] | None = None
    # For a file whose uploader's language is not known.
    language: str = ""

    def check(self) -> None:
        if self.has_passed():
            raise StillWorking
