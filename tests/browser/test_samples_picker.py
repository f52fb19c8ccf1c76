"""The public files, chosen with the page's file picker."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.site

_NOT_ATTACHMENTS = {"MANIFEST.tsv", "README.md"}


@pytest.mark.parametrize("variable", ["AGORA_DOCUMENTS", "AGORA_FAILING"])
def test_the_picker_takes_each_file_that_the_route_takes(request, server, user, variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} does not name a folder of public files.")
    chat, client = request.getfixturevalue("chat"), server.client(f"{user}-by-http")
    chat.allow_failed_requests(413, 415, 422)

    for path in sorted(Path(os.environ[variable]).iterdir()):
        if path.name in _NOT_ATTACHMENTS:
            continue
        direct = client.post("attachments", files={"file": (path.name, path.read_bytes())})
        # By its path, so that the browser declares the type as it would for a person.
        chat.attach(path, wait=False)

        if direct.is_success:
            expect(chat.uploads).to_have_attribute("data-status", "ready")
            (picked,) = server.client(user).get("attachments", params={"limit": 1}).json()
            assert picked["contentType"] == direct.json()["contentType"], path.name
        else:
            expect(chat.uploads).to_contain_text(direct.json()["message"])
        chat.uploads.get_by_role("button", name="Remove").click()
        expect(chat.uploads).to_have_count(0)
