"""The published clients in Node, against real servers. Their steps are in tests/js/front-ends.js."""

import os
import shutil
import subprocess
from io import BytesIO

import pytest
from PIL import Image

from tests.support.fixtures import show_logs_on_failure
from tests.support.processes import ROOT
from tests.support.provider import Provider
from tests.support.site import Site

pytestmark = pytest.mark.site
JS = ROOT / "tests/js"
CITING = 'It is high. [terms.txt: "The penalty is 8,415 crowns"]'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    if not (shutil.which("node") and (JS / "node_modules/@ag-ui").exists()):
        pytest.skip("The clients are not installed; run `npm install --no-package-lock` in tests/js")
    with Provider() as provider:
        provider.thought = "Let me think."
        provider.reply = lambda request: CITING if "8,415" in request.text else "This is the answer."
        agent = {
            "AGENT": "tests.protocols.helpdesk.agent",
            "MODEL": provider.model(),
            "MODELS": {"plain": provider.model(NAME="openai-chat:plain", ACCEPTS=[])},
            "ATTACHMENTS": {},
        }
        with Site(tmp_path_factory.mktemp("site"), agent) as running:
            yield running
            provider.release()


@pytest.fixture(scope="module", params=["gunicorn", "uvicorn"])
def server(request, site):
    return site.serve(request.param)


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    """Larger than the 2.5 MB that Django lets a body have."""
    Image.frombytes("RGB", (1000, 1000), os.urandom(3_000_000)).save(
        encoded := BytesIO(), "PNG", compress_level=0
    )
    (path := tmp_path_factory.mktemp("photo") / "photo.png").write_bytes(encoded.getvalue())
    return path


@pytest.mark.parametrize("client", ["ai", "ai-6", "ag-ui"])
def test_a_stock_client_does_everything(request, site, server, photo, client):
    show_logs_on_failure(request, site)
    command = [
        "node",
        JS / "front-ends.js",
        client,
        f"{server.url}/agent/",
        site.token(request.node.name),
        photo,
    ]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=200, check=False)
    assert finished.returncode == 0, finished.stderr
