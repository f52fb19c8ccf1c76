"""The sweep takes what was never sent, and nothing else."""

import io
import json
import os
import time
from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import storages
from django.core.management import CommandError, call_command
from django.db import transaction
from django.utils import timezone

from agora_agent import tasks
from agora_agent.attachments import (
    delete_attachment,
    resolve_attachments,
    stage_attachment,
    sweep_attachments,
)
from agora_agent.attachments.removal import delete_if_surely_unused
from agora_agent.errors import AgentError, AttachmentInventoryError
from agora_agent.models import Media
from tests.support import drawn
from tests.support.client import refusal
from tests.support.stores import break_storage
from tests.uploads.helpers import keys_in_rows


def sweep(**options):
    return sweep_attachments(older_than=timezone.now(), **options)


def command(*arguments, stderr=None):
    output = io.StringIO()
    call_command("sweep_attachments", *arguments, stdout=output, stderr=stderr)
    return output.getvalue()


def remaining():
    return set(Media.objects.values_list("pk", flat=True))


def aged(media_id, **age):
    Media.objects.filter(pk=media_id).update(created_at=timezone.now() - timedelta(**age))
    return media_id


def test_only_old_unsent_files_go_with_all_their_copies(host, alice):
    sent, draft = aged(alice.upload(b"sent", "a.txt"), days=8), aged(alice.upload(b"draft", "a.txt"), days=6)
    alice.send("Look", sent)
    photo = drawn.jpeg((2400, 100))
    aged(alice.upload(photo), days=8)
    assert command("--older-than", "1w", "--dry-run") == f"Would delete 1 file ({len(photo):,} bytes).\n"
    assert len(host.stored_files()) == 5
    assert command("--older-than", "7d") == f"Deleted 1 file ({len(photo):,} bytes).\n"
    assert remaining() == {sent, draft}
    assert {path.read_bytes() for path in host.stored_files()} == {b"sent", b"draft"}


def test_one_actor_can_be_swept(alice, bob):
    alice.upload()
    kept = bob.upload()
    command("--older-than", "0s", "--actor", alice.actor.id)
    assert remaining() == {kept}


@pytest.mark.parametrize("scope", [{"COLLECTION": "other"}, {"OWNER_TYPE": "other"}], ids=str)
def test_another_scopes_files_are_neither_seen_nor_swept(host, alice, scope):
    theirs = alice.upload(b"theirs", "a.txt")
    host.attachments(**scope)
    assert alice.get("attachments").json() == []
    assert refusal(alice.try_send("Look", theirs)) == (403, "attachment_forbidden")
    assert sweep(orphans=True).deleted == 0
    assert (remaining(), len(host.stored_files())) == ({theirs}, 1)


@pytest.mark.parametrize("age", ["7", "d", "-1d", "1.5h", "7 days", "999999999w"])
def test_a_bad_age_deletes_nothing(alice, age):
    media_id = alice.upload()
    with pytest.raises(CommandError, match=r"not an age|too long ago"):
        command(f"--older-than={age}")
    assert remaining() == {media_id}


def test_a_terminal_sees_progress(alice):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    alice.upload()
    terminal = Terminal()
    command("--older-than", "0s", stderr=terminal)
    assert "\r1 files" in terminal.getvalue()


def test_the_task_reports_as_the_command_does(alice):
    alice.upload(b"12345", "a.txt")
    assert tasks.sweep_attachments(older_than="0s") == {
        "deleted": 1,
        "bytes": 5,
        "failed": 0,
        "dryRun": False,
    }


def test_a_failed_delete_exits_non_zero_and_the_next_run_finishes(host, alice):
    media_id = alice.upload(b"12345", "a.txt")
    failing = break_storage(host, "delete")
    output = io.StringIO()
    with pytest.raises(CommandError, match="next sweep retries"):
        call_command("sweep_attachments", "--older-than", "0s", "--json", stdout=output)
    assert json.loads(output.getvalue()) == {"deleted": 0, "bytes": 0, "failed": 1, "dryRun": False}
    with pytest.raises(AgentError):
        tasks.sweep_attachments(older_than="0s")
    assert refusal(alice.try_send("Look", media_id)) == (403, "attachment_forbidden")
    failing.clear()
    assert command("--older-than", "7d") == "Deleted 1 file (5 bytes).\n"
    assert (remaining(), host.stored_files()) == (set(), [])


