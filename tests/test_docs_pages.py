"""The manual's links lead somewhere, and its how-tos run as written."""

import re
import unittest
import uuid
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from celery import shared_task
from django.core.files.base import ContentFile
from django.db import connection, models
from django.dispatch import receiver
from django.test.utils import isolate_apps

from agora_agent import Actor, attachments, chat, signals
from agora_agent.testing import ScriptedCall, StoreContract
from tests.support import drawn

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def run_python_of(name, **names):
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / name).read_text("utf-8"), re.DOTALL):
        exec(block, names)
    return names


@pytest.fixture
def table(host):
    """Makes a model of the host's, with its table."""
    made = []

    def make(name, /, **fields):
        with isolate_apps("django.contrib.auth"):
            made.append(type(name, (models.Model,), {"__module__": "django.contrib.auth.models", **fields}))
        with connection.schema_editor() as editor:
            editor.create_model(made[-1])
        return made[-1]

    yield make
    assert chat.drain(timeout=30)
    with connection.schema_editor() as editor:
        for model in made:
            editor.delete_model(model)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert anchors_of(page)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in prose_of(PAGES[0])] == []


@pytest.mark.django_db(transaction=True)
def test_the_testing_page():
    suite = unittest.defaultTestLoader.loadTestsFromTestCase(run_python_of("testing.md")["ChatTests"])
    result = suite.run(unittest.TestResult())
    assert (result.testsRun, result.errors + result.failures) == (1, [])


def test_the_readme(host, alice, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "terms.pdf").write_bytes(drawn.pdf([*["Terms"] * 6, "The penalty is 8,415 crowns."]))
    host.script('They pay. [terms.pdf: "The penalty is 8,415 crowns"]')
    run_python_of("../README.md", user=alice.user)
    assert capsys.readouterr().out == "terms.pdf 7 True\n"


def test_the_own_files_page(host, alice, table):
    documents = table("ClaimDocument", claim=models.IntegerField(), file=models.FileField())
    for claim in (1, 2):
        documents.objects.create(claim=claim, file=ContentFile(f"Leak {claim}".encode(), f"{claim}.txt"))
    names = run_python_of("own-files.md", ClaimDocument=documents, request=alice, claim=SimpleNamespace(pk=1))
    assert names["report"].ready == 2
    host.agent(FILES=names["files_of"])
    model = host.script(ScriptedCall("search_files", {"query": "leak"}), "Done.", TOOLS=True)
    alice.send("What happened?", thread=names["thread_id"])
    assert re.findall(r"Leak \d", model.requests[-1].results[0]) == ["Leak 1"]
    assert alice.send("And in a thread with no claim?").text == "Done."


def test_the_extract_fields_page(host, table):
    texts = {name: models.TextField() for name in ("supplier", "total", "problem")}
    invoices = table("Invoice", scan=models.FileField(), **texts)
    read_invoice = run_python_of("extract-fields.md", Invoice=invoices, __name__="invoices")["read_invoice"]
    host.script(ScriptedCall("final_result", {"supplier": "Acme", "total": "9.50"}), ACCEPTS=[])
    for scan in (ContentFile(drawn.pdf(["Acme: 9.50"]), "a.pdf"), ContentFile(drawn.png(), "b.png")):
        read_invoice(invoices.objects.create(scan=scan).pk)
    read, unseen = invoices.objects.order_by("pk")
    assert (read.supplier, read.total, read.problem) == ("Acme", "9.50", "")
    assert (unseen.supplier, "b.png" in unseen.problem) == ("", True)


def test_the_agents_page(host, alice, monkeypatch):
    order = Mock(**{"as_pdf.return_value": drawn.pdf(["Receipt"])})
    monkeypatch.setattr(type(alice.user), "orders", Mock(**{"get.return_value": order}), raising=False)
    host.agent(AGENT=run_python_of("agents.md")["agent"])
    host.script(ScriptedCall("receipt", {"number": 1}), ScriptedCall("refund", {"number": 1}))
    answer = chat.send_message(Actor.of(alice.user), "Refund it", user=alice.user)
    assert (answer.status, [file["name"] for file in answer.attachments]) == (
        "awaiting_approval",
        ["receipt.pdf"],
    )
    order.refund.assert_not_called()


def test_the_search_index_page(host):
    index = Mock()
    names = run_python_of(
        "search-index.md", receiver=receiver, shared_task=shared_task, search_index=index, __name__="search"
    )
    names["index_file"] = SimpleNamespace(delay=names["index_file"])
    try:
        media_id = attachments.stage_attachment(Actor("42"), b"Tea", name="a.txt").media_id
        attachments.delete_attachment(media_id)
    finally:
        signals.attachment_staged.disconnect(names["queue_for_indexing"])
        signals.attachment_deleted.disconnect(names["remove_from_index"])
    index.add.assert_called_once_with(media_id, owner="42", text="Tea")
    index.remove.assert_called_once_with(media_id)


def test_the_own_store_page(host, alice, table):
    texts = {name: models.CharField(max_length=255) for name in ("owner", "name", "content_type")}
    public_id = models.CharField(max_length=36, default=uuid.uuid4)
    documents = table("Document", public_id=public_id, file=models.FileField(), **texts)
    names = run_python_of("own-store.md", Document=documents)
    result = unittest.defaultTestLoader.loadTestsFromTestCase(names["DocumentStoreTests"]).run(
        unittest.TestResult()
    )
    assert result.errors + result.failures == []
    assert result.testsRun == sum(name.startswith("test_") for name in vars(StoreContract))
    host.attachments(BACKEND=names["DocumentStore"])
    alice.send("Look", alice.upload())
    assert host.model.requests[0].files[0].data == drawn.png()


def test_the_documents_page(host, alice, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "terms.pdf").write_bytes(drawn.pdf(["Terms", "A penalty"]))
    names = run_python_of("documents.md", AGORA_AGENT={"ATTACHMENTS": {}})
    assert "page 2 [Page 2]\nA penalty" in capsys.readouterr().out
    host.attachments(**names["AGORA_AGENT"]["ATTACHMENTS"])
    alice.send("Look", alice.upload(b"item cost\nroof 9", "a.ledger"))
    assert "[Page 1]\n# Ledger\n\n| item | cost |" in host.model.requests[0].text
