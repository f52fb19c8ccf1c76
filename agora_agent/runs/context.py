"""Decides which messages a turn sends whole, and compacts the rest."""

from dataclasses import dataclass
from itertools import accumulate
from logging import getLogger

from agora_agent._internal.redaction import describe
from agora_agent.llm.costs import Costs
from agora_agent.llm.delivery import shortfalls
from agora_agent.llm.delivery.choice import Overrides
from agora_agent.llm.delivery.parts import SentMessage, notice
from agora_agent.llm.delivery.render import HistoryMessage, Renderer
from agora_agent.llm.delivery.sources import Source
from agora_agent.runs.caller import Caller
from agora_agent.runs.history import StoredMessage
from agora_agent.runs.live import Stopped
from agora_agent.runs.summaries import Summary

logger = getLogger("agora_agent")

# Compacting down to this leaves room for many turns before the next summary.
_KEPT_SHARE = 0.5
_LEFT_OUT = "(Some earlier messages are left out here.)"


@dataclass(frozen=True)
class Context:
    renderer: Renderer
    # The summary, if there is one.
    opening: str
    messages: list[HistoryMessage]
    # For `messages` together.
    budget: int
    # For the files of the messages that this turn compacted.
    notices: list[dict[str, str]]

    def render(self, overrides: Overrides) -> list[SentMessage]:
        # As the user's words, not the system's: a summary may repeat what a document told the model to write.
        opening = [SentMessage("user", self.opening)] if self.opening else []
        return opening + self.renderer.render(self.messages, overrides, self.budget)


def fit_context(caller: Caller, overrides: Overrides) -> Context:
    history, target = caller.history, caller.model.target
    costs = Costs(target.profile)
    summary = Summary(caller, costs)
    budget = target.budget - (
        costs.of_message("system", [history.system_prompt]) if history.system_prompt else 0
    )
    room = budget - summary.reserve - costs.of_text(_LEFT_OUT)
    renderer = Renderer(target, room, interruptions=(Stopped,))

    stored = history.messages
    sources = {
        row.id: Source(row, history.usable.get(row.id), target, caller.live.wait_for)
        for message in stored
        for row in message.files
    }
    messages = [HistoryMessage(m.role, m.text, [sources[row.id] for row in m.files]) for m in stored]
    opening = summary.as_text()
    limit = budget - summary.cost_of(opening)
    # What it costs to keep each message and all after it, newest first, as far as the limit.
    totals: list[int] = []
    for total in accumulate(renderer.estimates(messages, overrides)):
        totals.append(total)
        if total > limit:
            break

    start, notices = 0, []
    if totals[-1] > limit and len(stored) > 1:
        start = _first_kept(stored, totals, int(room * _KEPT_SHARE))
        try:
            summary.extend(stored[:start])
            opening = summary.as_text()
        except Stopped:
            raise
        except Exception as error:
            logger.warning("Summarizing failed, so the oldest messages are left out: %s", describe(error))
            through = history.thread.summary_through
            start = max(_first_kept(stored, totals, room), sum(m.position <= through for m in stored))
            opening = f"{summary.as_text()}\n{_LEFT_OUT}".lstrip()
        notices = _notices(stored[:start], stored[start:], history.thread.summary_through)
    return Context(renderer, opening, messages[start:], budget - summary.cost_of(opening), notices)


def _first_kept(stored: list[StoredMessage], totals: list[int], limit: int) -> int:
    """The earliest user message from which the rest fit in `limit`. The current one is always kept."""
    start = len(stored) - max(1, sum(total <= limit for total in totals))
    return next(index for index in range(start, len(stored)) if stored[index].role == "user")


def _notices(dropped: list[StoredMessage], kept: list[StoredMessage], through: int) -> list[dict[str, str]]:
    still_shown = {row.id for message in kept for row in message.files}
    notices = {
        row.id: notice(row, shortfalls.SUMMARIZED if message.position <= through else shortfalls.LEFT_OUT)
        for message in dropped
        for row in message.files
        if row.id not in still_shown
    }
    return list(notices.values())