@pytest.mark.parametrize("operation", ["save", "delete"])
def test_what_a_killed_process_leaves_is_finished_by_a_later_sweep(host, alice, operation):
    calls = []

    def killed_at_second_object(attempted, key):
        calls.append(attempted)
        return SystemExit() if attempted == operation and calls.count(operation) == 2 else None

    host.storage("tests.support.stores.FlakyStorage", location=host.folder, fails=killed_at_second_object)
    with pytest.raises(SystemExit):  # noqa: PT012
        stage_attachment(alice.actor, drawn.jpeg((2400, 100)))
        sweep()
    assert host.stored_files()
    assert alice.get("attachments").json() == []
    Media.objects.exclude(expires_at=None).update(expires_at=timezone.now())
    assert sweep().deleted == 1
    assert (remaining(), host.stored_files()) == (set(), [])


def test_references_are_asked_again_after_the_claim(host, alice):
    media_id, asked = alice.upload(), []

    def saved_meanwhile(media_ids):
        asked.append(media_ids)
        return media_ids if len(asked) > 1 else []

    host.attachments(REFERENCES=[saved_meanwhile])
    assert sweep().deleted == 0
    assert asked == [[media_id], [media_id]]
    alice.send("Still usable", media_id)


@pytest.mark.parametrize(
    "source",
    [lambda ids: 1 / 0, lambda ids: None, lambda ids: ids[0], lambda ids: [(ids[0],)], lambda ids: [7]],
    ids=["raises", "None", "one string", "rows", "wrong column"],
)
def test_it_refuses_when_a_source_cannot_tell(host, alice, source):
    media_id = alice.upload()
    host.attachments(REFERENCES=[source])
    with pytest.raises(AttachmentInventoryError):
        sweep()
    assert alice.get(f"attachments/{media_id}").status_code == 200


def test_a_file_that_the_host_took_stays_until_references_are_given(host, alice):
    saved, dropped = alice.upload(), alice.upload()
    resolve_attachments(alice.actor, [saved, dropped])
    assert 'Kept 2 that this site took for its own use: set "REFERENCES"' in command("--older-than", "0s")
    assert refusal(alice.delete(f"attachments/{saved}")) == (409, "attachment_in_use")
    host.attachments(REFERENCES=[lambda media_ids: {saved}])
    assert (sweep().deleted, remaining()) == (1, {saved})


def test_it_will_not_run_in_a_transaction(host, alice):
    alice.upload()
    with pytest.raises(RuntimeError, match="outside any transaction"), transaction.atomic():
        sweep()
    assert host.stored_files()


def test_it_works_in_batches(host, alice, django_assert_max_num_queries):
    row = Media.objects.values().get(pk=alice.upload(b"a", "a.txt"))
    Media.objects.bulk_create(Media(**row | {"id": f"copy-{number}"}) for number in range(2499))
    progress = []
    with django_assert_max_num_queries(120):
        sweep(on_progress=lambda report: progress.append(report.deleted))
    assert (progress, remaining()) == ([1000, 2000, 2500], set())


@pytest.mark.parametrize("place", ["disk", "bucket"])
def test_orphans_go_only_when_asked_and_old(host, alice, request, place):
    if place == "bucket":
        host.bucket(request.getfixturevalue("s3_options"), location="site")
    storage = storages["default"]
    sent = alice.upload()
    alice.send("Look", sent)
    with transaction.atomic():
        orphan = Media.objects.get(pk=stage_attachment(alice.actor, b"lost", name="a.txt").media_id).key
        transaction.set_rollback(True)
    neighbour = storage.save("agent-attachments-2/a.txt", ContentFile(b"a"))
    later = timezone.now() + timedelta(minutes=1)
    assert sweep_attachments(older_than=later).deleted == 0
    assert sweep_attachments(older_than=later - timedelta(hours=1), orphans=True).deleted == 0
    assert sweep_attachments(older_than=later, orphans=True, dry_run=True).bytes == 4
    assert sweep_attachments(older_than=later, orphans=True).deleted == 1
    assert not storage.exists(orphan)
    assert all(map(storage.exists, [neighbour, *keys_in_rows()]))


def test_it_works_without_time_zones(host, alice):
    host.settings.USE_TZ = False
    alice.upload(b"a", "a.txt")
    orphan = host.folder / "agent-attachments" / "lost.txt"
    orphan.write_text("lost")
    os.utime(orphan, (time.time() - 7200,) * 2)
    assert command("--older-than", "1h", "--orphans") == "Deleted 1 file (4 bytes).\n"
    assert command("--older-than", "0s") == "Deleted 1 file (1 bytes).\n"


def test_a_second_deleter_does_not_revive_a_half_erased_file(host, alice):
    media_id = alice.upload()
    resolve_attachments(alice.actor, [media_id])
    break_storage(host, "delete")
    delete_attachment(media_id)
    delete_if_surely_unused(media_id)
    assert refusal(alice.try_send("Look", media_id)) == (403, "attachment_forbidden")
