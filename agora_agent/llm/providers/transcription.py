"""The host's `TRANSCRIBER`, through pydantic-ai."""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any, cast

from pydantic_ai.messages import BinaryContent, SpeechTimestamp
from pydantic_ai.transcription import (
    Transcriber,
    TranscriptionResult,
    TranscriptionSettings,
    infer_transcription_model,
)

from agora_agent.attachments.transcripts import Speech
from agora_agent.conf.model import ModelSettings
from agora_agent.content._tokens import estimate_tokens
from agora_agent.llm.concurrency import submit
from agora_agent.llm.job import ModelCall
from agora_agent.llm.providers.costs import price_of
from agora_agent.llm.providers.endpoints import provider_for

_LONGEST_LINE_MS = 20_000

# As a WAV, 10 MB: OpenAI and Groq take 25. Where a model gives no times, those of its clips stand in.
_CLIP_SECONDS, _UNTIMED_CLIP_SECONDS = 300, 30


class TranscriptionClient:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings, self._resources = settings, AsyncExitStack()
        made = settings.factory() if settings.factory else self._named(cast(str, settings.name))
        self._transcriber = made if isinstance(made, Transcriber) else Transcriber(made)
        model = infer_transcription_model(self._transcriber.model)
        self.name = settings.name or model.model_name
        offered = model.profile.get("supported_timestamp_granularities", ())
        self._options: dict[str, Any] = {"timestamps": min(offered)} if offered else {}  # Segments, or words.
        self.clip_seconds = _CLIP_SECONDS if offered else _UNTIMED_CLIP_SECONDS

    def transcribe(self, data: bytes, content_type: str, call: ModelCall) -> tuple[Speech, ModelCall]:
        """`call` has the estimate that stands where the provider counts no tokens."""
        options = cast(TranscriptionSettings, self._options | self._settings.settings)
        request = self._transcriber.transcribe(BinaryContent(data, media_type=content_type), settings=options)
        result = submit(asyncio.wait_for(request, self._settings.timeout)).result()
        return list(_lines(result)), replace(
            call,
            outcome="completed",
            input_tokens=result.usage.input_tokens or call.input_tokens,
            output_tokens=result.usage.output_tokens or estimate_tokens(result.text),
            cost_usd=price_of(result),
            estimated=not result.usage.input_tokens,
        )

    def close(self) -> None:
        submit(self._resources.aclose())

    def _named(self, name: str) -> Any:
        def provider(prefix: str) -> Any:
            made = provider_for(self._settings, prefix)
            return submit(self._resources.enter_async_context(made)).result()

        return infer_transcription_model(name, provider_factory=provider)


def _lines(result: TranscriptionResult) -> Iterator[tuple[float, str, str]]:
    """The provider's segments, or its words joined into sentences."""
    segments = [each for each in result.timestamps if each.granularity == "segment"]
    lines: list[list[SpeechTimestamp]] = []
    for each in segments or result.timestamps:
        if segments or not lines or _is_complete(lines[-1], each):
            lines.append([])
        lines[-1].append(each)
    for line in lines or [[SpeechTimestamp(text=result.text, start_ms=0, duration_ms=0)]]:
        if text := " ".join(each.text for each in line).strip():
            yield line[0].start_ms / 1000, line[0].speaker_id or "", text


def _is_complete(line: list[SpeechTimestamp], following: SpeechTimestamp) -> bool:
    return (
        line[-1].text.rstrip().endswith(tuple(".?!。？！"))
        or following.speaker_id != line[0].speaker_id
        or following.start_ms - line[0].start_ms > _LONGEST_LINE_MS
    )
