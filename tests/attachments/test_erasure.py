"""Files that are on their way when their actor is erased, and files that have to stay."""

from datetime import timedelta

import pytest
from django.utils import timezone

from agora_agent.actors import forget_actor
from agora_agent.api import bodies
from agora_agent.attachments import resolve_attachments, sweep_attachments
from agora_agent.attachments.removal import delete_if_surely_unused
from agora_agent.attachments.resumable import lifecycle
from agora_agent.errors import AgentError
from agora_agent.models import Erasure, Media
from agora_agent.stores import MediaStore, MemoryStore, get_store
from tests.support import drawn
from tests.support.client import refusal


def before(monkeypatch, owner, name, action):
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **options: (action(), real(*args, **options))[1])


@pytest.mark.parametrize("store", [MediaStore, MemoryStore])
@pytest.mark.parametrize("step", ["arriving", "checked", "stored"])
def test_an_upload_in_flight_is_not_kept(host, alice, monkeypatch, store, step):
    actor = alice.actor
    host.attachments(BACKEND=type("Store", (store,), {}))
    if step == "arriving":
        before(monkeypatch, bodies.UploadParser, "parse", alice.user.delete)
    elif step == "checked":
        host.attachments(VALIDATORS=[lambda upload: alice.user.delete()])
    else:
        before(monkeypatch, get_store(), "stage", alice.user.delete)
    assert refusal(alice.try_upload(drawn.png())) == (410, "gone")
    assert (Media.objects.count(), host.stored_files(), list(get_store().list(actor))) == (0, [], [])


def test_a_resumable_upload_that_is_being_opened_is_not_kept(host, alice, monkeypatch):
    host.attachments(RESUMABLE=True)
    before(monkeypatch, lifecycle, "clean_name", lambda: forget_actor(alice.actor))
    assert refusal(alice.post("attachments/uploads", {"filename": "a.txt", "size": 5})) == (410, "gone")
    assert (Media.objects.count(), host.stored_files()) == (0, [])


def test_an_erased_actor_can_start_afresh_and_the_mark_does_not_last(alice):
    forget_actor(alice.actor)
    assert alice.try_upload(drawn.png()).status_code == 201
    assert Erasure.objects.get().pk != alice.actor.id
    Erasure.objects.update(erased_at=timezone.now() - timedelta(days=2))
    sweep_attachments(older_than=timezone.now() - timedelta(days=7))
    assert (Erasure.objects.count(), Media.objects.count()) == (0, 1)


def test_the_sweep_takes_what_an_erasure_left_as_soon_as_nothing_holds_it(host, alice, bob):
    held = [alice.upload(b"a", "a.txt")]
    bobs = bob.upload(b"b", "b.txt")
    host.attachments(REFERENCES=[lambda ids: held])
    forget_actor(alice.actor)
    a_week_ago = timezone.now() - timedelta(days=7)
    assert sweep_attachments(older_than=a_week_ago).deleted == 0
    held.clear()
    assert sweep_attachments(older_than=a_week_ago).deleted == 1
    assert Media.objects.get().pk == bobs


def test_a_file_that_a_hosts_store_does_not_list_is_never_swept(host, alice):
    host.attachments(BACKEND=type("Store", (MemoryStore,), {"list": lambda *args, **options: []}))
    media_id = alice.upload()
    forget_actor(alice.actor)
    assert sweep_attachments(older_than=timezone.now() - timedelta(days=7)).deleted == 0
    assert get_store().resolve(media_id, alice.actor)


def test_staff_can_delete_an_erased_actors_file_that_the_site_may_have_taken(host, alice):
    media_id = alice.upload()
    resolve_attachments(alice.actor, [media_id])
    with pytest.raises(AgentError, match="in use"):
        delete_if_surely_unused(media_id)
    assert [file.media_id for file in forget_actor(alice.actor).kept] == [media_id]
    delete_if_surely_unused(media_id)
    assert (Media.objects.count(), host.stored_files()) == (0, [])
