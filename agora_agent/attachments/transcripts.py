"""A recording's text. Each clip's words are stored as they come, so that none is paid for twice."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import AbstractContextManager, closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from agora_agent import documents
from agora_agent._internal.database import release_connections
from agora_agent.attachments.rendition_builder import Recipe, attempt
from agora_agent.attachments.renditions import load_rows
from agora_agent.documents import recordings
from agora_agent.documents.blocks import Block, Note, aside
from agora_agent.documents.recordings import BYTES_PER_SECOND, clock
from agora_agent.errors import AgentError, not_found
from agora_agent.execution.executors import local_executor
from agora_agent.models import Media, Rendition
from agora_agent.stores.backends import open_object
from agora_agent.stores.base import storage_failures
from agora_agent.stores.writing import Content
from agora_agent.values import Actor

if TYPE_CHECKING:
    from agora_agent.attachments.attachment import Attachment

# Seconds from the start, the speaker or "", and the words.
Speech = list[tuple[float, str, str]]

_AT_ONCE = 4
_DECODING_SECONDS = 600
_SHORTEST_TO_HALVE = 24 * BYTES_PER_SECOND


class ClipTooLarge(AgentError):
    """Not the file's fault, since the site may raise that limit."""

    def __init__(self) -> None:
        super().__init__("run_failed", "The recording is larger than the transcriber takes.")


class Transcriber(Protocol):
    clip_seconds: int

    def transcribe(self, data: bytes, content_type: str, seconds: float) -> Speech:
        """Raises `AgentError`."""


# The app sets it, since models and the ledger are in higher layers.
open_transcriber: Callable[[Actor | None], AbstractContextManager[Transcriber]] | None = None


def transcript_of(file: "Attachment", path: Path, folder: Path) -> documents.Extraction:
    """At the cost of `file.listener`."""
    recording = file.copy().recording() if recordings.can_decode() else None
    if recording and not recording.sound_tracks:
        return documents.extraction_of(documents.Parsed([documents.Part([Note("It has no sound")])]), folder)
    omissions, sound = [], folder / "sound"
    assert open_transcriber
    with open_transcriber(file.listener) as transcriber:
        if recording is None:
            # The provider decodes it, up to its limit on size. Voice notes take about 8 kB a second.
            speech = transcriber.transcribe(path.read_bytes(), file.content_type, path.stat().st_size / 8000)
        else:
            decode = partial(documents.in_worker, owner=file.owner, seconds=_DECODING_SECONDS)
            if not decode(recordings.write_sound, path, file.content_type, sound):
                omissions.append("Parts of the sound are damaged, and were not transcribed.")
            if recording.sound_tracks > 1:
                omissions.append(f"Only the first of {recording.sound_tracks} sound tracks was transcribed.")
            speech = _Clips(file, sound, transcriber).speech()
    length = f" of {clock(recording.seconds)}" if recording else ""
    blocks: list[Block] = [Note(f"Automatic transcript{length}" if speech else "No speech was heard")]
    for seconds, speaker, words in speech:
        label = aside(f"{clock(seconds)}{speaker and ', speaker '}{speaker}")
        blocks.append(documents.Paragraph(f"{label} {' '.join(words.split())}", seconds=seconds))
    parsed = documents.Parsed([documents.Part([*blocks])], list(map(documents.Omission, omissions)))
    return documents.extraction_of(parsed, folder)


class _Clips:
    """A clip goes by its offsets in the decoded sound."""

    def __init__(self, file: "Attachment", sound: Path, transcriber: Transcriber) -> None:
        self._file, self._sound, self._transcriber = file.copy(), sound, transcriber
        self._deadline = file.renditions.deadline

    def speech(self) -> Speech:
        clips, speech, executor = list(self._cut()), Speech(), local_executor()
        load_rows([self._file.renditions])
        at_once = _AT_ONCE if executor.supports_background else 1
        for first in range(0, len(clips), at_once):
            # Work that runs on its caller's thread has to stop when that caller does.
            if not executor.supports_background:
                self._deadline.check()
            if not Media.objects.ready().filter(pk=self._file.media.pk).exists():
                raise not_found("file")
            release_connections()
            batch = clips[first : first + at_once]
            futures = [executor.submit(partial(self._heard, *clip), "agora-transcriber") for clip in batch]
            wait(futures)
            speech += [each for future in futures for each in future.result()]
        return speech

    def _cut(self) -> Iterator[tuple[int, int]]:
        start, size, most = 0, self._sound.stat().st_size, self._transcriber.clip_seconds * BYTES_PER_SECOND
        while size - start > most:
            # Providers refuse a clip that is only a moment long.
            end = recordings.pause_near(self._sound, min(start + most, size - BYTES_PER_SECOND))
            yield start, end
            start = end
        yield start, size

    def _heard(self, start: int, end: int) -> Speech:
        name, file = f"{start}-{end}", self._file
        if (row := file.renditions.get("speech", name)) and row.state == Rendition.State.READY:
            with storage_failures(), suppress(FileNotFoundError), closing(open_object(row)) as kept:
                return [(at, speaker, words) for at, speaker, words in json.load(kept)]
        try:
            clip = recordings.as_wav(self._sound, start, end)
            heard = self._transcriber.transcribe(clip, "audio/wav", (end - start) / BYTES_PER_SECOND)
        except ClipTooLarge:
            if end - start < _SHORTEST_TO_HALVE:
                raise
            middle = recordings.pause_near(self._sound, (start + end) // 4 * 2)
            return self._heard(start, middle) + self._heard(middle, end)
        speech = [(round(start / BYTES_PER_SECOND + at, 2), speaker, words) for at, speaker, words in heard]
        stored = {("speech", name): Content(json.dumps(speech).encode(), "application/json")}
        attempt(file.media, Recipe("speech", "", lambda *_: stored), [name])
        return speech
