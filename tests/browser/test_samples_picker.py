"""The public files, chosen with the page's file picker and judged on what the model receives."""

import csv
import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.site

# The last three spend a worker's whole allowance, which the tests of the workers already pay for.
_LEFT_OUT = {"README.md", "49_megapixels.webp", "nested_drawings.pdf", "translucent_shapes.pdf"}
_A_MESSAGE = 4


def public_folder(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} does not name a folder of public files.")
    return Path(os.environ[variable])


def sent_through_the_picker(chat, provider, paths):
    """Yields each path, and the text of the message that carried it."""
    chat.picker.select_option(label="Text only")
    for start in range(0, len(paths), _A_MESSAGE):
        batch = paths[start : start + _A_MESSAGE]
        # By their paths, so that the browser declares the types as it would for a person.
        chat.attach(*batch, wait=False)
        chat.ask("Read these.")
        yield from ((path, provider.last.last_user.text) for path in batch)
        chat.button("New chat").click()
        expect(chat.answers).to_have_count(0)


def test_each_documents_words_reach_the_model(chat, provider):
    folder = public_folder("AGORA_DOCUMENTS")
    rows = csv.DictReader((folder / "MANIFEST.tsv").read_text(encoding="utf-8").splitlines(), delimiter="\t")
    words = {folder / row["file"]: row["the_model_must_get"] for row in rows}

    for path, message in sent_through_the_picker(chat, provider, list(words)):
        given = re.search(rf'<(file-\w+) name="{re.escape(path.name)}">(.*?)</\1>', message, re.DOTALL)
        assert words[path] in given[2], path.name


def test_a_hard_file_reaches_the_model_as_it_does_by_the_route(chat, provider, server, user):
    paths = sorted(path for path in public_folder("AGORA_FAILING").iterdir() if path.name not in _LEFT_OUT)
    client = server.client(f"{user}-by-http")

    for path, message in sent_through_the_picker(chat, provider, paths):
        direct = client.post("attachments", files={"file": (path.name, path.read_bytes())}).json()
        reading = client.get(f"attachments/{direct['mediaId']}/reading", params={"model": "plain"}).json()
        assert reading["text"], path.name
        assert reading["text"] in message, path.name
