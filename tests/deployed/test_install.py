"""The package as a host gets it: installed, in a new project, with only the documented set-up."""

import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.deployed.streams import Stream, contents
from tests.support import drawn, drawn_office
from tests.support.processes import HOST, ROOT, Server, free_port
from tests.support.site import clean_environment

pytestmark = pytest.mark.site

SETTINGS = """
INSTALLED_APPS += ["rest_framework", "agora_agent", "people"]
AGORA_AGENT = {{"MODEL": {model!r}, "ATTACHMENTS": {{"STORAGE": "default"}}}}
AUTH_USER_MODEL = "people.Person"
"""
URLS = """
from django.urls import include
urlpatterns += [path("agent/", include("agora_agent.urls"))]
"""
USER_MODEL = """
import uuid
from django.contrib.auth.models import AbstractUser
class Person(AbstractUser):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
"""
# The dependencies are borrowed from the tests' environment, where every extra is installed.
WITHOUT_EXTRAS = """
import sys
for name in ("anthropic", "dj_database_url", "drf_spectacular", "pillow_heif", "psycopg", "redis", "tests"):
    sys.modules[name] = None
"""


def python(*arguments, **options):
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def built_wheel(folder):
    """By way of the source distribution, so a file missing from either is missed."""
    python("-m", "build", "--no-isolation", "--outdir", folder / "dist", ROOT)
    return next((folder / "dist").glob("*.whl"))


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("This copy is not a git checkout.")
    return f"git+{ROOT.as_uri()}"


def append(path, text):
    path.write_text(path.read_text() + text)


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_a_new_project_with_uuid_users_uploads_chats_cites_and_sweeps(source, tmp_path, provider):
    installed, project = tmp_path / "installed", tmp_path / "project"
    python(
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        "-t",
        installed,
        source(tmp_path),
    )
    assert sorted(path.name.partition("-")[0] for path in installed.iterdir()) == [
        "agora_agent",
        "django_agora_agent",
    ]
    assert (installed / "agora_agent/py.typed").exists()
    (installed / "sitecustomize.py").write_text(WITHOUT_EXTRAS)
    project.mkdir()
    environment = clean_environment() | {"PYTHONPATH": str(installed), "DJANGO_SUPERUSER_PASSWORD": "secret"}

    def manage(*arguments):
        return python("manage.py", *arguments, cwd=project, env=environment)

    python("-m", "django", "startproject", "shop", ".", cwd=project, env=environment)
    manage("startapp", "people")
    append(project / "people/models.py", USER_MODEL)
    append(project / "shop/settings.py", SETTINGS.format(model=provider.model()))
    append(project / "shop/urls.py", URLS)
    assert "agora_agent" not in manage("makemigrations")
    manage("migrate")
    manage("createsuperuser", "--noinput", "--username=alice", "--email=alice@example.com")
    location = manage("shell", "--no-imports", "-c", "import agora_agent; print(agora_agent.__file__)")
    assert Path(location.strip()).is_relative_to(installed)

    port, picture = free_port(), drawn.png()
    command = [sys.executable, "manage.py", "runserver", "--noreload", f"{HOST}:{port}"]
    options = {"auth": ("alice", "secret"), "timeout": 90, "trust_env": False}
    with (
        Server("runserver", command, tmp_path / "log", port, cwd=project, env=environment),
        httpx.Client(base_url=f"http://{HOST}:{port}/agent/", **options) as client,
    ):
        sent, unsent = (
            client.post("attachments", files={"file": ("a.png", picture)}).json() for _ in range(2)
        )
        turn = Stream.send(client, "What is this?", attachments=[{"mediaId": sent["mediaId"]}]).read_to_end()
        assert len(provider.last.images) == 1

        terms = {"file": ("terms.docx", drawn_office.word("The deposit is 750 euros."))}
        media_id = client.post("attachments", files=terms).json()["mediaId"]
        provider.reply = '[terms.docx: "The deposit is 750 euros"] [terms.docx: "The deposit is 570 euros"]'
        cited = Stream.send(client, "How much?", attachments=[{"mediaId": media_id}]).read_to_end()
        assert "The deposit is 750 euros." in provider.last.text
        citations = client.get(f"threads/{cited.thread_id}").json()["messages"][1]["citations"]
        assert [citation["verified"] for citation in citations] == [True, False]
        place = client.get(f"threads/{cited.thread_id}/files/{media_id}?quote=750 euros").json()
        assert place["text"][place["match"]["start"] : place["match"]["end"]] == "750 euros"

        assert json.loads(manage("sweep_attachments", "--older-than", "0s", "--json"))["deleted"] == 1

        thread = client.get(f"threads/{turn.thread_id}").json()
        assert contents(thread) == ["What is this?", "This is the answer."]
        assert client.get(thread["messages"][0]["attachments"][0]["url"], auth=None).content == picture
        assert client.get(f"attachments/{unsent['mediaId']}").status_code == 404
