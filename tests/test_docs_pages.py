"""The manual's links lead somewhere, and its how-tos for tests and stores run as written."""

import re
import unittest
import uuid
from pathlib import Path

import pytest
from django.db import connection, models
from django.test.utils import isolate_apps

from agora_agent.testing import StoreContract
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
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


@isolate_apps("tests")
def test_the_own_store_page(host, alice):
    class Document(models.Model):  # noqa: DJ008
        public_id = models.CharField(max_length=36, default=uuid.uuid4)
        owner, name, content_type = (models.CharField(max_length=255) for _ in range(3))
        file = models.FileField()

        class Meta:
            app_label = "tests"

    names = run_python_of("own-store.md", Document=Document)
    with connection.schema_editor() as editor:
        editor.create_model(Document)
    try:
        result = unittest.defaultTestLoader.loadTestsFromTestCase(names["DocumentStoreTests"]).run(
            unittest.TestResult()
        )
        assert result.errors + result.failures == []
        assert result.testsRun == sum(name.startswith("test_") for name in vars(StoreContract))
        host.attachments(BACKEND=names["DocumentStore"])
        alice.send("Look", alice.upload())
        assert host.model.requests[0].files[0].data == drawn.png()
    finally:
        with connection.schema_editor() as editor:
            editor.delete_model(Document)


def test_the_documents_page(host, alice, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "terms.pdf").write_bytes(drawn.pdf(["Terms", "A penalty"]))
    names = run_python_of("documents.md")
    assert "page 2 [Page 2]\nA penalty" in capsys.readouterr().out
    host.attachments(**names["AGORA_AGENT"]["ATTACHMENTS"])
    alice.send("Look", alice.upload(b"item cost\nroof 9", "a.ledger", "application/x-ledger"))
    assert "[Page 1]\n# Ledger\n\n| item | cost |" in host.model.requests[0].text
