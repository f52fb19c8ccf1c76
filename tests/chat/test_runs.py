"""A run in one process: rejoining, cancelling, ending and being cleared."""

import io
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from agora_agent import signals
from agora_agent.chat import drain, usage_of
from agora_agent.models import FrameBatch, Message, Run, Thread
from tests.support.client import Turn, refusal
from tests.support.processes import wait_until


@pytest.fixture
def held(host, alice, provider):
    """A turn that has said "1 2 " and waits."""
    host.agent(MODEL=provider.model())
    turn = alice.start("[[chunks=5 hold=2]]")
    turn.until("text")
    turn.until("text")
    yield turn
    provider.release()


def test_a_turn_goes_on_when_its_client_leaves(alice, provider, held):
    held.response.close()
    provider.release()
    assert drain(timeout=30)
    assert alice.contents(held.thread_id)[1] == "1 2 3 4 5 "


def test_rejoining_gives_the_same_frames_from_any_point(alice, provider, held):
    path = f"chat/{held.run_id}/stream"
    live = Turn(alice.get(path))
    provider.release()
    assert live.frames == held.frames
    assert drain(timeout=30)
    meta, *frames = held.frames
    assert Turn(alice.get(path)).frames == held.frames
    assert Turn(alice.get(f"{path}?after=3")).frames == [meta, *frames[3:]]
    assert Turn(alice.get(f"{path}?after=1", headers={"Last-Event-ID": "4"})).frames == [meta, *frames[4:]]
    assert Turn(alice.get(f"{path}?after=999")).kinds == ["meta", "done"]
    assert refusal(alice.get(f"{path}?after=x")) == (400, "invalid_request")


def test_cancelling_hangs_up_on_the_provider_and_keeps_the_partial_answer(alice, provider, held):
    assert alice.post(f"chat/{held.run_id}/cancel").json() == {"aborted": True}
    answer = alice.messages(held.thread_id)[1]
    assert (answer["content"], answer["status"]) == ("1 2 ", "cancelled")
    assert held.kinds[-2:] == ["cancelled", "done"]
    wait_until(lambda: provider.last.hung_up)
    assert alice.post(f"chat/{held.run_id}/cancel").json() == {"aborted": False}


def test_an_answer_that_breaks_off_is_kept_as_failed(host, alice, provider):
    host.agent(MODEL=provider.model())
    turn = alice.start("[[chunks=5 cut=2]]")
    assert turn.kinds[-1] == "error"
    answer = alice.messages(turn.thread_id)[1]
    assert (answer["content"], answer["status"]) == ("1 2 ", "failed")


def test_deleting_a_thread_cancels_its_run_and_leaves_nothing(alice, provider, held):
    wait_until(FrameBatch.objects.exists)
    assert alice.delete(f"threads/{held.thread_id}").json() == {"ok": True}
    assert held.kinds[-2:] == ["cancelled", "done"]
    wait_until(lambda: provider.last.hung_up)
    assert drain(timeout=30)
    assert not any(model.objects.exists() for model in (Thread, Message, Run, FrameBatch))
    assert refusal(alice.get(f"chat/{held.run_id}/stream")) == (404, "not_found")


def test_frames_are_written_in_batches_and_cleared_after_ten_minutes(host, alice, provider):
    host.agent(MODEL=provider.model())
    turn = alice.start("[[chunks=300 hold=299]]")
    wait_until(lambda: FrameBatch.objects.filter(last_frame_id__gte=299).exists())
    provider.release()
    assert turn.kinds[-1] == "done"
    assert drain(timeout=30)
    assert FrameBatch.objects.count() < 30
    Run.objects.update(ended_at=timezone.now() - timedelta(minutes=9))
    call_command("sweep_attachments", "--older-than", "1d", stdout=io.StringIO())
    assert Turn(alice.get(f"chat/{turn.run_id}/stream")).frames == turn.frames
    Run.objects.update(ended_at=timezone.now() - timedelta(minutes=11))
    assert refusal(alice.get(f"chat/{turn.run_id}/stream")) == (404, "not_found")
    call_command("sweep_attachments", "--older-than", "1d", stdout=io.StringIO())
    assert not Run.objects.exists()
    assert not FrameBatch.objects.exists()


def test_turn_finished_is_sent_once_the_answer_is_stored(alice):
    heard = []

    def receiver(signal, sender, **arguments):
        heard.append(arguments | {"stored": Message.objects.get(pk=arguments["message_id"]).content})

    signals.turn_finished.connect(receiver)
    try:
        turn = alice.send()
        assert drain(timeout=30)
    finally:
        signals.turn_finished.disconnect(receiver)
    assert heard == [
        {
            "actor": alice.actor,
            "thread_id": turn.thread_id,
            "run_id": turn.run_id,
            "outcome": "completed",
            "message_id": alice.messages(turn.thread_id)[1]["id"],
            "stored": turn.text,
            "usage": usage_of(alice.actor),
        }
    ]
