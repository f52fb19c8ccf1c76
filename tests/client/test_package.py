"""The client as an npm package, installed in an app of its own."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import agora_agent
from tests.support.processes import ROOT

pytestmark = pytest.mark.slow

PACKAGE = Path(agora_agent.__path__[0], "static/agora_agent/client")
MODULES = ROOT / "tests/js/node_modules"


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=200, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    if not (shutil.which("npm") and (MODULES / "typescript").exists()):
        pytest.skip("TypeScript is not installed; run `npm install --no-package-lock` in tests/js")
    folder = tmp_path_factory.mktemp("app")
    shutil.copytree(Path(__file__).parent / "app", folder, dirs_exist_ok=True)
    (folder / "package.json").write_text('{"private": true, "type": "module"}')
    run("npm", "install", "--install-links", "--offline", "--no-audit", "--no-fund", PACKAGE, cwd=folder)
    for name in ("react", "react-dom", "happy-dom", "@types"):
        (folder / "node_modules" / name).symlink_to(MODULES / name)
    return folder


def test_the_declarations_are_strict_and_name_all_that_the_package_has(app):
    (app / "members.ts").write_text(run("node", "members.js", cwd=app))
    options = ["--strict", "--noEmit", "--jsx", "react-jsx", "--module", "nodenext", "--target", "es2022"]

    assert run(MODULES / ".bin/tsc", *options, "typed.tsx", "members.ts", cwd=app) == ""


def test_the_hooks_upload_and_chat_in_node(app, make_site, provider):
    site = make_site({"MODEL": provider.model(), "ATTACHMENTS": {"RESUMABLE": True, "MAX_BYTES": 1000}})
    server = site.serve("gunicorn")

    seen = json.loads(run("node", "hooks.js", f"{server.url}/agent/", site.token("alice"), cwd=app))

    assert (seen["maxBytes"], seen["statuses"]) == (1000, ["ready", "empty_file"])
    assert seen["text"] == "Read it. | This is the answer."
    assert "ten bytes!" in provider.last.text
    assert seen["parts"] == [
        {
            "type": "file",
            "mediaType": "text/plain",
            "filename": "a.txt",
            "url": seen["attachment"]["url"],
            "providerMetadata": {"agora": {"mediaId": seen["attachment"]["mediaId"]}},
        }
    ]


def test_its_version_is_the_apps():
    version = json.loads((PACKAGE / "package.json").read_text())["version"]

    assert f'\nversion = "{version}"' in (ROOT / "pyproject.toml").read_text()
