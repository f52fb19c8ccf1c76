import inspect
import shutil

import pytest
from django.core.cache import cache

from agora_agent.chat import drain
from agora_agent.documents import ocr
from agora_agent.testing import ScriptedModel

pytest_plugins = ["tests.support.fixtures"]


class Host:
    """The settings of the site under test. Keys are merged into what is already set."""

    def __init__(self, settings, folder):
        self.settings, self.folder = settings, folder
        self.model = ScriptedModel("This is the answer.")
        settings.AGORA_AGENT = {"MODEL": {"FACTORY": self.model}, "ATTACHMENTS": {}}
        self.storage("django.core.files.storage.FileSystemStorage", location=folder)

    def agent(self, **keys):
        self.settings.AGORA_AGENT = self.settings.AGORA_AGENT | keys

    def attachments(self, **keys):
        self.agent(ATTACHMENTS=self.settings.AGORA_AGENT["ATTACHMENTS"] | keys)

    def script(self, *replies, delay=0, **model_keys):
        self.model = ScriptedModel(*replies, delay=delay)
        self.agent(MODEL={"FACTORY": self.model, **model_keys})
        return self.model

    def storage(self, backend, alias="default", **options):
        self.settings.STORAGES = self.settings.STORAGES | {alias: {"BACKEND": backend, "OPTIONS": options}}

    def bucket(self, s3_options, **options):
        self.storage("storages.backends.s3.S3Storage", **s3_options | options)

    def stored_files(self):
        return sorted(path for path in self.folder.rglob("*") if path.is_file())


@pytest.fixture
def host(transactional_db, settings, tmp_path):
    """A site with attachments on local files and a scripted model. Turns run on real threads."""
    cache.clear()
    yield Host(settings, tmp_path / "files")
    assert drain(timeout=30)


@pytest.fixture
def person(host):
    from tests.support.client import Person

    return Person


@pytest.fixture
def alice(person):
    return person("alice")


@pytest.fixture
def bob(person):
    return person("bob")


@pytest.fixture(autouse=True)
def tesseract(request, monkeypatch):
    """OCR takes seconds, so only a test that names this fixture finds the program. A call hides it."""
    which = shutil.which

    def show(is_installed):
        monkeypatch.setattr(ocr, "which", which if is_installed else lambda name: None)

    show("tesseract" in inspect.signature(request.function).parameters)
    return show
