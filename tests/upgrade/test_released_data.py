"""What a release stored opens whole under today's code. The release itself writes it, from git's history."""

import io
import json
import shutil
import subprocess
import tarfile

import pytest

from tests.support.fixtures import show_logs_on_failure
from tests.support.processes import ROOT
from tests.support.site import Site

pytestmark = pytest.mark.site

# One commit for each format.
RELEASES = {"format-1": "a38c57e47fec5667a93014e0f07d29f9206aecd6"}
STEPS = "tests.upgrade.steps"
AGENT = {
    "MODEL": {"FACTORY": f"{STEPS}.model"},
    "MODELS": {
        "text": {"FACTORY": f"{STEPS}.text_only", "ACCEPTS": []},
        "broken": {"FACTORY": f"{STEPS}.broken"},
        "slow": {"FACTORY": f"{STEPS}.slow"},
    },
    "ACTOR_RESOLVER": "agora_agent.actors.session_actor",
    "ATTACHMENTS": {"RESUMABLE": True, "REFERENCES": []},
    "TRACING": {"LOG_DATA": True},
}


class ReleasedSite(Site):
    """Its folder comes first on the path, so the package that is unpacked there hides today's."""

    def unpack(self, commit):
        archive = subprocess.run(["git", "archive", commit, "agora_agent"], cwd=ROOT, capture_output=True)
        if archive.returncode:
            pytest.skip("This copy does not have the release in its git history.")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as package:
            package.extractall(self.folder, filter="data")

    def upgrade(self):
        shutil.rmtree(self.folder / "agora_agent")
        self._migrate()

    def step(self, *names):
        return self.run("; ".join([f"import {STEPS} as steps", *(f"steps.{name}()" for name in names)]))

    def stored(self):
        return {path: path.read_bytes() for path in self.media.rglob("*") if path.is_file()}

    def _migrate(self):
        self.manage("migrate", "--run-syncdb")


def as_far_as(old, new):
    """`new` without the fields that were added since, and with signed links counted as the same."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {
            key: old[key] if key == "url" and new.get(key) else as_far_as(old[key], new.get(key))
            for key in old
        }
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [as_far_as(*pair) for pair in zip(old, new, strict=True)]
    return new


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
@pytest.mark.parametrize("commit", RELEASES.values(), ids=RELEASES)
def test_what_a_release_stored_opens_whole(request, tmp_path, commit, database):
    url = request.getfixturevalue("postgres_url") if database == "postgres" else None
    site = ReleasedSite(tmp_path, AGENT, database_url=url, settings={"ALLOWED_HOSTS": ["testserver"]})
    show_logs_on_failure(request, site)
    site.unpack(commit)
    with site:
        before, stored = json.loads(site.step("fill", "read")), site.stored()
        assert (len(before["threads"]), len(before["files"]), len(before["visitor"])) == (4, 8, 1)
        assert site.sql("select name from django_migrations where app = 'agora_agent'") == [("0001_initial",)]

        site.upgrade()

        assert site.stored() == stored
        assert as_far_as(before, json.loads(site.step("read"))) == before
        site.step("go_on")
        swept = site.manage("sweep_attachments", "--older-than", "0s", "--orphans", "--json")
        # The file that was never sent, and the upload that was finished just now.
        assert json.loads(swept.stdout)["deleted"] == 2
        after = json.loads(site.step("read"))
        kept = {name: seen for name, seen in before["bytes"].items() if not name.startswith("unsent")}
        assert (after["bytes"], len(after["visitor"])) == (kept, 1)
