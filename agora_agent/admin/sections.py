"""A stored event's sections as text and pictures. Only a reference is drawn: no URL in a trace is loaded."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext_lazy as _

from agora_agent.admin.files import Card
from agora_agent.content import collect_attachments, content_to_string

_REFERENCE = "session-file://"
_DELIVERIES = {
    "url": _("Sent by URL"),
    "inline": _("Sent inline"),
    "text": _("Sent as text"),
    "pages": _("Sent as page images"),
    "overview": _("Sent as an overview, for the file tools"),
    "placeholder": _("Not sent"),
}


@dataclass(frozen=True)
class DeliveredFile:
    card: Card
    delivery: str
    reason: str


@dataclass(frozen=True)
class PromptSection:
    role: str
    text: str
    files: list[DeliveredFile]


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, indent=2, ensure_ascii=False)


def delivered(file: Mapping[str, Any], cards: Mapping[str, Card]) -> DeliveredFile:
    """Without `LOG_DATA` an event has no file names."""
    card = cards.get(file["mediaId"]) or Card(file.get("name") or file["mediaId"], file["contentType"])
    delivery = str(_DELIVERIES.get(file["delivery"], file["delivery"]))
    return DeliveredFile(card, delivery, file.get("reason", ""))


def sections_of(event: Mapping[str, Any], cards: Mapping[str, Card]) -> list[PromptSection]:
    files_by_section = defaultdict(list)
    for file in event.get("files", ()):
        files_by_section[file.get("section")].append(file)
    return [
        _section(section, files_by_section[index], cards)
        for index, section in enumerate(event.get("sections", ()))
    ]


def _section(section: Mapping[str, Any], files: list[Any], cards: Mapping[str, Card]) -> PromptSection:
    text = section["content"]
    if parts := section.get("parts"):
        references = {f"{_REFERENCE}{file['mediaId']}" for file in files}
        drawn = {part["index"] for part in collect_attachments(parts) if part["url"] in references}
        text = content_to_string([part for index, part in enumerate(parts) if index not in drawn])
    # A file that was not sent has no part, and is drawn all the same.
    return PromptSection(section["role"], text, [delivered(file, cards) for file in files])
