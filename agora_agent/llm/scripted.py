"""A model that says what a test tells it to. Slow to import."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_ai.messages import (
    BinaryContent,
    FileUrl,
    ModelMessage,
    ModelResponse,
    SystemPromptPart,
    TextContent,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models.function import AgentInfo, DeltaToolCall, DeltaToolCalls, FunctionModel


@dataclass(frozen=True)
class ScriptedFile:
    """A native part. It has `data` when it was inlined, and `url` when it was not."""

    content_type: str
    data: bytes | None
    url: str | None


@dataclass(frozen=True)
class ScriptedCall:
    """A reply that calls a tool: `ScriptedCall("find_order", {"number": 7})`."""

    name: str
    args: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ScriptedRequest:
    """What the model was sent."""

    messages: list[ModelMessage]
    instructions: str = ""
    # The names of the tools on offer.
    tools: list[str] = field(default_factory=list)

    @property
    def results(self) -> list[str]:
        """What each tool call returned, oldest first."""
        parts = (part for message in self.messages for part in message.parts)
        return [part.model_response_str() for part in parts if isinstance(part, ToolReturnPart)]

    @property
    def text(self) -> str:
        """All of the request's text, in order."""
        return "\n".join(item for item in self._items() if isinstance(item, str))

    @property
    def files(self) -> list[ScriptedFile]:
        return [
            ScriptedFile(item.media_type, getattr(item, "data", None), getattr(item, "url", None))
            for item in self._items()
            if isinstance(item, BinaryContent | FileUrl)
        ]

    def _items(self) -> list[object]:
        items: list[object] = [self.instructions] if self.instructions else []
        for message in self.messages:
            for part in message.parts:
                if isinstance(part, SystemPromptPart | UserPromptPart | TextPart):
                    items += [part.content] if isinstance(part.content, str) else part.content
                elif isinstance(part, ToolReturnPart):
                    items += part.content_items(mode="str")
        return [item.content if isinstance(item, TextContent) else item for item in items]


Said = str | ScriptedCall | Sequence[str | ScriptedCall]
Reply = Said | Exception | Callable[[ScriptedRequest], Said]


class ScriptedModel:
    """Give it as a model's `FACTORY`. It streams its replies in order, and repeats the last.

        model = ScriptedModel("A red square.")
        settings.AGORA_AGENT = {"MODEL": {"FACTORY": model}, "ATTACHMENTS": {}}
        ...
        assert model.requests[0].files[0].content_type == "image/png"

    A reply is text, a `ScriptedCall`, a list of those, an exception to raise, or a function of the request.
    `delay` is seconds between words.
    """

    def __init__(self, *replies: Reply, delay: float = 0) -> None:
        self.replies: list[Reply] = list(replies) or ["OK."]
        self.delay = delay
        self.requests: list[ScriptedRequest] = []

    def __call__(self) -> FunctionModel:
        return FunctionModel(self._whole, stream_function=self._stream, model_name="scripted")

    async def _next_reply(
        self, messages: list[ModelMessage], info: AgentInfo
    ) -> Sequence[str | ScriptedCall]:
        tools = [tool.name for tool in (*info.function_tools, *info.output_tools)]
        request = ScriptedRequest(list(messages), info.instructions or "", tools)
        self.requests.append(request)
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if isinstance(reply, Exception):
            raise reply
        # Off the event loop, so that the function may block or use the ORM.
        said = await asyncio.to_thread(reply, request) if callable(reply) else reply
        return [said] if isinstance(said, str | ScriptedCall) else said

    async def _whole(self, messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        """For `agent.run`, as when a tool hands work to another agent."""
        return ModelResponse(
            [
                TextPart(piece) if isinstance(piece, str) else ToolCallPart(piece.name, dict(piece.args))
                for piece in await self._next_reply(messages, info)
            ]
        )

    async def _stream(
        self, messages: list[ModelMessage], info: AgentInfo
    ) -> AsyncIterator[str | DeltaToolCalls]:
        for number, piece in enumerate(await self._next_reply(messages, info)):
            if isinstance(piece, ScriptedCall):
                yield {number: DeltaToolCall(piece.name, json.dumps(dict(piece.args)))}
                continue
            for index, word in enumerate(re.findall(r"\S+\s*|\s+", piece) or [""]):
                if index and self.delay:
                    await asyncio.sleep(self.delay)
                yield word
