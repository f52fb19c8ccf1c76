"""Sound and video, decoded by PyAV. Each function that takes a content type is for a worker."""

import io
import re
import wave
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agora_agent.documents import readers
from agora_agent.documents.blocks import Source
from agora_agent.documents.values import Drawn, Region
from agora_agent.errors import AgentError

if TYPE_CHECKING:
    from av.container import InputContainer

MAX_HOURS = 6
# What speech models work in: one channel of 16-bit samples.
RATE = 16_000
BYTES_PER_SECOND = 2 * RATE
# No playlist is among these demuxers, and no protocol has this name. So only the given bytes are read.
_CLOSED = {"format_whitelist": "aac,flac,matroska,mov,mp3,ogg,wav", "protocol_whitelist": "none"}
_FRAME_SIDE = 1024
_TIME = re.compile(r"(?:(?:(\d{1,3}):)?(\d{1,4}):)?(\d{1,6}(?:\.\d+)?)s?")


@dataclass(frozen=True)
class Recording:
    seconds: float
    sound_tracks: int
    has_picture: bool


@cache
def can_decode() -> bool:
    return find_spec("av") is not None


def clock(seconds: float) -> str:
    """Such as "2:15" or "1:02:15"."""
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes > 59 else f"{minutes}:{second:02}"


def seconds_in(time: str) -> float:
    """`seconds_in("2:15") == seconds_in("135") == 135`."""
    if not (found := _TIME.fullmatch(time.strip())):
        raise AgentError("invalid_request", 'Give a time such as "2:15".')
    hours, minutes, seconds = map(float, found.groups("0"))
    return round(hours * 3600 + minutes * 60 + seconds, 2)


def measure(path: Path, content_type: str) -> Recording:
    with _opened(path, content_type) as container:
        if container.duration:
            seconds = container.duration / 1e6
        else:  # What a browser records does not say.
            ends = ((p.pts + (p.duration or 0)) * p.time_base for p in container.demux() if p.pts is not None)
            seconds = float(max(ends)) - _start(container)
        recording = Recording(seconds, len(container.streams.audio), _picture_track(container) is not None)
        if not (recording.sound_tracks or recording.has_picture):
            raise ValueError("It has no track.")
    _refuse_too_long(seconds)
    return recording


def write_sound(path: Path, content_type: str, target: Path) -> bool:
    """Its first track's samples, at `RATE`. Says whether all of it could be decoded."""
    import av

    # One for each form that the sound takes, which may change on the way.
    resampler, is_whole = cache(lambda *form: av.AudioResampler("s16", "mono", RATE)), True
    with _opened(path, content_type) as container, target.open("wb") as file:
        track = container.streams.audio[0]
        for packet in container.demux(track):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                frames, is_whole = [], False
            for frame in frames:
                at = max(file.tell() / BYTES_PER_SECOND, (frame.time or 0) - _start(container))
                _refuse_too_long(at)
                # A gap becomes silence, so that times agree with a player's.
                if at > file.tell() / BYTES_PER_SECOND + 0.5:
                    file.seek(2 * int(at * RATE))
                for part in resampler(frame.format.name, frame.layout.name, frame.rate).resample(frame):
                    file.write(bytes(part.planes[0])[: 2 * part.samples])
        if not file.tell():
            raise ValueError("It has no sound.")
        # An MP4 that was cut off just ends. In other formats, the length may be only an estimate.
        promised = (track.duration or 0) * (track.time_base or 0) if "mp4" in container.format.name else 0
        return is_whole and file.tell() / BYTES_PER_SECOND > promised - 1


def pause_near(sound: Path, before: int) -> int:
    """The offset of the quietest moment in the last seconds, where a cut splits no word."""
    step, start = BYTES_PER_SECOND // 5, max(0, before - 5 * BYTES_PER_SECOND)
    with sound.open("rb") as file:
        file.seek(start)
        noise = {at: sum(map(abs, array("h", file.read(step)))) for at in range(start, before - step, step)}
    return min(reversed(noise), key=noise.__getitem__) + step // 2


def as_wav(sound: Path, start: int, end: int) -> bytes:
    with sound.open("rb") as file, wave.open(target := io.BytesIO(), "wb") as wav:
        file.seek(start)
        wav.setparams((1, 2, RATE, 0, "NONE", ""))
        wav.writeframes(file.read(end - start))
    return target.getvalue()


def draw_frame(path: Path, content_type: str, seconds: float, region: Region | None) -> Drawn:
    """What a player shows at that time."""
    from PIL import Image

    from agora_agent.documents.images.encoding import encoded_to_fit, shrunk

    with _opened(path, content_type) as container:
        track, moment, shown = _picture_track(container), seconds + _start(container), None
        container.seek(int(moment / track.time_base), stream=track)
        for frame in container.decode(track):
            if shown and (frame.time or 0) > moment + 0.001:
                break
            shown = frame
        assert shown
        width = round(shown.width * (track.sample_aspect_ratio or 1))
        picture: Image.Image = shown.to_image(width=width).rotate(shown.rotation, expand=True)
    if region:
        left, top, right, bottom = (int(e * side) for e, side in zip(region, picture.size * 2, strict=True))
        picture = picture.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
    return encoded_to_fit(shrunk(picture, _FRAME_SIDE, Image.Resampling.LANCZOS), lossless=False)


@contextmanager
def _opened(path: Path, content_type: str) -> Iterator["InputContainer"]:
    import av

    # Before version 19, a title that is not UTF-8 would fail the file.
    lenient: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
    with (
        readers.parsing(Source(path, content_type, path.parent)),
        path.open("rb") as file,
        av.open(file, "r", container_options=_CLOSED, **lenient) as container,
    ):
        yield container


def _start(container: "InputContainer") -> float:
    return (container.start_time or 0) / 1e6


def _picture_track(container: "InputContainer") -> Any:
    """An album's cover is stored as a video track too."""
    from av.stream import Disposition

    tracks = container.streams.video
    return next((track for track in tracks if not track.disposition & Disposition.attached_pic), None)


def _refuse_too_long(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise AgentError(
            "too_large", f"The recording is longer than {MAX_HOURS} hours. Attach the part that you need."
        )
