"""What one file becomes in a request."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from agora_agent.content import MediaKind
from agora_agent.models import Media, Rendition

Form = Literal["url", "inline", "text", "pages", "overview", "placeholder"]


def kind_of(content_type: str) -> MediaKind:
    kinds: dict[str, MediaKind] = {"image": "image", "audio": "audio", "video": "video"}
    return "file" if content_type == "image/svg+xml" else kinds.get(content_type.partition("/")[0], "file")


def label_for(name: str, content_type: str) -> str:
    return f"[{kind_of(content_type)}: {name}]"


@dataclass(frozen=True)
class Native:
    """A part that is not text. It goes by `url` if it has one, else as the bytes of `rendition`."""

    name: str
    content_type: str
    size: int
    rendition: Rendition
    url: str = field(default="", repr=False)

    @property
    def label(self) -> str:
        """Sent as text before the part, since providers drop file names."""
        return label_for(self.name, self.content_type)

    @property
    def is_picture(self) -> bool:
        return kind_of(self.content_type) == "image"


@dataclass(frozen=True)
class Shortfall:
    """Why a model got less than the file. `reason` is for the person and the model alike."""

    code: str
    reason: str


@dataclass(frozen=True)
class SentFile:
    media: Media
    form: Form
    parts: Sequence[str | Native]
    tokens: int
    shortfall: Shortfall | None = None
    # Not the file as it was attached, but a view or passages of it.
    is_excerpt: bool = False
    # The index of its message in the request.
    message: int = 0

    @property
    def reason(self) -> str:
        return self.shortfall.reason if self.shortfall else ""

    @property
    def natives(self) -> list[Native]:
        return [part for part in self.parts if isinstance(part, Native)]


def notice(media: Media, shortfall: Shortfall, form: Form = "placeholder") -> dict[str, str]:
    return {
        "mediaId": media.id,
        "name": media.name,
        "reason": shortfall.reason,
        "code": shortfall.code,
        "sentAs": "placeholder" if form == "placeholder" else "text",
    }


def notices_for(sent: Sequence[SentFile]) -> list[dict[str, str]]:
    """One for each file that the model did not get whole in any message."""
    files = [file for file in sent if not file.is_excerpt]
    whole = {file.media.id for file in files if file.shortfall is None}
    latest = {f.media.id: notice(f.media, f.shortfall, f.form) for f in files if f.shortfall}
    return [entry for media_id, entry in latest.items() if media_id not in whole]
