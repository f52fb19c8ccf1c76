"""A request in no provider's shape: what each message says, and the form each file took."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from agora_agent.content import MediaKind
from agora_agent.models import Media

Form = Literal["url", "inline", "text", "pages", "placeholder"]


def kind_of(content_type: str) -> MediaKind:
    kinds: dict[str, MediaKind] = {"image": "image", "audio": "audio", "video": "video"}
    return "file" if content_type == "image/svg+xml" else kinds.get(content_type.partition("/")[0], "file")


@dataclass(frozen=True)
class MediaPart:
    """A native part, with either a `url` or `data`."""

    name: str
    content_type: str
    url: str = field(default="", repr=False)
    data: bytes = field(default=b"", repr=False)

    @property
    def label(self) -> str:
        """Sent as text before the part, since providers drop file names."""
        return f"[{kind_of(self.content_type)}: {self.name}]"

    def as_dict(self) -> dict[str, Any]:
        """As an OpenAI chat part."""
        kind = kind_of(self.content_type)
        encoded = "" if self.url else base64.b64encode(self.data).decode()
        url = self.url or f"data:{self.content_type};base64,{encoded}"
        if kind == "audio":
            audio_format = self.content_type.removeprefix("audio/").replace("mpeg", "mp3")
            return {
                "type": "input_audio",
                "input_audio": {"data": self.url or encoded, "format": audio_format},
            }
        if kind == "file":
            return {
                "type": "file",
                "file": {"filename": self.name, "file_url" if self.url else "file_data": url},
            }
        return {"type": f"{kind}_url", f"{kind}_url": {"url": url}}

    def as_named_dict(self) -> dict[str, Any]:
        """The shape that the content helpers flatten to `[image: photo.png]`."""
        part = self.as_dict()
        return {"type": part.pop("type"), "name": self.name, **part}


Part = str | MediaPart


def reference_to(media_id: str, name: str, content_type: str) -> dict[str, Any]:
    """A file's part without its payload."""
    return MediaPart(name, content_type, url=f"session-file://{media_id}").as_named_dict()


@dataclass(frozen=True)
class Shortfall:
    """Why a model got less than the file. `reason` is for the person and the model alike."""

    code: str
    reason: str


@dataclass(frozen=True)
class SentFile:
    media: Media
    form: Form
    parts: Sequence[Part]
    shortfall: Shortfall | None = None


@dataclass(frozen=True)
class SentMessage:
    role: str
    text: str
    files: Sequence[SentFile] = ()

    @property
    def parts(self) -> list[Part]:
        # Anthropic refuses a blank text block.
        own: list[Part] = [self.text] if self.text.strip() else []
        return own + [part for file in self.files for part in file.parts]


def notice(media: Media, shortfall: Shortfall, form: Form = "placeholder") -> dict[str, str]:
    return {
        "mediaId": media.id,
        "name": media.name,
        "reason": shortfall.reason,
        "code": shortfall.code,
        "sentAs": "placeholder" if form == "placeholder" else "text",
    }


def notices_for(messages: Sequence[SentMessage]) -> list[dict[str, str]]:
    """One for each file that the model did not get whole in any message."""
    files = [file for message in messages for file in message.files]
    whole = {file.media.id for file in files if file.shortfall is None}
    latest = {f.media.id: notice(f.media, f.shortfall, f.form) for f in files if f.shortfall}
    return [entry for media_id, entry in latest.items() if media_id not in whole]


def by_turns(messages: Sequence[SentMessage]) -> list[tuple[str, list[Part]]]:
    """Roles and parts as they go out. Many chat templates insist that roles alternate."""
    turns: list[tuple[str, list[Part]]] = []
    for message in messages:
        if parts := labelled(message.parts):
            if turns and turns[-1][0] == message.role:
                turns[-1][1].extend(parts)
            else:
                turns.append((message.role, parts))
    return turns


def labelled(parts: Sequence[Part]) -> list[Part]:
    result: list[Part] = []
    for part in parts:
        result += [part] if isinstance(part, str) else [part.label, part]
    return result
