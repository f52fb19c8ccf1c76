"""Adds the file tools to a host's own. Slow to import."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import MethodType
from typing import Any

from pydantic_ai import RunContext, Tool, ToolDefinition
from pydantic_ai.toolsets import FunctionToolset, ToolsetTool, WrapperToolset

from agora_agent.llm.delivery.delivery import Delivery
from agora_agent.llm.file_tools.compare_files import compare_files
from agora_agent.llm.file_tools.context import ToolContext
from agora_agent.llm.file_tools.query_table import query_table
from agora_agent.llm.file_tools.read_file import read_file
from agora_agent.llm.file_tools.search_files import search_files
from agora_agent.llm.file_tools.view_file import view_file
from agora_agent.llm.job import Job
from agora_agent.llm.providers.limits import Target

# Each takes a `ToolContext`, and then the model's arguments.
TOOLS: list[Callable[..., Any]] = [read_file, search_files, query_table, compare_files, view_file]

_RESULT_TOKENS, _RESULT_SHARE = 6000, 0.2


def tools_for(target: Target) -> list[Callable[..., Any]]:
    return [tool for tool in TOOLS if tool is not view_file or target.profile.sees_images]


def definitions_for(target: Target) -> list[ToolDefinition]:
    return [_tool(tool, tool.__name__).tool_def for tool in tools_for(target)]


@cache
def _tool(function: Callable[..., Any], name: str) -> Tool[Any]:
    """For its schema, which takes longer to read than all the rest of a turn's start. It is never called."""
    return Tool(MethodType(function, object()), name=name)


@dataclass
class WithFileTools(WrapperToolset[Any]):
    job: Job
    delivery: Delivery

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        hosts, files = await self.wrapped.get_tools(ctx), self.delivery.files
        if not files.by_id:
            return hosts
        # An MCP server for a file system has a `read_file` too.
        wanted = {
            "attached_" * (tool.__name__ in hosts) + tool.__name__: tool for tool in tools_for(files.target)
        }
        self.delivery.tool_names = {name: tool.__name__ for name, tool in wanted.items()}
        ours = await FunctionToolset(list(map(_tool, wanted.values(), wanted))).get_tools(ctx)
        self.delivery.tool_definitions = [tool.tool_def for tool in ours.values()]
        return hosts | ours

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if name not in self.delivery.tool_names:
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        self.delivery.has_called_tools = True
        limit = min(_RESULT_TOKENS, int(self.delivery.files.target.budget * _RESULT_SHARE))
        return await self.job.off_loop(call_file_tool, self.delivery, name, tool_args, limit)


def call_file_tool(delivery: Delivery, name: str, arguments: dict[str, Any], limit: int) -> Any:
    """Blocks. `name` is the one that the tool is offered under, and `limit` the tokens for its result."""
    if delivery.library:
        delivery.library.check_grants()
    (function,) = (tool for tool in TOOLS if tool.__name__ == delivery.tool_names[name])
    return function(ToolContext(delivery.files, limit), **arguments)
