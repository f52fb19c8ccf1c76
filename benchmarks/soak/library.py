"""Each actor has a scan in the host's own storage, which `FILES` grants to that actor's threads."""

from typing import Any

SCAN = "gate.pdf"
SENTENCE = "The gate opens at dawn"


def key_of(actor: str) -> str:
    return f"library/{actor}/{SCAN}"


def files_of(turn: Any) -> list[object]:
    from benchmarks.baseline.models import Attachment

    return [Attachment(file=key_of(turn.user.username)).file]


def store_scans(actors: list[str]) -> None:
    """Runs in the site. Nothing is read ahead, so the reading and its OCR meet the faults too."""
    from django.core.files.base import ContentFile
    from django.core.files.storage import default_storage

    from tests.support import drawn, scans

    for actor in actors:
        page = scans.page(drawn.text_at(40, 250, f"{SENTENCE} for {actor} and closes at dusk."))
        default_storage.save(key_of(actor), ContentFile(scans.pdf(page)))
