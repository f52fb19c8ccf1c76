"""Files follow messages: who may use them, and how long they stay."""

import pytest
from django.db import transaction
from django.utils import timezone

from agora_agent import Actor
from agora_agent.actors import forget_actor
from agora_agent.attachments import sweep_attachments
from agora_agent.models import Media, Thread, Trace
from agora_agent.stores import MediaStore
from tests.support.client import Turn, refusal
from tests.support.stores import TwoMethodStore
from tests.uploads.helpers import keys_in_rows


def swept():
    return sweep_attachments(older_than=timezone.now()).deleted


def can_use(person, media_id):
    return person.get(f"attachments/{media_id}").status_code == 200


@pytest.fixture
def shared(host, alice, bob):
    """A file of Alice's that Bob was allowed to attach once, and his thread."""
    media_id = alice.upload()
    host.attachments(CAN_ACCESS=lambda record, actor, allowed: True)
    thread_id = bob.send("Look", media_id).thread_id
    host.attachments(CAN_ACCESS=None)
    return media_id, thread_id


def test_a_queued_message_holds_its_files(gate, alice):
    busy, media_id = alice.start("wait"), alice.upload()
    queued = alice.try_send("Look", media_id, thread=busy.thread_id).json()
    assert swept() == 0
    alice.delete(f"queue/{queued['messageId']}")
    assert swept() == 1


def test_a_fork_shares_files_that_outlive_the_original(host, alice):
    media_id = alice.upload(b"text", "a.txt")
    turn = alice.send("Look", media_id)
    fork = alice.post(f"threads/{turn.thread_id}/fork-from/{turn.run_id}").json()["id"]
    alice.delete(f"threads/{turn.thread_id}")
    assert (swept(), len(host.stored_files())) == (0, 1)
    assert alice.messages(fork)[0]["attachments"][0]["url"]
    alice.delete(f"threads/{fork}")
    assert swept() == 1


def test_a_shared_file_is_safe_and_usable_until_its_message_goes(alice, bob, shared):
    media_id, thread_id = shared
    assert sweep_attachments(older_than=timezone.now(), actor=alice.actor).deleted == 0
    assert can_use(bob, media_id)
    assert refusal(bob.delete(f"attachments/{media_id}")) == (404, "not_found")
    assert bob.get("attachments").json() == []
    bob.delete(f"threads/{thread_id}/from/{bob.messages(thread_id)[0]['id']}")
    assert not can_use(bob, media_id)
    assert swept() == 1


def test_an_edit_keeps_a_file_that_only_the_edited_message_gave_access_to(bob, shared):
    media_id, thread_id = shared
    bob.send("Edited", media_id, thread=thread_id, replaceFrom=bob.messages(thread_id)[0]["id"])
    assert (swept(), can_use(bob, media_id)) == (0, True)


def test_can_access_is_asked_on_every_send_read_and_turn(host, alice):
    media_id, asked = alice.upload(), []
    thread_id = alice.send("Look", media_id).thread_id
    host.attachments(CAN_ACCESS=lambda record, actor, allowed: asked.append((record.name, actor, allowed)))
    assert refusal(alice.try_send("Look", media_id)) == (403, "attachment_forbidden")
    assert refusal(alice.get(f"attachments/{media_id}/content")) == (404, "not_found")
    assert alice.messages(thread_id)[0]["attachments"][0]["url"] == ""
    alice.send("Go on", thread=thread_id)
    assert host.model.requests[-1].files == []
    assert asked == [("photo.png", alice.actor, True)] * 4


def test_a_can_access_that_raises_fails_the_request(host, alice):
    media_id = alice.upload()
    host.attachments(CAN_ACCESS=lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        alice.try_send("Look", media_id)
    assert not Thread.objects.exists()


@pytest.mark.parametrize("how", ["forget_actor", "deleting the user"])
def test_forgetting_leaves_only_files_that_others_hold(host, alice, bob, shared, how):
    host.agent(TRACING={})
    alice.send("Mine", alice.upload(), shared[0])
    alice.upload()
    bobs = bob.upload()
    assert Trace.objects.exists()
    with transaction.atomic():
        forget_actor(alice.actor) if how == "forget_actor" else alice.user.delete()
    assert set(Media.objects.values_list("pk", flat=True)) == {shared[0], bobs}
    assert len(host.stored_files()) == len(keys_in_rows())
    assert (Thread.objects.get().owner_id, Trace.objects.count()) == (bob.actor.id, 0)
    assert bob.messages(shared[1])[0]["attachments"][0]["url"]


def test_with_a_hosts_resolver_deleting_a_user_erases_nobody(host, alice):
    alice.send()
    host.agent(ACTOR_RESOLVER=lambda request: Actor("someone"))
    alice.user.delete()
    assert Thread.objects.exists()


def test_forgetting_on_a_store_that_cannot_delete_erases_the_rows_and_says_so(host, alice, caplog):
    host.attachments(BACKEND=TwoMethodStore)
    alice.send("Look", alice.upload())
    forget_actor(alice.actor)
    assert (Thread.objects.count(), Media.objects.count()) == (0, 0)
    assert "keeps 1 files of an erased actor" in caplog.text


def test_a_replayed_frame_mints_no_url_once_access_has_ended(host, gate, alice, bob):
    media_id, busy = alice.upload(), bob.start("wait")
    host.attachments(CAN_ACCESS=lambda *arguments: True)
    bob.try_send("Look", media_id, thread=busy.thread_id)
    host.attachments(CAN_ACCESS=None)
    bob.post(f"chat/{busy.run_id}/cancel")

    def replayed_urls():
        frame = Turn(bob.get(f"chat/{busy.run_id}/stream")).frames[-3]
        return [item["attachments"][0]["url"] for item in frame.data["queue"]["items"]]

    assert replayed_urls()[0]
    host.attachments(CAN_ACCESS=lambda *arguments: False)
    assert replayed_urls() == [""]
    host.attachments(CAN_ACCESS=None)
    bob.delete(f"threads/{busy.thread_id}/queue")
    assert replayed_urls() == []


def test_a_can_access_that_raises_fails_a_read_through_a_subclassed_store(host, alice):
    class Audited(MediaStore):
        def resolve(self, media_id, actor):
            return super().resolve(media_id, actor)

    host.attachments(BACKEND=Audited)
    thread_id = alice.send("Look", alice.upload()).thread_id
    host.attachments(CAN_ACCESS=lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        alice.get(f"threads/{thread_id}")
