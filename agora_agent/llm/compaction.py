"""Fits a request to the model's window: summarizes the oldest exchanges, and cuts long tool results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import accumulate
from logging import getLogger
from typing import Any

from pydantic_ai import messages as pai

from agora_agent._internal.database import borrowed_connection
from agora_agent._internal.redaction import describe
from agora_agent.llm import capability_cache
from agora_agent.llm.costs import Costs
from agora_agent.llm.delivery.fitting import cut_to_tokens, shares
from agora_agent.llm.delivery.turn import Delivery
from agora_agent.llm.finish_reasons import is_overflow
from agora_agent.llm.history import results_in
from agora_agent.llm.loop import Stopped
from agora_agent.llm.summaries import Exchange, Summary
from agora_agent.llm.targets import ChatModel

logger = getLogger("agora_agent")

# Compacting down to this leaves room for many turns before the next summary.
_KEPT_SHARE = 0.5
# No model's window is smaller, so a refusal of less than twice this is about something else.
_LEAST_BUDGET = 1000
_LESSON = "window"
_LEFT_OUT = "(Some earlier messages are left out here.)"
_RESULT_CUT = "\n(The rest of this result is left out, for lack of room.)"
_LEAST_RESULT_TOKENS = 50


@dataclass(frozen=True)
class Fitted:
    # The summary, if there is one.
    opening: str
    messages: list[pai.ModelMessage]
    # The most that one message may take, and that all of them may.
    room: int
    budget: int
    # The whole request's estimate.
    tokens: int


@dataclass(frozen=True)
class Overflow:
    """What to summarize before the request can be fitted."""

    exchanges: list[Exchange]
    end: int


class Window:
    def __init__(
        self, model: ChatModel, delivery: Delivery, summary: Summary, boundaries: Mapping[datetime, int]
    ) -> None:
        self._model, self._delivery, self._summary, self._boundaries = model, delivery, summary, boundaries
        self._costs = Costs(model.target.profile)
        self._budget = model.target.budget
        self._has_recalled = self._has_learned = self._summary_failed = False

    def fit(self, messages: Sequence[pai.ModelMessage], overhead: int) -> Fitted | Overflow:
        """Blocks. `overhead` is what the system prompt, the instructions and the tools cost."""
        head, exchanges = self._split(messages)
        summary, budget = self._summary, self._budget - overhead
        room = budget - summary.reserve(self._budget) - self._costs.of_text(_LEFT_OUT)
        opening = summary.as_text(self._budget)
        costs = iter(self._delivery.costs([*head, *(m for e in exchanges for m in e.messages)], room))
        fixed = sum(next(costs) for _ in head)
        # What it costs to keep the newest exchange, the newest two, and so on.
        sizes = [sum(next(costs) for _ in exchange.messages) for exchange in exchanges]
        totals = list(accumulate(reversed(sizes), initial=fixed))
        if overhead + summary.cost_of(opening) + totals[-1] > _LEAST_BUDGET and self._recall():
            return self.fit(messages, overhead)

        if totals[-1] > budget - summary.cost_of(opening) and len(exchanges) > 1:
            limit = room if self._summary_failed else int(room * _KEPT_SHARE)
            count = max(1, sum(total <= limit for total in totals[1:]))
            if not self._summary_failed and count < len(exchanges):
                return Overflow(exchanges[:-count], exchanges[-count].after)
            exchanges, totals = exchanges[-count:], totals[: count + 1]
            opening = f"{opening}\n{_LEFT_OUT}".lstrip()
        budget -= summary.cost_of(opening)
        kept = [*head, *(message for exchange in exchanges for message in exchange.messages)]
        saved = 0
        if totals[-1] > budget:
            kept, saved = self._with_results_cut(kept, totals[-1] - budget)
        return Fitted(opening, kept, room, budget, self._budget - budget + totals[-1] - saved)

    async def summarize(self, overflow: Overflow) -> None:
        try:
            await self._summary.extend(overflow.exchanges, overflow.end, self._budget)
        except Stopped:
            raise
        except Exception as error:
            if is_overflow(error) and self.shrink(self._budget):
                return
            logger.warning("Summarizing failed, so the oldest messages are left out: %s", describe(error))
            self._summary_failed = True

    def shrink(self, refused_tokens: int) -> bool:
        """Halves the budget. Servers state their windows in many ways, and in their own tokens."""
        halved = min(self._budget, refused_tokens) // 2
        if halved < _LEAST_BUDGET:
            return False
        self._budget, self._has_learned, self._has_recalled = halved, True, True
        return True

    @property
    def has_lesson(self) -> bool:
        return self._has_learned

    def remember(self) -> None:
        """Blocks. Call once the model has taken a request."""
        self._has_learned = False
        with borrowed_connection():
            capability_cache.write(self._model.identity, {_LESSON: self._budget})

    def _recall(self) -> bool:
        """Whether the budget fell. A short thread never asks, which saves its turns a query."""
        if self._has_recalled:
            return False
        self._has_recalled = True
        with borrowed_connection():
            learned = capability_cache.read(self._model.identity, [_LESSON]).get(_LESSON)
        if not isinstance(learned, int) or learned >= self._budget:
            return False
        self._budget = learned
        return True

    def _split(self, messages: Sequence[pai.ModelMessage]) -> tuple[list[pai.ModelMessage], list[Exchange]]:
        """What a host's history processor put first, and the exchanges that the summary does not cover."""
        groups = [Exchange([], 0)]
        for message in messages:
            start = 0
            for index, part in enumerate(message.parts):
                if isinstance(part, pai.UserPromptPart) and part.timestamp in self._boundaries:
                    groups[-1].messages += _sliced(message, start, index)
                    groups.append(Exchange([], self._boundaries[part.timestamp]))
                    start = index
            groups[-1].messages += _sliced(message, start, len(message.parts))
        return groups[0].messages, [group for group in groups[1:] if group.after >= self._summary.through]

    def _with_results_cut(
        self, messages: list[pai.ModelMessage], excess: int
    ) -> tuple[list[pai.ModelMessage], int]:
        """For this request only. Also gives the tokens saved."""
        # Those of pydantic-ai's own tools, such as its tool search, must keep their shape.
        results = (part for part in results_in(messages) if type(part) is pai.ToolReturnPart)
        texts = {id(part): part.model_response_str(wrap_if_error=False) for part in results}
        sizes = [self._costs.of_text(text) for text in texts.values()]
        allowances = [max(_LEAST_RESULT_TOKENS, share) for share in shares(sizes, sum(sizes) - excess)]
        cut = {
            key: cut_to_tokens(text, allowance, self._costs.of_text) + _RESULT_CUT
            for (key, text), size, allowance in zip(texts.items(), sizes, allowances, strict=True)
            if size > allowance
        }

        def shortened(part: Any) -> Any:
            return replace(part, content=cut[id(part)]) if id(part) in cut else part

        fitted = [
            replace(message, parts=list(map(shortened, message.parts)))
            if isinstance(message, pai.ModelRequest)
            else message
            for message in messages
        ]
        return fitted, sum(
            max(0, size - allowance) for size, allowance in zip(sizes, allowances, strict=True)
        )


def _sliced(message: pai.ModelMessage, start: int, end: int) -> list[pai.ModelMessage]:
    if start == end:
        return []
    if isinstance(message, pai.ModelResponse) or end - start == len(message.parts):
        return [message]
    return [replace(message, parts=message.parts[start:end])]
