"""Adds the file tools to a host's own. Slow to import."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from types import MethodType
from typing import Any

from pydantic_ai import RunContext, Tool
from pydantic_ai.toolsets import FunctionToolset, ToolsetTool, WrapperToolset

from agora_agent.llm.concurrency import off_loop
from agora_agent.llm.delivery.delivery import Delivery
from agora_agent.llm.file_tools.compare_files import compare_files
from agora_agent.llm.file_tools.context import ToolContext
from agora_agent.llm.file_tools.query_table import query_table
from agora_agent.llm.file_tools.read_file import read_file
from agora_agent.llm.file_tools.search_files import search_files
from agora_agent.llm.file_tools.view_file import view_file
from agora_agent.llm.providers.costs import Costs
from agora_agent.llm.providers.limits import Target

# Each takes a `ToolContext`, and then the model's arguments.
TOOLS: list[Callable[..., Any]] = [read_file, search_files, query_table, compare_files, view_file]

_RESULT_TOKENS, _RESULT_SHARE = 6000, 0.2


def tools_for(target: Target) -> list[Callable[..., Any]]:
    return [tool for tool in TOOLS if tool is not view_file or target.profile.sees_images]


def tokens_of_tools(target: Target, costs: Costs) -> int:
    return costs.of_tools(_template(tool).tool_def for tool in tools_for(target))


@cache
def _template(function: Callable[..., Any]) -> Tool[Any]:
    """Reading its schema takes longer than all the rest of a turn's start, so it is done once."""
    return Tool(MethodType(function, object()))


def _tool(function: Callable[..., Any], name: str, context: ToolContext) -> Tool[Any]:
    bound = MethodType(function, context)
    return Tool(
        bound, name=name, function_schema=replace(_template(function).function_schema, function=bound)
    )


@dataclass
class WithFileTools(WrapperToolset[Any]):
    delivery: Delivery
    _own: FunctionToolset[Any] = field(default_factory=FunctionToolset)

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        hosts, files = await self.wrapped.get_tools(ctx), self.delivery.files
        if not files.by_id:
            return hosts
        # An MCP server for a file system has a `read_file` too.
        wanted = {
            "attached_" * (tool.__name__ in hosts) + tool.__name__: tool for tool in tools_for(files.target)
        }
        if wanted.keys() != self._own.tools.keys():
            context = ToolContext(files, min(_RESULT_TOKENS, int(files.target.budget * _RESULT_SHARE)))
            self._own = FunctionToolset([_tool(tool, name, context) for name, tool in wanted.items()])
            self.delivery.tool_names = {name: tool.__name__ for name, tool in wanted.items()}
            self.delivery.tool_tokens = tokens_of_tools(files.target, files.costs)
        return hosts | await self._own.get_tools(ctx)

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if name not in self.delivery.tool_names:
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        self.delivery.has_called_tools = True
        if library := self.delivery.library:
            await off_loop(library.executor, library.check_grants)
        return await self._own.call_tool(name, tool_args, ctx, tool)
