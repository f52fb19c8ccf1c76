"""A small vision model that runs in this process, on the CPU, with no key. An example of a FACTORY."""

import asyncio
import io
import re
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch
from huggingface_hub import snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError
from PIL import Image
from pydantic_ai.messages import BinaryContent, ModelMessage, SystemPromptPart, TextPart, UserPromptPart
from pydantic_ai.models.function import AgentInfo, FunctionModel
from transformers import AutoModelForImageTextToText, AutoProcessor, TextStreamer

REPOSITORY = "HuggingFaceTB/SmolVLM-256M-Instruct"
_FILES = ["*.json", "merges.txt", "model.safetensors"]
_MAX_NEW_TOKENS = 256
_ROLES = {SystemPromptPart: "system", UserPromptPart: "user", TextPart: "assistant"}

# One answer takes every core, so answers wait their turn.
_generator = ThreadPoolExecutor(max_workers=1, thread_name_prefix="local-model")


def model() -> FunctionModel:
    _load()
    return FunctionModel(stream_function=_stream, model_name=REPOSITORY)


def download(repository: str = REPOSITORY) -> str:
    """The model's folder. Once it is whole, this needs no network."""
    try:
        return snapshot_download(repository, allow_patterns=_FILES, local_files_only=True)
    except LocalEntryNotFoundError:
        return snapshot_download(repository, allow_patterns=_FILES)


@cache
def _load() -> tuple[Any, Any]:
    folder = download()
    processor = AutoProcessor.from_pretrained(folder, do_image_splitting=False)
    return processor, AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)


async def _stream(messages: list[ModelMessage], info: AgentInfo) -> AsyncIterator[str]:
    loop, abandoned = asyncio.get_running_loop(), threading.Event()
    pieces: asyncio.Queue[str | None] = asyncio.Queue()

    def on_text(text: str) -> None:
        loop.call_soon_threadsafe(pieces.put_nowait, text)

    generation = loop.run_in_executor(_generator, _generate, messages, on_text, abandoned)
    generation.add_done_callback(lambda _: pieces.put_nowait(None))
    try:
        while (piece := await pieces.get()) is not None:
            yield piece
        await generation
    finally:
        abandoned.set()
        generation.cancel()


class _Streamer(TextStreamer):
    def __init__(self, tokenizer: Any, on_text: Callable[[str], None]) -> None:
        super().__init__(tokenizer, skip_prompt=True, skip_special_tokens=True)
        self._on_text, self._begun = on_text, False

    def on_finalized_text(self, text: str, stream_end: bool = False) -> None:
        # The chat template makes every answer start with a space.
        if text := text if self._begun else text.lstrip():
            self._begun = True
            self._on_text(text)


def _generate(
    messages: list[ModelMessage], on_text: Callable[[str], None], abandoned: threading.Event
) -> None:
    processor, network = _load()
    # Typed into a message, "<image>" and the other control tokens must stay words.
    control = re.compile("|".join(map(re.escape, processor.tokenizer.get_added_vocab())))
    chat, images = [], []
    for role, items in _turns(messages):
        content = []
        for item in items:
            if isinstance(item, BinaryContent):
                images.append(_on_white(item.data))
                content.append({"type": "image"})
            else:
                text = control.sub(lambda token: " ".join(token[0]), item)
                content.append({"type": "text", "text": f"{text}\n"})
        chat.append({"role": role, "content": content})
    prompt = processor.apply_chat_template(chat, add_generation_prompt=True)
    network.generate(
        **processor(text=prompt, images=images or None, return_tensors="pt"),
        max_new_tokens=_MAX_NEW_TOKENS,
        do_sample=False,
        streamer=_Streamer(processor.tokenizer, on_text),
        stopping_criteria=[lambda *args, **kwargs: abandoned.is_set()],
    )


def _turns(messages: list[ModelMessage]) -> Iterator[tuple[str, list[Any]]]:
    for message in messages:
        for part in message.parts:
            if isinstance(part, SystemPromptPart | UserPromptPart | TextPart):
                yield (
                    _ROLES[type(part)],
                    [part.content] if isinstance(part.content, str) else list(part.content),
                )


def _on_white(data: bytes) -> Image.Image:
    """A plain conversion to RGB would turn transparency black."""
    image = Image.open(io.BytesIO(data)).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
