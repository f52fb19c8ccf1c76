"""One request through pydantic-ai. Slow to import."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from anyio.to_thread import current_default_thread_limiter
from pydantic_ai import exceptions
from pydantic_ai import messages as pai
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.models import StreamedResponse
from pydantic_ai.settings import ModelSettings

from agora_agent.llm.delivery.parts import MediaPart, Part, SentMessage, by_turns, kind_of
from agora_agent.llm.failures import hint_for
from agora_agent.llm.loop import take_turn
from agora_agent.llm.targets import ChatModel

_BEDROCK_STREAMS = 1000
_URL_PARTS: dict[str, Any] = {
    "image": pai.ImageUrl,
    "audio": pai.AudioUrl,
    "video": pai.VideoUrl,
    "file": pai.DocumentUrl,
}


@dataclass(frozen=True)
class Usage:
    input_tokens: int
    output_tokens: int

    def as_json(self) -> dict[str, int]:
        return {"inputTokens": self.input_tokens, "outputTokens": self.output_tokens}


def user_content(part: Part) -> pai.UserContent:
    if not isinstance(part, MediaPart):
        return part
    if part.url:
        return cast(
            pai.UserContent, _URL_PARTS[kind_of(part.content_type)](part.url, media_type=part.content_type)
        )
    return pai.BinaryContent(part.data, media_type=part.content_type)


def _history(system: str, messages: Sequence[SentMessage]) -> list[pai.ModelMessage]:
    history: list[pai.ModelMessage] = []
    for role, parts in by_turns(messages):
        texts = [part for part in parts if isinstance(part, str)]
        if role == "assistant":
            history.append(pai.ModelResponse(parts=[pai.TextPart("\n\n".join(texts))]))
            continue
        # Text-only servers may refuse content that is a list.
        content = "\n\n".join(texts) if len(texts) == len(parts) else [user_content(part) for part in parts]
        opening = [pai.SystemPromptPart(system)] if system and not history else []
        history.append(pai.ModelRequest(parts=[*opening, pai.UserPromptPart(content)]))
    return history


def _delta(event: object) -> tuple[str, str | None]:
    match event:
        case pai.PartStartEvent(part=pai.TextPart(content=text)):
            return "text", text
        case pai.PartDeltaEvent(delta=pai.TextPartDelta(content_delta=text)):
            return "text", text
        case pai.PartStartEvent(part=pai.ThinkingPart(content=text)):
            return "reasoning", text
        case pai.PartDeltaEvent(delta=pai.ThinkingPartDelta(content_delta=thought)):
            return "reasoning", thought
    return "", None


async def stream(
    chat_model: ChatModel, system: str, messages: Sequence[SentMessage], on_delta: Callable[[str, str], None]
) -> Usage:
    """Calls `on_delta(kind, text)` on the event loop. Raises `TimeoutError` when the provider goes silent."""
    settings = cast(ModelSettings, dict(chat_model.settings.settings))
    if chat_model.wire == "bedrock":
        # boto3 blocks a thread for each open stream, and the default of 40 would make the rest wait.
        current_default_thread_limiter().total_tokens = _BEDROCK_STREAMS
        if chat_model.model.profile.get("bedrock_supports_citations") and _has_pdf(messages):
            # Without it, Claude on Bedrock reads a PDF's text and not its pictures.
            settings.setdefault("citations", True)
    await take_turn()
    answered = False
    patience, clock = chat_model.settings.timeout, asyncio.get_running_loop().time

    def hear(event: object) -> None:
        nonlocal answered
        silence.reschedule(clock() + patience)
        kind, text = _delta(event)
        if text:
            answered = answered or kind == "text"
            # PostgreSQL refuses NUL, and nothing can encode half a surrogate pair.
            on_delta(kind, text.replace("\0", "").encode(errors="replace").decode())

    try:
        async with asyncio.timeout(patience) as silence:
            response = await _request(chat_model, _history(system, messages), settings, hear)
    except TimeoutError:
        raise TimeoutError(
            f'The model sent nothing for {patience} s. Its "TIMEOUT" setting is the limit.'
        ) from None
    except exceptions.ModelEmptyResponseError:
        return Usage(0, 0)
    except exceptions.ModelAPIError as error:
        if hint := hint_for(error, chat_model):
            error.add_note(hint)
        raise
    if response.finish_reason == "content_filter" and not answered:
        # Such a refusal comes as an empty answer, and would come again on every later turn.
        raise exceptions.ContentFilterError("The provider's content filter blocked the request.")
    return Usage(response.usage.input_tokens, response.usage.output_tokens)


async def _request(
    chat_model: ChatModel,
    history: list[pai.ModelMessage],
    settings: ModelSettings,
    hear: Callable[[object], None],
) -> StreamedResponse | pai.ModelResponse:
    """A model that cannot stream is asked for its whole answer."""
    events = None
    try:
        async with model_request_stream(chat_model.model, history, model_settings=settings) as events:
            async for event in events:
                hear(event)
        return events
    except (NotImplementedError, AssertionError) as error:
        # The assertion is `FunctionModel`'s. Other words are about something else, such as a file's type.
        if events is not None or "stream" not in (str(error) or "stream").lower():
            raise
    whole = await model_request(chat_model.model, history, model_settings=settings)
    for index, part in enumerate(whole.parts):
        hear(pai.PartStartEvent(index=index, part=part))
    return whole


def _has_pdf(messages: Sequence[SentMessage]) -> bool:
    return any(f.form == "inline" and f.media.pages for message in messages for f in message.files)
