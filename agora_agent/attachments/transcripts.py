"""A recording's text. Each clip's words are stored as they come, so that none is paid for twice."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Protocol

from agora_agent import documents
from agora_agent.attachments.extraction import outputs_of
from agora_agent.attachments.partial_texts import work_in_steps
from agora_agent.attachments.rendition_builder import Recipe
from agora_agent.attachments.stored_file import StoredFile
from agora_agent.documents import recordings
from agora_agent.documents.blocks import Block, Note, aside
from agora_agent.documents.recordings import BYTES_PER_SECOND, clock
from agora_agent.errors import AgentError
from agora_agent.execution.executors import local_executor
from agora_agent.stores.writing import Content, Outputs
from agora_agent.values import Actor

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


def transcript_of(file: StoredFile, listener: Actor | None, path: Path, folder: Path) -> documents.Extraction:
    """At the cost of `listener`."""
    recording = file.recording() if recordings.can_decode() else None
    if recording and not recording.sound_tracks:
        return _written([Note("It has no sound")], [], folder)
    assert open_transcriber
    with open_transcriber(listener) as transcriber:
        if recording is None:
            # The provider decodes it, up to its limit on size. Voice notes take about 8 kB a second.
            seconds = path.stat().st_size / 8000
            speech = _once(
                file, "", lambda: transcriber.transcribe(path.read_bytes(), file.content_type, seconds)
            )
            return _written(_blocks(speech, "Automatic transcript"), [], folder)
        omissions, clips = [], _Clips(file, folder / "sound", transcriber)
        decode = partial(documents.in_worker, owner=file.owner, seconds=_DECODING_SECONDS)
        if not decode(recordings.write_sound, path, file.content_type, folder / "sound"):
            omissions.append("Parts of the sound are damaged, and were not transcribed.")
        if recording.sound_tracks > 1:
            omissions.append(f"Only the first of {recording.sound_tracks} sound tracks was transcribed.")
        title = f"Automatic transcript of {clock(recording.seconds)}"

        def so_far(seconds: int, folder: Path) -> Outputs:
            rest = f"Not transcribed yet: from {clock(seconds)} on"
            blocks = [*_blocks(clips.speech, title), Note(rest)]
            made = _written(blocks, [f"{rest}. Ask again in a few minutes.", *omissions], folder)
            return outputs_of(file.media, made, path)

        work_in_steps(file, file.version, clips.transcribe(), so_far)
    return _written(_blocks(clips.speech, title), omissions, folder)


def _blocks(speech: Speech, title: str) -> list[Block]:
    blocks: list[Block] = [Note(title if speech else "No speech was heard")]
    for seconds, speaker, words in speech:
        label = aside(f"{clock(seconds)}{speaker and ', speaker '}{speaker}")
        blocks.append(documents.Paragraph(f"{label} {' '.join(words.split())}", seconds=seconds))
    return blocks


def _written(blocks: list[Block], omissions: list[str], folder: Path) -> documents.Extraction:
    parsed = documents.Parsed([documents.Part([*blocks])], list(map(documents.Omission, omissions)))
    return documents.extraction_of(parsed, folder)


class _Clips:
    """A clip goes by its offsets in the decoded sound."""

    def __init__(self, file: StoredFile, sound: Path, transcriber: Transcriber) -> None:
        self._file, self._sound, self._transcriber = file, sound, transcriber
        self.speech = Speech()

    def transcribe(self) -> Iterator[int]:
        """Adds to `speech`. Before each batch of clips, it yields the seconds that are done."""
        clips, executor = list(self._cut()), local_executor()
        at_once = _AT_ONCE if executor.supports_background else 1
        for first in range(0, len(clips), at_once):
            batch = clips[first : first + at_once]
            yield batch[0][0] // BYTES_PER_SECOND
            futures = [executor.submit(partial(self._heard, *clip), "agora-transcriber") for clip in batch]
            wait(futures)
            self.speech += [each for future in futures for each in future.result()]

    def _cut(self) -> Iterator[tuple[int, int]]:
        start, size, most = 0, self._sound.stat().st_size, self._transcriber.clip_seconds * BYTES_PER_SECOND
        while size - start > most:
            # Providers refuse a clip that is only a moment long.
            end = recordings.pause_near(self._sound, min(start + most, size - BYTES_PER_SECOND))
            yield start, end
            start = end
        yield start, size

    def _heard(self, start: int, end: int) -> Speech:
        def transcribe() -> Speech:
            clip, offset = recordings.as_wav(self._sound, start, end), start / BYTES_PER_SECOND
            heard = self._transcriber.transcribe(clip, "audio/wav", (end - start) / BYTES_PER_SECOND)
            return [(round(offset + at, 2), speaker, words) for at, speaker, words in heard]

        try:
            return _once(self._file, f"{start}-{end}", transcribe)
        except ClipTooLarge:
            if end - start < _SHORTEST_TO_HALVE:
                raise
        middle = recordings.pause_near(self._sound, (start + end) // 4 * 2)
        return self._heard(start, middle) + self._heard(middle, end)


def _once(file: StoredFile, name: str, transcribe: Callable[[], Speech]) -> Speech:
    if (kept := file.renditions.read_json("speech", name)) is not None:
        return [(at, speaker, words) for at, speaker, words in kept]
    speech = transcribe()
    stored = {("speech", name): Content(json.dumps(speech).encode(), "application/json")}
    file.renditions.offer(Recipe("speech", "", lambda *_: stored), name)
    return speech
