import threading

import pytest

from agora_agent import documents
from agora_agent.attachments import intake
from agora_agent.attachments.background import wait_until_idle


class Extractions:
    """Counts them, and can hold one up or make it fail."""

    def __init__(self, extract):
        self._extract, self.count, self.error = extract, 0, None
        self.begun, self.may_end = threading.Event(), threading.Event()
        self.may_end.set()

    def __call__(self, *args, **options):
        self.count += 1
        extraction = self._extract(*args, **options)
        self.begun.set()
        assert self.may_end.wait(60)
        if self.error:
            raise self.error
        return extraction


@pytest.fixture
def extractions(host, monkeypatch):
    watched = Extractions(documents.extract)
    monkeypatch.setattr(documents, "extract", watched)
    yield watched
    watched.may_end.set()
    assert wait_until_idle(60)


@pytest.fixture
def reading_ahead(monkeypatch):
    """As in a web server."""
    monkeypatch.setattr(intake, "in_web_request", lambda: True)
