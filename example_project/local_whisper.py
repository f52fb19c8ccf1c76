"""Whisper in this process, on the CPU, with no key. An example of a TRANSCRIBER's FACTORY."""

import asyncio
import io
import wave
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy
from pydantic_ai.transcription import SpeechTimestamp, TranscriptionModel, TranscriptionResult
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from example_project.local_model import download

REPOSITORY = "openai/whisper-base"
_WINDOW_SECONDS = 30
# Whisper makes up words for silence.
_QUIETEST_SPEECH = 0.003

_listener = ThreadPoolExecutor(max_workers=1, thread_name_prefix="local-whisper")


class LocalWhisper(TranscriptionModel):
    model_name, system = REPOSITORY, "local"

    def __init__(self) -> None:
        super().__init__(profile={"supported_timestamp_granularities": frozenset({"segment"})})

    async def transcribe(self, audio: Any, *, settings: Any = None) -> TranscriptionResult:
        segments = await asyncio.wrap_future(_listener.submit(_segments, audio.data))
        text = " ".join(segment.text for segment in segments)
        return TranscriptionResult(text, timestamps=segments, model_name=REPOSITORY, provider_name="local")


@cache
def _load() -> tuple[Any, Any]:
    folder = download(REPOSITORY)
    return WhisperProcessor.from_pretrained(folder), WhisperForConditionalGeneration.from_pretrained(folder)


def _segments(data: bytes) -> list[SpeechTimestamp]:
    """The app sends a WAV with one channel at 16 kHz, which is what Whisper takes."""
    with wave.open(io.BytesIO(data)) as wav:
        rate, samples = (
            wav.getframerate(),
            numpy.frombuffer(wav.readframes(wav.getnframes()), "int16") / 2**15,
        )
    if abs(samples).max() < _QUIETEST_SPEECH:
        return []
    processor, network = _load()
    padding = "longest" if len(samples) > _WINDOW_SECONDS * rate else "max_length"
    inputs = processor(
        samples,
        sampling_rate=rate,
        padding=padding,
        truncation=False,
        return_attention_mask=True,
        return_tensors="pt",
    )
    (found,) = network.generate(**inputs, task="transcribe", return_timestamps=True, return_segments=True)[
        "segments"
    ]
    return [
        SpeechTimestamp(
            text=processor.decode(each["tokens"], skip_special_tokens=True).strip(),
            start_ms=int(each["start"] * 1000),
            duration_ms=max(0, int((each["end"] - each["start"]) * 1000)),
            granularity="segment",
        )
        for each in found
    ]
