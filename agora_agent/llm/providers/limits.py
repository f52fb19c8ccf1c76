"""What each wire format takes and charges. Where a provider gives two figures, this is the stricter."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from agora_agent.content import MediaKind
from agora_agent.documents import PDF

_MB = 1_000_000
_UNLIMITED = 10**12

_PNG_AND_JPEG = frozenset({"image/png", "image/jpeg"})
_IMAGES = _PNG_AND_JPEG | {"image/gif", "image/webp"}
_TEXTS = frozenset({"text/plain", "text/csv"})
_GEMINI_TYPES = (
    _PNG_AND_JPEG
    | _TEXTS
    | {"image/webp", PDF}
    | {f"audio/{name}" for name in ("mpeg", "wav", "flac", "ogg", "aac", "aiff", "mp4")}
    | {f"video/{name}" for name in ("mp4", "mpeg", "quicktime", "webm", "x-flv", "x-ms-wmv", "3gpp")}
)
_BEDROCK_VIDEO = frozenset(f"video/{name}" for name in ("mp4", "mpeg", "quicktime", "webm", "x-matroska"))


def kind_of(content_type: str) -> MediaKind:
    kinds: dict[str, MediaKind] = {"image": "image", "audio": "audio", "video": "video"}
    return "file" if content_type == "image/svg+xml" else kinds.get(content_type.partition("/")[0], "file")


def _claude_tokens(cap: int) -> Callable[[int, int], int]:
    return lambda width, height: min(cap, math.ceil(width / 28) * math.ceil(height / 28))


def _openai_patch_tokens(width: int, height: int) -> int:
    return math.ceil(math.ceil(width / 32) * math.ceil(height / 32) * 6 / 5)


def _openai_tile_tokens(width: int, height: int) -> int:
    scale = min(1, 2048 / max(width, height), 768 / min(width, height))
    return 85 + 170 * math.ceil(round(width * scale) / 512) * math.ceil(round(height * scale) / 512)


def _gemini_tile_tokens(width: int, height: int) -> int:
    if max(width, height) <= 384:
        return 258
    tile = min(768, max(256, min(width, height) * 2 // 3))
    return 258 * math.ceil(width / tile) * math.ceil(height / tile)


@dataclass(frozen=True)
class Profile:
    """Counts are for one request; `max_image_bytes` and `max_document_bytes` are for one file."""

    accepts: frozenset[str]
    # Types whose URL the provider fetches itself.
    url_types: frozenset[str] = frozenset()
    # By kind of file. Past these, files go inline.
    max_urls: Mapping[str, int] = field(default_factory=dict)
    max_url_document_bytes: int = _UNLIMITED
    max_images: int = 100
    max_image_bytes: int = 3_750_000
    max_image_side: int = 8000
    max_documents: int = _UNLIMITED
    max_document_bytes: int = 50 * _MB
    max_all_documents_bytes: int = _UNLIMITED
    max_pdf_pages: int = _UNLIMITED
    max_request_bytes: int = 20 * _MB
    # Past this, the provider ignores the rest of a CSV that it gets as a file.
    max_csv_lines: int = _UNLIMITED
    image_tokens: Callable[[int, int], int] = _openai_patch_tokens
    pdf_page_tokens: int = 3000

    @property
    def sees_images(self) -> bool:
        return self.max_images > 0 and not self.accepts.isdisjoint(_PNG_AND_JPEG)

    @property
    def hears(self) -> bool:
        """One that takes only video, as Nova does, ignores its sound."""
        return any(each.startswith("audio/") for each in self.accepts)


_OPENAI_RESPONSES = Profile(
    accepts=_IMAGES | _TEXTS | {PDF},
    url_types=_IMAGES | _TEXTS | {PDF},
    max_images=1500,
    max_image_bytes=20 * _MB,
    max_all_documents_bytes=50 * _MB,
    # OpenAI takes 512 MB, but building a request costs five times its size in memory.
    max_request_bytes=32 * _MB,
    max_csv_lines=1000,
)
_CLAUDE = Profile(
    accepts=_IMAGES | {PDF},
    url_types=_IMAGES | {PDF},
    max_image_bytes=7_500_000,
    # The limit once a request has over 20 images. Holding to it keeps history the same from turn to turn.
    max_image_side=2000,
    max_document_bytes=24 * _MB,
    max_pdf_pages=100,
    max_request_bytes=32 * _MB,
)
_GEMINI = Profile(accepts=_GEMINI_TYPES, max_images=3600, max_image_bytes=7 * _MB, max_pdf_pages=1000)

PROFILES = {
    "openai-responses": _OPENAI_RESPONSES,
    "openai-chat": replace(_OPENAI_RESPONSES, accepts=_IMAGES | {PDF}, url_types=_IMAGES),
    "anthropic": _CLAUDE,
    "anthropic-cloud": replace(_CLAUDE, url_types=frozenset(), max_image_bytes=3_750_000),
    "gemini": _GEMINI,
    "vertex": replace(
        _GEMINI,
        url_types=_GEMINI_TYPES,
        max_urls={"image": 10, "audio": 1, "video": 1},
        max_url_document_bytes=15 * _MB,
    ),
    "bedrock": Profile(
        accepts=_IMAGES | {PDF},
        max_images=20,
        max_documents=5,
        max_document_bytes=4_500_000,
        max_pdf_pages=100,
    ),
    "ollama": Profile(accepts=_PNG_AND_JPEG),
    "other": Profile(accepts=_IMAGES | {PDF}, url_types=_IMAGES | _TEXTS | {PDF}),
}

# The providers that have models for audio or video.
WIRES = {"openai-chat": "openai-chat", "google": "gemini", "google-cloud": "vertex", "bedrock": "bedrock"}

# Compatible servers refuse PDFs and WebP or, worse, ignore them without a word.
CUSTOM_SERVER_TYPES = _PNG_AND_JPEG

AZURE_MAX_IMAGES = 50

_OLD_CLAUDE = ("claude-3", "-4-0", "-4-1", "-4-5", "-4-6", "-4-2025")


def profile_for(wire: str, model_name: str) -> Profile:
    """The wire format's profile, with the costs and extra types of that model's family."""
    profile, name = PROFILES[wire], model_name.lower()
    if "claude" in name or wire.startswith("anthropic"):
        cap = 1568 if any(mark in name.replace(".", "-") for mark in _OLD_CLAUDE) else 4784
        side = min(profile.max_image_side, _CLAUDE.max_image_side)
        return replace(
            profile, image_tokens=_claude_tokens(cap), pdf_page_tokens=3000 + 1568, max_image_side=side
        )
    if "gemini-1" in name or "gemini-2" in name:
        return replace(profile, image_tokens=_gemini_tile_tokens, pdf_page_tokens=258)
    if "gemini" in name or wire in ("gemini", "vertex"):
        return replace(profile, image_tokens=lambda width, height: 1120, pdf_page_tokens=560)
    if wire == "openai-chat" and "audio" in name:
        profile = replace(profile, accepts=profile.accepts | {"audio/mpeg", "audio/wav"})
    if wire == "bedrock" and "nova" in name:
        profile = replace(profile, accepts=profile.accepts | _BEDROCK_VIDEO)
    return replace(profile, image_tokens=_openai_tile_tokens) if "gpt-4" in name else profile


@dataclass(frozen=True)
class Target:
    """What rendering needs to know of a model."""

    profile: Profile
    budget: int
    delivery: str = "auto"
    allow_private_downloads: bool = False
    # The budget is all that the model's window allows.
    fills_window: bool = False
