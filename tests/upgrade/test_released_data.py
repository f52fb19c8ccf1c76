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

# Each release's commit and its last migration.
RELEASES = {
    "0.1.0": ("a38c57e47fec5667a93014e0f07d29f9206aecd6", "0001_initial"),
    "0.2.0": ("7855c2199816b31854b42c60adf14e3cb11c3aa0", "0004_visitors"),
}
HOST = "tests.upgrade.host"
AGENT = {
    "MODEL": {"FACTORY": f"{HOST}.model"},
    "MODELS": {
        "small": {"FACTORY": f"{HOST}.model", "MAX_CONTEXT_TOKENS": 2000},
        "tight": {"FACTORY": f"{HOST}.model", "MAX_CONTEXT_TOKENS": 12_000},
        "text": {"FACTORY": f"{HOST}.text_only", "ACCEPTS": []},
        "broken": {"FACTORY": f"{HOST}.broken"},
        "breaking": {"FACTORY": f"{HOST}.breaking"},
        "slow": {"FACTORY": f"{HOST}.slow"},
    },
    "RATE_LIMITS": None,
    "ACTOR_RESOLVER": "agora_agent.actors.session_actor",
    "TRACING": {"LOG_DATA": True},
}
STORES = {"ours": {"RESUMABLE": True}, "the-hosts": {"BACKEND": f"{HOST}.FolderStore"}}
ADMIN_URLS = """
    from django.contrib import admin
    urlpatterns += [path("admin/", admin.site.urls)]
"""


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

    def steps(self, *names):
        """Runs them in one process, and returns the JSON that they print as one object."""
        modules = ", ".join({name.partition(".")[0] for name in names})
        printed = self.run(
            "; ".join([f"from tests.upgrade import {modules}", *(f"{name}()" for name in names)])
        )
        return {key: value for line in printed.splitlines() for key, value in json.loads(line).items()}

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


@pytest.mark.parametrize(
    ("database", "store"),
    [("sqlite", "ours"), ("postgres", "ours"), ("sqlite", "the-hosts")],
)
@pytest.mark.parametrize("release", RELEASES)
def test_what_a_release_stored_opens_whole(request, tmp_path, release, database, store):
    (commit, last_migration), has_tools = RELEASES[release], release != "0.1.0"
    if has_tools:
        pytest.importorskip("chardetng_py", reason="0.2.0 needs chardetng-py, which Python 3.14 may lack.")
    agent = AGENT | {"ATTACHMENTS": STORES[store] | {"REFERENCES": []}}
    site = ReleasedSite(
        tmp_path,
        agent | ({"AGENT": "tests.chat.shop.agent"} if has_tools else {}),
        database_url=request.getfixturevalue("postgres_url") if database == "postgres" else None,
        settings={"ALLOWED_HOSTS": ["testserver"]},
        apps=["django.contrib.admin"],
        urls=ADMIN_URLS,
    )
    fill, read, go_on = (
        [*([f"tool_steps.{name}"] if has_tools else []), f"steps.{name}"]
        for name in ("fill", "read", "go_on")
    )
    show_logs_on_failure(request, site)
    site.unpack(commit)
    with site:
        before, stored = site.steps(*reversed(fill), *read, "steps.crash"), site.stored()
        counts = (len(before["threads"]), len(before["files"]), len(before["visitor"]))
        assert counts == ((9, 14, 1) if has_tools else (4, 8, 1))
        assert site.sql("select max(name) from django_migrations where app = 'agora_agent'") == [
            (last_migration,)
        ]
        site.sql("update agora_agent_run set lease_expires_at = '2020-01-01 00:00:00' where ended_at is null")

        site.upgrade()

        assert site.stored() == stored
        assert as_far_as(before, site.steps(*read, *go_on, "steps.look_over")) == before
        orphans = ["--orphans"] if store == "ours" else []
        swept = site.manage("sweep_attachments", "--older-than", "0s", "--json", *orphans)
        # The file that was never sent, and in our store the upload that was finished just now.
        assert json.loads(swept.stdout)["deleted"] == (2 if store == "ours" else 1)
        after = site.steps("steps.read")
        kept = {name: seen for name, seen in before["bytes"].items() if not name.startswith("unsent")}
        assert (after["bytes"], len(after["visitor"])) == (kept, 1)
