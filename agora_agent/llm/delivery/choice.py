"""Picks the form in which a model gets a file, from recorded facts alone."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from agora_agent.files import MODEL_MAX_BYTES, PDF, is_text
from agora_agent.llm.delivery import shortfalls
from agora_agent.llm.delivery.parts import Form, Shortfall, kind_of
from agora_agent.llm.delivery.sources import Source, is_evidently_public
from agora_agent.llm.profiles import Profile
from agora_agent.llm.targets import Target

# The form that a file, or any URL on a host, must take for one model. By media id or `host_subject`.
# It is "inline", "text", `shortened` text or "placeholder".
Overrides = Mapping[str, str]
HOST_PREFIX = "host "

# For text, JSON and headers around the files.
_REQUEST_OVERHEAD = 0.08


@dataclass(frozen=True)
class Choice:
    form: Form
    cause: Shortfall | None = None
    # Text gets this fraction of its usual allowance.
    divisor: int = 1

    @property
    def is_native(self) -> bool:
        return self.form in ("url", "inline")


def host_subject(url: str) -> str:
    return f"{HOST_PREFIX}{urlsplit(url).hostname}"


def shortened(divisor: int) -> str:
    return f"text/{divisor}"


def divisor_in(override: str | None) -> int:
    return int((override or "").partition("/")[2] or 1)


def sees_images(profile: Profile) -> bool:
    return profile.max_images > 0 and not profile.accepts.isdisjoint({"image/jpeg", "image/png"})


def lesser(source: Source, cause: Shortfall) -> Choice:
    """The next best form when a file cannot go natively."""
    if is_text(source.content_type):
        return Choice("text")
    return Choice("text" if source.content_type == PDF else "placeholder", cause)


def choose(source: Source, target: Target, overrides: Overrides) -> Choice:
    """For this file alone. `Capacity` then decides whether the request has room for it."""
    media, profile = source.media, target.profile
    if source.usable is None:
        return Choice("placeholder", shortfalls.UNAVAILABLE)
    by_url = _goes_by_url(source, target, overrides)
    if is_text(source.content_type):
        read_right = media.text_encoding in ("", "ascii", "utf-8", "utf-8-sig") and (
            source.content_type != "text/csv" or (media.text_lines or 0) <= profile.max_csv_lines
        )
        return Choice("url" if by_url and read_right and target.delivery == "url" else "text")
    if kind_of(source.content_type) == "image":
        if source.content_type not in profile.accepts and not sees_images(profile):
            return Choice("placeholder", shortfalls.UNSUPPORTED)
        # A host's store has no copy to fall back on, and its URL passes as it is.
        return Choice("url" if by_url and (source.suits_as_stored() or not media.storage) else "inline")
    if source.content_type not in profile.accepts:
        return lesser(source, shortfalls.UNSUPPORTED)
    choice = Choice("url" if by_url else "inline")
    if source.size > profile.max_document_bytes or not Capacity(profile).take(source, choice):
        return lesser(source, shortfalls.TOO_LARGE)
    return choice


def after_refusals(source: Source, choice: Choice, overrides: Overrides) -> Choice:
    override = overrides.get(source.media.id, "inline")
    if override == "inline" or choice.form == "placeholder":
        return choice
    if override == "placeholder":
        return Choice("placeholder", shortfalls.REFUSED)
    as_text = lesser(source, shortfalls.REFUSED) if choice.is_native else choice
    return replace(as_text, divisor=divisor_in(override))


def _goes_by_url(source: Source, target: Target, overrides: Overrides) -> bool:
    profile = target.profile
    if target.delivery == "inline" or source.content_type not in profile.url_types & profile.accepts:
        return False
    url = source.url
    if url is None or overrides.get(source.media.id) == "inline" or host_subject(url) in overrides:
        return False
    return target.delivery == "url" or is_evidently_public(url)


class Capacity:
    """What one request can still carry. Files ask for it newest first, so the oldest give way."""

    def __init__(self, profile: Profile) -> None:
        self._largest_image = min(profile.max_image_bytes, MODEL_MAX_BYTES)
        self._all_bytes = int(profile.max_request_bytes * (1 - _REQUEST_OVERHEAD))
        self._left = {
            "images": profile.max_images,
            "documents": profile.max_documents,
            "document_bytes": profile.max_all_documents_bytes,
            "pages": profile.max_pdf_pages,
            "bytes": self._all_bytes,
        }

    @property
    def images_left(self) -> int:
        return self._left["images"]

    def take(self, source: Source, choice: Choice) -> bool:
        kind, size = kind_of(source.content_type), source.size
        if kind == "image":
            return self.take_image(min(size, self._largest_image) if choice.form == "inline" else 0)
        needs = {"bytes": _as_base64(size) if choice.form == "inline" else 0}
        if kind == "file":
            needs |= {"documents": 1, "document_bytes": size, "pages": source.media.pages or 0}
        return self._take(needs)

    def take_image(self, inline_bytes: int) -> bool:
        if self._take({"images": 1, "bytes": _as_base64(inline_bytes)}):
            return True
        # Otherwise a small old picture would be shown while a newer one is not.
        if _as_base64(inline_bytes) <= self._all_bytes:
            self._left["images"] = 0
        return False

    def _take(self, needs: dict[str, int]) -> bool:
        if any(amount > self._left[name] for name, amount in needs.items()):
            return False
        for name, amount in needs.items():
            self._left[name] -= amount
        return True


def _as_base64(size: int) -> int:
    return math.ceil(size / 3) * 4
