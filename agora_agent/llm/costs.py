"""What messages and files cost in tokens."""

from collections.abc import Sequence

from agora_agent.conf import agent_settings
from agora_agent.content import default_token_counter
from agora_agent.content._tokens import estimate_tokens
from agora_agent.llm.delivery.sent import kind_of
from agora_agent.llm.profiles import Profile
from agora_agent.models import Media

# Assumed for a scanned page, and for an image that a host's store never let us measure.
_PAGE_PIXELS = (1212, 1568)
# As `count_message_tokens` adds.
_MESSAGE_TOKENS = 4


class Costs:
    def __init__(self, profile: Profile) -> None:
        settings = agent_settings()
        # Then a file's tokens are known from its extraction, and its text need not be counted.
        self.is_estimate = settings.token_counter is default_token_counter
        self._counter = estimate_tokens if self.is_estimate else settings.token_counter
        self._counts_media = settings.count_media_tokens
        self._profile = profile

    def of_text(self, text: str) -> int:
        return int(self._counter(text))

    def of_prose(self, text: str) -> int:
        """For text that only speaks of files, so that a counter which prices placeholders finds none."""
        return self.of_text(text.replace("[", "("))

    def of_message(self, role: str, texts: Sequence[str]) -> int:
        """Media is its placeholder here. `of_media` is the rest."""
        return self.of_text("\n".join(texts)) + _MESSAGE_TOKENS

    def of_media(self, media: Media) -> int:
        """What the provider charges for the native file, if the host asked to count that."""
        if kind_of(media.content_type) == "image":
            return self.of_image(media.width, media.height)
        return (media.pages or 0) * self._profile.pdf_page_tokens if self._counts_media else 0

    def of_image(self, width: int | None = None, height: int | None = None) -> int:
        size = (width, height) if width and height else _PAGE_PIXELS
        return self._profile.image_tokens(*size) if self._counts_media else 0
