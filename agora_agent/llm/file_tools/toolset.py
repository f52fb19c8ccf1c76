"""Adds the file tools to a host's own. Slow to import."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import RunContext, Tool
from pydantic_ai.toolsets import FunctionToolset, ToolsetTool, WrapperToolset

from agora_agent.llm.file_tools.tools import FileTools

# Reading a function's schema takes longer than all the rest of a turn's start, so it is done once.
_SCHEMAS: dict[str, Any] = {}


def _tool(function: Callable[..., Any], name: str) -> Tool[Any]:
    if name not in _SCHEMAS:
        # Without the function, which would keep this turn's files alive.
        _SCHEMAS[name] = replace(Tool(function, name=name).function_schema, function=id)
    return Tool(function, name=name, function_schema=replace(_SCHEMAS[name], function=function))


@dataclass
class WithFileTools(WrapperToolset[Any]):
    file_tools: FileTools
    # Filled in with the name that each is offered under, and its own.
    names: dict[str, str]
    _own: FunctionToolset[Any] = field(default_factory=FunctionToolset)

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        hosts = await self.wrapped.get_tools(ctx)
        if not (functions := self.file_tools.functions()):
            return hosts
        # An MCP server for a file system has a `read_file` too.
        wanted = {f"attached_{name}" if name in hosts else name: name for name in functions}
        if wanted.keys() != self._own.tools.keys():
            self._own = FunctionToolset([_tool(functions[own], name) for name, own in wanted.items()])
            self.names.clear()
            self.names.update(wanted)
        return hosts | await self._own.get_tools(ctx)

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        toolset = self._own if name in self.names else self.wrapped
        return await toolset.call_tool(name, tool_args, ctx, tool)
