"""The example helpdesk: neither tenant sees or spends what is the other's."""

import io
import re
import subprocess
import sys
import zipfile
from contextlib import ExitStack

import httpx
import pytest

from tests.support import sse
from tests.support.processes import HOST, ROOT, Server, free_port, wait_until
from tests.support.provider.request import Call
from tests.support.site import clean_environment


class Customer:
    def __init__(self, client, tenant, name="customer"):
        self.client = client
        self.thread = None
        client.get("/sign-in")
        self.post("/sign-in", data={"tenant": tenant, "name": name})

    def post(self, path, **options):
        return self.client.post(path, headers={"X-CSRFToken": self.client.cookies["csrftoken"]}, **options)

    def open_ticket(self, subject, text):
        page = self.post("/", data={"subject": subject}, files={"file": (f"{subject}.txt", text)})
        self.ticket, (self.thread,) = page.url.path, re.findall(r' thread="([\w-]+)"', page.text)
        self.file = self.client.get("/api/tickets").json()[0]["file"]

    def send(self, message, **fields):
        return self.post("/agent/chat", json={"message": message, "threadId": self.thread, **fields})


def helpdesk_server(tmp_path, provider):
    """Migrated, and not yet started."""
    port, model = free_port(), provider.model()
    environment = clean_environment() | {
        "DJANGO_SETTINGS_MODULE": "example_project.helpdesk.settings",
        "DEMO_DIR": str(tmp_path / "data"),
        "AGORA_MODEL": model["NAME"],
        "AGORA_MODEL_BASE_URL": model["BASE_URL"],
        "ACME_API_KEY": "key-of-acme",
        "GLOBEX_API_KEY": "key-of-globex",
        "HELPDESK_SPANS": "1",
    }
    manage = [sys.executable, "manage.py"]
    subprocess.run([*manage, "migrate", "-v0"], cwd=ROOT, env=environment, check=True)
    command = [*manage, "runserver", "--noreload", f"{HOST}:{port}"]
    return Server("helpdesk", command, tmp_path / "log", port, cwd=ROOT, env=environment)


@pytest.fixture
def helpdesk(tmp_path, provider):
    with ExitStack() as stack:
        server = stack.enter_context(helpdesk_server(tmp_path, provider))
        options = {
            "base_url": f"http://{HOST}:{server.port}",
            "timeout": 90,
            "trust_env": False,
            "follow_redirects": True,
        }
        yield (
            server,
            *(Customer(stack.enter_context(httpx.Client(**options)), name) for name in ("acme", "globex")),
        )


def test_neither_tenant_sees_or_spends_the_others(helpdesk, provider, tmp_path):
    server, acme, globex = helpdesk
    acme.open_ticket("Anvil", b"The anvil fell on the coyote.")
    globex.open_ticket("Laser", b"The laser is out of order.")

    assert sse.answer_text(sse.parse([acme.send("Help", pageContext={"tab": "billing"}).content]))
    assert "Anvil" in provider.last.system
    sent = provider.last.text
    assert ("fell on the coyote" in sent, "Acme returns" in sent, "Globex" in sent) == (True, True, False)
    assert '"tab": "billing"' in provider.last.text
    assert provider.last.headers["authorization"] == "Bearer key-of-acme"

    provider.reply = lambda request: [Call("final_result", {"category": "fault", "is_urgent": True})]
    assert "Fault, urgent" in globex.post(f"{globex.ticket}/triage").text
    assert "out of order" in provider.last.text
    assert provider.last.headers["authorization"] == "Bearer key-of-globex"
    assert globex.client.get("/agent/threads").json() == []
    provider.reset()

    calls = len(provider.requests)
    assert globex.client.get("/agent/models").json()["default"] == "globex"
    assert "acme" not in globex.client.get("/agent/models").text.lower()
    assert globex.send("Hi", model="acme").json()["code"] == "model_not_allowed"
    assert globex.send("Hi", threadId=acme.thread).status_code == 404
    assert globex.send("Hi", attachments=[{"mediaId": acme.file}]).status_code == 403
    assert globex.client.get(acme.ticket).status_code == 404
    assert globex.post("/api/tickets", json={"subject": "Mine now", "file": acme.file}).status_code == 400
    assert "Anvil" not in globex.post("/", data={"subject": "Mine now", "file": acme.file}).text
    assert len(globex.client.get("/api/tickets").json()) == 1
    assert len(provider.requests) == calls

    # Globex has 20,000 tokens a day.
    assert globex.send("word " * 30_000).status_code == 200
    assert globex.send("More").json()["code"] == "token_quota_exceeded"
    assert "allowance" in globex.post(f"{globex.ticket}/triage").text.partition('role="alert"')[2][:200]
    assert len(globex.client.get(f"/agent/threads/{globex.thread}").json()["messages"]) == 2
    with httpx.Client(base_url=globex.client.base_url, trust_env=False, follow_redirects=True) as client:
        colleague = Customer(client, "globex", "colleague")
        assert colleague.send("And me?", threadId=None).json()["code"] == "token_quota_exceeded"
    assert acme.send("Still here").status_code == 200
    assert int(re.findall(r"used (\d+) tokens", acme.client.get("/").text)[0]) in range(1, 1000)

    with zipfile.ZipFile(io.BytesIO(acme.client.get("/export").content)) as export:
        exported = b"".join(map(export.read, export.namelist()))
    assert (b"coyote" in exported, b"laser" in exported.lower()) == (True, False)

    wait_until(lambda: "gen_ai.usage" in server.log, what="a model call's span")
    assert "key-of-" not in server.log
    assert b"key-of-" not in (tmp_path / "data/db.sqlite3").read_bytes()
