"""Which types are accepted to be read, who reads them, and in which encoding."""

import threading
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.utils import timezone

from agora_agent.attachments import attachment_text, extraction, stage_attachment
from agora_agent.errors import AgentError
from agora_agent.models import Media, Rendition
from agora_agent.stores import Limits, MemoryStore
from tests.support import drawn
from tests.support.client import body_of

NOTES, PAGE = (b"# Notes\n", "a.md", "text/markdown"), (b"<html><p>Hello</p>", "a.html", "text/html")
RECORDING = (b"\x00\x01\x02 a format of the site's own", "a.rec", "application/x-recording")
POLISH = "Zażółć gęślą jaźń, proszę państwa"


class Strict(MemoryStore):
    def describe(self):
        return Limits(allowed_content_types=["image/png"])


def hear(file):
    return f"Heard {len(file.read())} bytes of {file.name}"


EXTRACTORS = {"EXTRACTORS": {RECORDING[2]: hear}}


@pytest.mark.parametrize(
    ("keys", "accepted", "readable"),
    [
        (EXTRACTORS, [NOTES, PAGE, RECORDING], None),
        ({"ALLOWED_CONTENT_TYPES": ["image/png"]} | EXTRACTORS, [], []),
        ({"BACKEND": Strict} | EXTRACTORS, [], []),
        ({"ALLOWED_CONTENT_TYPES": [NOTES[2], RECORDING[2]]} | EXTRACTORS, [NOTES, RECORDING], []),
        ({"ALLOWED_CONTENT_TYPES": ["image/png"], "READ_CONTENT_TYPES": [PAGE[2]]}, [PAGE], [PAGE[2]]),
    ],
)
def test_a_hosts_list_has_the_last_word(host, alice, keys, accepted, readable):
    host.attachments(**keys)
    responses = {file: alice.try_upload(*file) for file in (NOTES, PAGE, RECORDING)}
    assert [file for file, response in responses.items() if response.status_code != 415] == accepted
    assert all(attachment_text(alice.actor, responses[file].json()["mediaId"]) for file in accepted)
    listed = alice.get("config").json()["attachments"]["readableContentTypes"]
    assert set(listed) >= {NOTES[2], RECORDING[2]} if readable is None else listed == readable


def test_a_hosts_extractor_is_asked_once_and_also_reads_older_files(host, alice):
    media_id, asked = alice.upload(), []
    assert attachment_text(alice.actor, media_id) == ""
    host.attachments(EXTRACTORS={"image/png": lambda file: (asked.append(file.content_type), hear(file))[1]})
    texts = [attachment_text(alice.actor, media_id) for _ in range(2)]
    assert (texts, asked) == ([f"Heard {len(drawn.png())} bytes of photo.png"] * 2, ["image/png"])


def test_a_hosts_extractor_that_fails_is_left_alone_for_a_while(host, alice, caplog):
    answers = [42, 42, 42, "At last"]
    host.attachments(EXTRACTORS={RECORDING[2]: lambda file: answers.pop(0)})
    media_id = alice.upload(*RECORDING)
    for _ in range(2):
        with pytest.raises(AgentError, match="reader failed"):
            attachment_text(alice.actor, media_id)
    assert "a document or None, not int" in caplog.text
    Rendition.objects.update(retry_at=timezone.now() - timedelta(minutes=1))
    assert attachment_text(alice.actor, media_id) == "At last"


def test_a_hosts_extractor_that_hangs_is_given_up(host, alice, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(extraction, "EXTRACTOR_SECONDS", 0.01)
    host.attachments(EXTRACTORS={RECORDING[2]: lambda file: str(released.wait(60))})
    media_id = alice.upload(*RECORDING)
    for _ in range(2):
        with pytest.raises(AgentError, match="took too long"):
            attachment_text(alice.actor, media_id)
        released.set()


@pytest.mark.parametrize(("browser", "site"), [("pl-PL,pl;q=0.9", "en"), ("en-US", "pl"), ("\x7f*", "pl")])
def test_the_requests_or_the_sites_language_decides_an_encoding(host, alice, browser, site):
    host.settings.LANGUAGE_CODE, data = site, POLISH.encode("cp1250")
    file = SimpleUploadedFile("a.txt", data)
    response = alice.client.post("/agent/attachments", {"file": file}, headers={"Accept-Language": browser})
    media_id = response.json()["mediaId"]
    assert attachment_text(alice.actor, media_id) == POLISH
    assert body_of(alice.get(f"attachments/{media_id}/content")) == data


def test_an_old_guess_at_an_encoding_is_made_again(alice):
    media_id = stage_attachment(alice.actor, "Café, £3.50".encode("cp1252"), name="a.txt").media_id
    Media.objects.update(language="", text_encoding="cp1251")
    migration = import_module("agora_agent.migrations.0006_convert_released_data")
    migration.forget_guessed_encodings(apps, connection.schema_editor())
    assert attachment_text(alice.actor, media_id) == "Café, £3.50"
