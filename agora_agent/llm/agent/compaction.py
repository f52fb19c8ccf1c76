"""Fits a request to the model's window: summarizes the oldest exchanges, and cuts long tool results."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import accumulate

from pydantic_ai import messages as pai
from pydantic_ai.exceptions import ToolFailed

from agora_agent._internal.logs import logger
from agora_agent.documents.fitting import cut_to_tokens, shares
from agora_agent.llm.agent.summaries import Exchange, Summary, summary_reserve
from agora_agent.llm.concurrency import Stopped
from agora_agent.llm.delivery.delivery import Delivery
from agora_agent.llm.delivery.plan import RequestPlan
from agora_agent.llm.file_tools.toolset import call_file_tool
from agora_agent.llm.messages import text_of
from agora_agent.llm.providers.chat_model import WINDOW_SHARE
from agora_agent.llm.providers.costs import Costs
from agora_agent.llm.providers.errors import is_overflow, stated_window

# Compacting down to this leaves room for many turns before the next summary.
_KEPT_SHARE = 0.5
# No model's window is smaller, so a refusal of less than twice this is about something else.
_LEAST_BUDGET = 1000
_LEFT_OUT = "(Some earlier messages are left out here.)"
# A count that is off by less than this share of the budget is not corrected.
_TOLERATED_SHARE = 0.1

# Their results say which parts they hold, which a cut would make untrue. They only read, so they run again.
_RUN_AGAIN = ("read_file", "search_files")
_LEAST_TOKENS, _LEAST_TO_RUN_AGAIN = 50, 250
_CUT = "(The rest of this result is left out, for lack of room.)"
_RESULT_LEFT_OUT = "(This result is left out, for lack of room. Call again if you need it.)"
_FILE_TAG = re.compile(r"^<(file-[0-9a-f]+) ", re.MULTILINE)


@dataclass(frozen=True)
class Fitted:
    # The summary, if there is one.
    opening: str
    messages: list[pai.ModelMessage]
    plan: RequestPlan
    # The whole request's estimate.
    tokens: int


@dataclass(frozen=True)
class Overflow:
    """What to summarize before the request can be fitted."""

    exchanges: list[Exchange]
    end: int


class Window:
    def __init__(self, delivery: Delivery, summary: Summary, boundaries: Mapping[datetime, int]) -> None:
        self._delivery, self._summary, self._boundaries = delivery, summary, boundaries
        self._costs, self._budget = delivery.files.costs, delivery.files.target.budget
        self._summary_failed = False
        # By `id`, with the message so that the id stays its own. Each step repeats the messages before it.
        self._counted: dict[int, tuple[pai.ModelMessage, int]] = {}

    def fit(self, messages: Sequence[pai.ModelMessage], overhead: int) -> Fitted | Overflow:
        """Blocks. `overhead` is what the system prompt, the instructions and the tools cost."""
        head, exchanges = self._split(messages)
        kept = _joined(head, exchanges)
        tokens = list(map(self._tokens_of, kept))
        cache, window = self._delivery.cache, None
        # A short thread does not ask, which saves its turns a query.
        if self._delivery.files.by_id or overhead + sum(tokens) > _LEAST_BUDGET:
            self._budget = min(self._budget, cache.get("thread", "budget") or self._budget)
            window = cache.get("everyone", "window")
        summary, budget = self._summary, self._budget - overhead
        room = room_in(self._budget, overhead, self._costs)
        opening, plan = summary.as_text(self._budget), self._delivery.plan(kept, tokens, room)
        # What others' refusals showed changes only a request that would be refused too.
        if window and overhead + sum(plan.costs) > window and self._lower_to(int(window * WINDOW_SHARE)):
            return self.fit(messages, overhead)

        if sum(plan.costs) > budget - summary.cost_of(opening) and len(exchanges) > 1:
            costs = iter(plan.costs)
            fixed = sum(next(costs) for _ in head)
            sizes = [sum(next(costs) for _ in exchange.messages) for exchange in exchanges]
            limit = room if self._summary_failed else int(room * _KEPT_SHARE)
            count = max(1, sum(fixed + newest <= limit for newest in accumulate(reversed(sizes))))
            if not self._summary_failed and count < len(exchanges):
                return Overflow(exchanges[:-count], exchanges[-count].after)
            kept, opening = _joined(head, exchanges[-count:]), f"{opening}\n{_LEFT_OUT}".lstrip()
            plan = self._delivery.plan(kept, list(map(self._tokens_of, kept)), room)
        total, saved = overhead + summary.cost_of(opening) + sum(plan.costs), 0
        if total > self._budget:
            kept, saved = _with_results_cut(kept, total - self._budget, self._delivery)
        return Fitted(opening, kept, plan, total - saved)

    async def summarize(self, overflow: Overflow) -> None:
        try:
            await self._summary.extend(overflow.exchanges, overflow.end, self._budget)
        except Stopped:
            raise
        except Exception as error:
            if is_overflow(error) and self.shrink(self._budget, error):
                return
            logger.warning("Summarizing failed, so the oldest messages are left out: %s", error)
            self._summary_failed = True

    def shrink(self, refused_tokens: int, overflow: Exception) -> bool:
        """Halves this thread's budget. Our count of its text may be at fault, so no other's changes."""
        if window := stated_window(overflow):
            self._delivery.cache.set("everyone", "window", window)
        return self._lower_to(min(self._budget, refused_tokens) // 2)

    def correct(self, estimated: int, reported: int) -> None:
        """Lowers this thread's budget where the provider counts its text as more tokens than we do."""
        if reported - estimated > self._budget * _TOLERATED_SHARE:
            configured = self._delivery.files.target.budget
            self._lower_to(max(configured * estimated // reported, configured // 4, _LEAST_BUDGET))

    def _lower_to(self, budget: int) -> bool:
        if is_lower := _LEAST_BUDGET <= budget < self._budget:
            self._budget = budget
            self._delivery.cache.set("thread", "budget", budget)
        return is_lower

    def _tokens_of(self, message: pai.ModelMessage) -> int:
        if id(message) not in self._counted:
            texts = filter(None, map(text_of, message.parts))
            self._counted[id(message)] = message, self._costs.of_message(texts)
        return self._counted[id(message)][1]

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


def room_in(budget: int, overhead: int, costs: Costs) -> int:
    """The most that one question may take, with its files."""
    return budget - overhead - summary_reserve(budget, costs) - costs.of_text(_LEFT_OUT)


def _joined(head: list[pai.ModelMessage], exchanges: Sequence[Exchange]) -> list[pai.ModelMessage]:
    return [*head, *(message for exchange in exchanges for message in exchange.messages)]


def _sliced(message: pai.ModelMessage, start: int, end: int) -> list[pai.ModelMessage]:
    if start == end:
        return []
    if isinstance(message, pai.ModelResponse) or end - start == len(message.parts):
        return [message]
    return [replace(message, parts=message.parts[start:end])]


def _with_results_cut(
    messages: Sequence[pai.ModelMessage], excess: int, delivery: Delivery
) -> tuple[list[pai.ModelMessage], int]:
    """Blocks. Also gives the tokens saved."""
    count, parts = delivery.files.costs.of_text, [part for message in messages for part in message.parts]
    calls = {part.tool_call_id: part for part in parts if isinstance(part, pai.ToolCallPart)}
    # Those of pydantic-ai's own tools, such as its tool search, must keep their shape.
    results = [part for part in parts if type(part) is pai.ToolReturnPart]
    sizes = [count(part.model_response_str(wrap_if_error=False)) for part in results]
    cut, saved = {}, 0
    for result, size, share in zip(results, sizes, shares(sizes, sum(sizes) - excess), strict=True):
        if size > (limit := max(_LEAST_TOKENS, share)):
            cut[id(result)] = _within(limit, result, calls.get(result.tool_call_id), delivery)
            saved += size - limit
    return [
        replace(message, parts=[cut.get(id(part), part) for part in message.parts])
        if isinstance(message, pai.ModelRequest)
        else message
        for message in messages
    ], saved


def _within(
    limit: int, result: pai.ToolReturnPart, call: pai.ToolCallPart | None, delivery: Delivery
) -> pai.ToolReturnPart:
    may_run_again = delivery.tool_names.get(result.tool_name) in _RUN_AGAIN and result.outcome == "success"
    if not (call and may_run_again):
        text = cut_to_tokens(
            result.model_response_str(wrap_if_error=False), limit, delivery.files.costs.of_text
        )
        closing = [f"</{tag}>" for tag in _FILE_TAG.findall(text)[::-1] if f"</{tag}>" not in text]
        return replace(result, content="\n".join([text, *closing, _CUT]))
    if limit < _LEAST_TO_RUN_AGAIN:
        return replace(result, content=_RESULT_LEFT_OUT, metadata=None)
    try:
        again: pai.ToolReturn = call_file_tool(delivery, call.tool_name, call.args_as_dict(), limit)
    except ToolFailed as failure:
        again = pai.ToolReturn(failure.message)
    return replace(result, content=again.return_value, metadata=again.metadata)
