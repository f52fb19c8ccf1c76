"""Renditions in a project of its own."""

import json

import pytest

from tests.support import drawn
from tests.support.processes import wait_until

MIGRATING = """
import json
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

def models_at(name):
    state = MigrationExecutor(connection).migrate([("agora_agent", name)])
    return lambda model: state.apps.get_model("agora_agent", model).objects

keys = dict(storage="default", key="f", model_key="m", model_content_type="image/png", model_size_bytes=7)
media = models_at("0001_initial")("Media")
media.create(id="ready", original_key="o", original_content_type="image/heic", **keys)
media.create(id="crashed", state="uploading", expires_at=timezone.now(), **keys)
media.create(id="a host's")
rows = models_at("0002_renditions")
print(json.dumps([
    sorted(rows("Rendition").values_list("media_id", "kind", "storage", "key", "content_type", "size_bytes")),
    sorted(rows("UploadPiece").values_list("media_id", "key")),
    models_at("0001_initial")("Media").values_list("key", "model_key", "original_key").get(pk="ready"),
]))
"""


def test_the_migration_keeps_every_key_in_both_directions(make_site):
    assert json.loads(make_site({"ATTACHMENTS": {}}).run(MIGRATING)) == [
        [
            ["ready", "model", "default", "m", "image/png", 7],
            ["ready", "original", "default", "o", "image/heic", 0],
        ],
        [["crashed", "f"], ["crashed", "m"]],
        ["f", "m", "o"],
    ]


@pytest.mark.parametrize("kind", ["gunicorn", "uvicorn"])
def test_a_server_reads_an_upload_that_nobody_has_asked_for(make_site, kind):
    site = make_site({"ATTACHMENTS": {}})
    alice = site.serve(kind).client("alice")
    media_id = alice.post("attachments", files={"file": ("a.pdf", drawn.pdf(["Hello"]))}).json()["mediaId"]
    wait_until(lambda: site.sql("select kind, state from agora_agent_rendition") == [("text", "ready")], 90)
    assert "Hello" in alice.get(f"attachments/{media_id}/content?variant=text").text
