"""Cuts tool results so that a request fits. What is stored stays whole. Slow to import."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai import messages as pai
from pydantic_ai.exceptions import ToolFailed

from agora_agent.documents.fitting import cut_to_tokens, shares
from agora_agent.llm.delivery.pipeline import Delivery
from agora_agent.llm.file_tools.context import ToolContext
from agora_agent.llm.file_tools.read_file import read_file
from agora_agent.llm.file_tools.search_files import search_files

# Their results say which parts they hold, which a cut would make untrue. They only read, so they run again.
_RUN_AGAIN: dict[str, Callable[..., Any]] = {"read_file": read_file, "search_files": search_files}
_LEAST_TOKENS, _LEAST_TO_RUN_AGAIN = 50, 250
_CUT = "(The rest of this result is left out, for lack of room.)"
_LEFT_OUT = "(This result is left out, for lack of room. Call again if you need it.)"
_FILE_TAG = re.compile(r"^<(file-[0-9a-f]+) ", re.MULTILINE)


def with_results_cut(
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
    tool = _RUN_AGAIN.get(delivery.tool_names.get(result.tool_name, ""))
    if not (tool and call and result.outcome == "success"):
        text = cut_to_tokens(
            result.model_response_str(wrap_if_error=False), limit, delivery.files.costs.of_text
        )
        closing = [f"</{tag}>" for tag in _FILE_TAG.findall(text)[::-1] if f"</{tag}>" not in text]
        return replace(result, content="\n".join([text, *closing, _CUT]))
    if limit < _LEAST_TO_RUN_AGAIN:
        return replace(result, content=_LEFT_OUT, metadata=None)
    if delivery.library:
        delivery.library.check_grants()
    try:
        again: pai.ToolReturn = tool(ToolContext(delivery.files, limit), **call.args_as_dict())
    except ToolFailed as failure:
        again = pai.ToolReturn(failure.message)
    return replace(result, content=again.return_value, metadata=again.metadata)
