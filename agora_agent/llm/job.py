"""What a run is given, what it writes down as it goes, and how it ends."""

import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal, TypeVar
from uuid import UUID

from agora_agent.conf import agent_settings
from agora_agent.llm.concurrency import Stop, off_loop
from agora_agent.llm.events import RunEvent
from agora_agent.llm.providers.capability_cache import StoredFacts
from agora_agent.llm.turn import Turn
from agora_agent.models import Media
from agora_agent.values import MAX_ID_CHARS, Actor, is_id

T = TypeVar("T")
CallState = Literal["running", "awaiting_approval", "approved", "rejected", "done", "failed"]
Status = Literal["completed", "truncated", "awaiting_approval", "cancelled", "failed"]
# An answer's model messages, as JSON that only this layer reads.
Steps = dict[str, Any]

INTERRUPTED = "The call was interrupted. It may or may not have taken effect."
# The key of a `ToolReturn`'s metadata under which a file tool gives its result for people.
DISPLAY = "agora_display"
RUN_FAILED = "The model could not answer. Your message is saved; try again."


@dataclass(frozen=True)
class CallRecord:
    # A UUID of ours, since providers' ids repeat.
    id: str
    name: str
    input: Any
    state: CallState
    output: Any = None
    # Safe to show. On a rejected call, the person's reason.
    error: str = ""
    after: dict[str, int] | None = None
    display: Any = None
    needs_approval: bool = False


@dataclass(frozen=True)
class Entry:
    """One stored message."""

    id: UUID
    position: int
    role: str
    text: str
    files: Sequence[Media] = ()
    # Left as JSON until it is read: a long thread's steps, all decoded at once, cause a full collection.
    steps_json: str | None = None
    calls: Sequence[CallRecord] = ()
    model_key: str = ""
    notices: Sequence[Mapping[str, Any]] = ()
    citations: Sequence[Mapping[str, Any]] = ()

    def steps(self) -> Steps:
        return json.loads(self.steps_json or "null") or {}


@dataclass(frozen=True)
class Job:
    turn: Turn
    # Those that no summary covers. The last is a user's message to answer, or an answer to go on with.
    entries: Sequence[Entry]
    model_key: str = ""
    run_id: str = ""
    answer_id: str = ""
    summary: str = ""
    # The files of the messages that the summary covers, oldest first.
    summarized_files: Sequence[Media] = ()
    # For the capability cache, if they have been read already.
    stored_facts: StoredFacts | None = None
    # In place of the agent's own.
    output_type: Any = None
    # Added to the system prompt.
    instructions: str = ""
    # False where nobody would see a notice, so that an answer about an unread file would pass for true.
    allow_partial: bool = True
    stop: Stop = field(default_factory=Stop)
    # Runs all that blocks, tools too, where other threads could not see the caller's data.
    executor: Executor | None = None

    async def off_loop(self, function: Callable[..., T], *args: Any) -> T:
        return await off_loop(self.executor, function, *args)


@dataclass(frozen=True)
class Payer:
    """Whose ledger and quota a model call counts in."""

    actor: Actor
    account: str
    # Tokens, and the seconds that they are for.
    quota: tuple[int, int] | None

    @classmethod
    def of(cls, actor: Actor) -> "Payer":
        """Runs the host's code."""
        settings = agent_settings()
        account = (settings.account_of and settings.account_of(actor)) or ""
        if account and not is_id(account):
            raise TypeError(f"ACCOUNT_OF must return None or a string of up to {MAX_ID_CHARS} characters.")
        return cls(actor, account, settings.token_quota(actor))


@dataclass(frozen=True)
class ModelCall:
    """One request to a provider, for the ledger."""

    id: UUID
    model: str
    purpose: Literal["answer", "summary", "search", "transcription"]
    outcome: Literal["running", "completed", "truncated", "cancelled", "failed"]
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: Decimal | None = None
    # The provider gave no count, as when a call is cancelled.
    estimated: bool = False


@dataclass(frozen=True)
class Outcome:
    status: Status
    # The whole answer, with what earlier runs wrote of it.
    text: str = ""
    # None for an answer that is only its text.
    steps: Steps | None = None
    finish_reason: str = ""
    # The agent's output as it returned it, and as JSON where it is not text.
    output: Any = None
    output_json: Any = None
    model: str = ""
    # What the model was given of each file, as the API shows it.
    sources: Sequence[Mapping[str, Any]] = ()
    error_code: str = ""
    # Safe to show.
    error_message: str = ""
    error_details: dict[str, Any] | None = None


class Journal:
    """Called on the shared event loop, so nothing here may block it. This one keeps nothing."""

    def emit(self, event: RunEvent) -> None:
        """Gives the event to the run's readers."""

    def note_sources(self, sources: Sequence[Mapping[str, Any]]) -> None:
        """What `Outcome.sources` would be now, for a run that never reaches its outcome."""

    async def save(self, text: str, steps: Steps, calls: Sequence[CallRecord]) -> None:
        """Commits the answer so far with the calls that are new or changed, or raises `Stopped`.

        No tool runs until its call has been saved as running.
        """

    async def attach(self, media_id: str) -> None:
        """Links a stored file to the answer."""

    async def save_summary(self, text: str, through: int) -> None:
        """`through` is the position of the last message that it covers."""

    async def reserve_usage(self, call: ModelCall, payer: Payer, margin: int) -> None:
        """Waits until the quota has room for a call that may cost `margin` more. Raises if it is spent."""

    async def record_usage(self, call: ModelCall, payer: Payer) -> None:
        """Also called after a stop."""


def rewound(text: str, steps: Steps | None) -> tuple[str, Steps] | None:
    """What Regenerate keeps of an answer: all up to its last tool call. None if it made none."""
    if not steps or not steps["kept_messages"]:
        return None
    kept = text[: steps["kept_chars"]]
    messages = steps["messages"][: steps["kept_messages"]]
    redone = {"messages": len(messages), "was_answered": text != kept}
    return kept, steps | {"messages": messages, "chars": len(kept), "redone": redone, "waiting": {}}
