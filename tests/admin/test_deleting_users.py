"""Deleting a user: what goes with them, and what is said of the rest."""

from importlib import import_module

import pytest
from django.contrib.admin.models import DELETION, LogEntry
from django.contrib.auth.models import Group, User
from django.contrib.contenttypes.models import ContentType
from django.core.files.storage import FileSystemStorage
from django.db import connection, transaction

from agora_agent import Actor
from agora_agent.actors import ErasureReport, KeptFile, forget_actor
from agora_agent.attachments import resolve_attachments
from agora_agent.models import Media, Thread
from tests.admin.pages import MEDIA, THREADS, delete_one, delete_selected, read

USERS = "/admin/auth/user/"


def note(person):
    return person.upload(b"Ten bytes.", "note.txt")


@pytest.fixture
def held(host, alice, bob):
    """Alice has two chats and four files. Bob's chat holds one of them, and the site another."""
    shared, used = note(alice), note(alice)
    host.attachments(CAN_ACCESS=lambda *arguments: True, REFERENCES=[lambda ids: [used]])
    bob.send("Look", shared)
    alice.send("One", note(alice), used)
    alice.send("Two")
    note(alice)
    return {KeptFile(shared, "in_another_thread"), KeptFile(used, "used_by_host")}


def test_the_report_says_what_went_and_what_stayed(alice, held):
    report = forget_actor(alice.actor)
    assert (report.threads, report.files, report.bytes, set(report.kept)) == (2, 2, 20, held)
    assert set(Media.objects.values_list("pk", flat=True)) == {file.media_id for file in held}


def test_inside_a_transaction_the_report_is_of_what_the_commit_will_do(alice, held):
    with transaction.atomic():
        report = forget_actor(alice.actor)
        assert Media.objects.count() == 4
    assert (report.threads, report.files, set(report.kept), Media.objects.count()) == (2, 2, held, 2)


def test_a_failure_is_reported_as_the_reason(host, alice, monkeypatch):
    media_id = note(alice)
    host.attachments(REFERENCES=[lambda ids: 1 / 0])
    assert forget_actor(alice.actor) == ErasureReport(kept=(KeptFile(media_id, "use_unknown"),))
    host.attachments(REFERENCES=None)
    monkeypatch.setattr(FileSystemStorage, "delete", lambda *arguments: 1 / 0)
    assert forget_actor(alice.actor) == ErasureReport(kept=(KeptFile(media_id, "storage_failed"),))


def test_a_hosts_own_actors_go_with_their_user(host, alice, bob):
    host.agent(
        ACTOR_RESOLVER=lambda request: Actor(f"{request.headers['X-Tenant']}:{request.user.pk}"),
        # The memberships are deleted with the user.
        ACTORS_OF_USER=lambda user: (Actor(f"{group.name}:{user.pk}") for group in user.groups.all()),
    )
    for name in "ab":
        alice.user.groups.add(Group.objects.create(name=name))
        alice.send(headers={"X-Tenant": name})
    bob.send(headers={"X-Tenant": "a"})
    with transaction.atomic():
        User.objects.get(username="alice").delete()
        transaction.set_rollback(True)
    assert Thread.objects.count() == 3
    alice.user.delete()
    assert Thread.objects.get().owner_id == f"a:{bob.user.pk}"


def test_the_admin_log_keeps_no_title_or_file_name(alice, boss):
    delete_one(boss, THREADS, alice.send("Secret plans").thread_id)
    delete_one(boss, MEDIA, alice.upload(name="secret.png"))
    assert LogEntry.objects.count() == 2
    assert not LogEntry.objects.filter(object_repr__icontains="secret")
    # As the first release wrote them.
    for model in (Thread, Group):
        LogEntry.objects.create(
            user=User.objects.get(username="boss"),
            content_type=ContentType.objects.get_for_model(model),
            object_id="7",
            object_repr=f"Secret {model.__name__}",
            action_flag=DELETION,
        )
    migration = import_module("agora_agent.migrations.0006_convert_released_data")
    migration.take_names_out(None, connection.schema_editor())
    assert LogEntry.objects.get(object_repr__icontains="secret").object_repr == "Secret Group"


@pytest.mark.parametrize("selected", [False, True])
def test_the_admin_counts_what_goes_with_a_user_and_says_what_stayed(alice, boss, held, selected):
    pk = alice.user.pk
    asking = delete_selected(boss, USERS, [pk]) if selected else read(boss, f"{USERS}{pk}/delete/")
    assert "Chats: 2 Uploaded files: 2" in asking.text
    done = delete_selected(boss, USERS, [pk], post="yes") if selected else delete_one(boss, USERS, pk)
    for page in (asking, done):
        assert "1 uploaded file stays: in use in somebody else's chat." in page.text
        assert "1 uploaded file stays: in use by the site." in page.text
    assert (Thread.objects.count(), Media.objects.count()) == (1, 2)


def test_staff_can_delete_what_an_erasure_left_in_doubt(host, alice, boss):
    media_id = note(alice)
    resolve_attachments(alice.actor, [media_id])
    assert "delete under Media" in delete_one(boss, USERS, alice.user.pk).text
    assert read(boss, f"{MEDIA}{media_id}/delete/").selected == [media_id]
    assert "Successfully deleted 1" in delete_one(boss, MEDIA, media_id).text
    assert (Media.objects.count(), host.stored_files()) == (0, [])


CASCADING = """
from django.contrib.auth.models import User
from django.db import connection, models
from django.test import Client
from agora_agent import Actor
from agora_agent.attachments import stage_attachment
from agora_agent.models import Media

class Ticket(models.Model):
    customer = models.ForeignKey(User, models.CASCADE)
    file = models.ForeignKey(Media, models.PROTECT, related_name="+")

    class Meta:
        app_label = "auth"

with connection.schema_editor() as editor:
    editor.create_model(Ticket)
alice, boss = User.objects.create_user("alice"), User.objects.create_superuser("boss")
own, shared = (stage_attachment(Actor.of(alice), b"text", name=name).media_id for name in ("own", "shared"))
for customer, file in [(alice, own), (alice, shared), (boss, shared)]:
    Ticket.objects.create(customer=customer, file_id=file)
browser, url = Client(), f"/admin/auth/user/{alice.pk}/delete/"
browser.force_login(boss)
print(browser.get(url).content.decode())
browser.post(url, {"post": "yes"})
print(*Media.objects.values_list("name", flat=True))
"""


def test_a_file_that_only_the_users_own_rows_hold_is_said_to_go(make_site):
    site = make_site(
        {"ATTACHMENTS": {}},
        apps=["django.contrib.admin"],
        urls='from django.contrib import admin; urlpatterns += [path("admin/", admin.site.urls)]',
        settings={"ALLOWED_HOSTS": ["testserver"]},
    )
    confirmation, _, left = site.run(CASCADING).rpartition("\n")
    assert "Uploaded files: 1" in confirmation
    assert "1 uploaded file stays: in use by the site." in confirmation
    assert left == "shared"
