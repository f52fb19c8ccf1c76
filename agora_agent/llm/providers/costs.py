"""What messages and files cost in tokens, and what a call cost in money."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Self

from agora_agent.conf import agent_settings
from agora_agent.content import default_token_counter
from agora_agent.content._tokens import estimate_tokens
from agora_agent.documents.fitting import Count
from agora_agent.llm.providers.limits import Profile, kind_of
from agora_agent.models import Media

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse
    from pydantic_ai.tools import ToolDefinition
    from pydantic_ai.transcription import TranscriptionResult

# Assumed for a page or a picture from a document, and for an image that was never measured.
_PAGE_PIXELS = (1212, 1568)
# As `count_message_tokens` adds.
_MESSAGE_TOKENS = 4


@dataclass(frozen=True)
class Costs:
    profile: Profile
    counter: Count = estimate_tokens
    counts_media: bool = False

    @classmethod
    def for_profile(cls, profile: Profile) -> Self:
        settings = agent_settings()
        counter = (
            estimate_tokens if settings.token_counter is default_token_counter else settings.token_counter
        )
        return cls(profile, counter, settings.count_media_tokens)

    @property
    def is_estimate(self) -> bool:
        """Then a file's tokens are known from its extraction, and its text need not be counted."""
        return self.counter is estimate_tokens

    def of_text(self, text: str) -> int:
        return int(self.counter(text)) if text else 0

    def of_prose(self, text: str) -> int:
        """For text that only speaks of files, so that a counter which prices placeholders finds none."""
        return self.of_text(text.replace("[", "("))

    def of_message(self, texts: Iterable[str]) -> int:
        """Media is its placeholder here. `of_media` is the rest."""
        return self.of_text("\n".join(texts)) + _MESSAGE_TOKENS

    def of_tools(self, tools: Iterable["ToolDefinition"]) -> int:
        described = ([tool.name, tool.description, tool.parameters_json_schema] for tool in tools)
        return sum(self.of_text(json.dumps(each, ensure_ascii=False)) for each in described)

    def of_media(self, media: Media) -> int:
        """What the provider charges for the native file, if the host asked to count that."""
        if kind_of(media.content_type) == "image":
            return self.of_image(media.width, media.height)
        return (media.pages or 0) * self.profile.pdf_page_tokens if self.counts_media else 0

    def of_image(self, width: int | None = None, height: int | None = None) -> int:
        size = (width, height) if width and height else _PAGE_PIXELS
        return self.profile.image_tokens(*size) if self.counts_media else 0


def price_of(response: "ModelResponse | TranscriptionResult") -> Decimal | None:
    if response.usage.cost is not None:
        return response.usage.cost
    try:
        return response.cost().total_price
    except (LookupError, ValueError, AssertionError):
        return None
