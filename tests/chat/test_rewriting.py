"""Regenerate, edit and Continue lose nothing that a person has been given."""

import pytest

from agora_agent.models import Message
from tests.support.client import Turn, refusal

CHANGED = (409, "thread_changed")


@pytest.fixture
def thread(host, alice, provider):
    host.agent(MODEL=provider.model())
    provider.reply = "The first answer."
    return alice.send("Hi").thread_id


def last_id(person, thread_id):
    return person.messages(thread_id)[-1]["id"]


@pytest.mark.parametrize("trouble", ["refused", "empty", "filtered"])
def test_a_regenerate_that_gives_nothing_leaves_the_old_answer(alice, provider, thread, trouble):
    before = alice.messages(thread)
    provider.reply = ""
    if trouble == "refused":
        provider.fail(401)
    provider.filtered = b"Hi" if trouble == "filtered" else None
    assert alice.start(thread=thread, regenerate=True).text == ""
    assert alice.messages(thread) == before


def test_a_regenerate_stopped_before_its_first_word_leaves_the_old_answer(alice, provider, thread):
    before = alice.messages(thread)
    provider.go_silent()
    turn = alice.start(thread=thread, regenerate=True)
    assert turn.until("step-start").data["replaces"] == [before[1]["id"]]
    assert alice.messages(thread) == before
    alice.post(f"chat/{turn.run_id}/cancel")
    assert turn.kinds[-2:] == ["cancelled", "done"]
    assert alice.messages(thread) == before


def test_a_tab_that_is_behind_can_drop_nothing(alice, provider, thread):
    question, seen = (message["id"] for message in alice.messages(thread))
    alice.send("From the other tab", thread=thread)
    before, calls = alice.thread(thread), len(provider.requests)
    for response in (
        alice.try_send("Edited", thread=thread, replaceFrom=question, lastMessageId=seen),
        alice.try_send(thread=thread, regenerate=True, lastMessageId=seen),
        alice.try_send(thread=thread, lastMessageId=seen, **{"continue": True}),
        alice.delete(f"threads/{thread}/from/{question}?lastMessageId={seen}"),
    ):
        assert refusal(response) == CHANGED
    assert (alice.thread(thread), len(provider.requests)) == (before, calls)
    alice.send("A plain send drops nothing", thread=thread, lastMessageId=seen)
    alice.send("Edited", thread=thread, replaceFrom=question, lastMessageId=last_id(alice, thread))
    assert len(alice.messages(thread)) == 2


def test_an_answer_regenerated_in_another_tab_is_a_change(alice, thread):
    seen = last_id(alice, thread)
    alice.send(thread=thread, regenerate=True, lastMessageId=seen)
    assert refusal(alice.try_send(thread=thread, regenerate=True, lastMessageId=seen)) == CHANGED


def test_a_failed_turn_leaves_its_reason_until_it_is_answered(alice, provider, thread):
    provider.fail(401)
    turn = alice.start("Again", thread=thread)
    reason = turn.frames[-1].data["message"]
    assert Message.objects.get(pk=turn.run_id).error == reason
    alice.send(thread=thread, regenerate=True)
    assert Message.objects.get(pk=turn.run_id).error == ""


class TestContinue:
    @pytest.fixture
    def cut(self, alice, provider, thread):
        provider.reply, provider.ending = "The **dose is 1", "length"
        turn = alice.send("How much?", thread=thread)
        assert turn.frames[-2].data.items() >= {"finishReason": "length", "status": "truncated"}.items()
        provider.reset()
        return alice.messages(thread)[-1]

    def test_it_adds_to_the_same_answer(self, alice, provider, thread, cut):
        assert (cut["status"], cut["finishReason"]) == ("truncated", "length")
        provider.reply = "0 mg**."
        turn = Turn(alice.post("chat?html=1", {"threadId": thread, "continue": True}))
        assert turn.frames[1].data == {"kind": "step-start", "messageId": cut["id"], "continues": True}
        assert turn.text == "0 mg**."
        *_, whole = alice.get(f"threads/{thread}?html=1").json()["messages"]
        assert (whole["id"], whole["content"]) == (cut["id"], "The **dose is 10 mg**.")
        assert not {"status", "finishReason"} & whole.keys()
        assert whole["html"] == turn.frames[-2].data["html"] == "<p>The <strong>dose is 10 mg</strong>.</p>\n"
        assert whole["usage"]["outputTokens"] > cut["usage"]["outputTokens"]

    def test_one_that_fails_leaves_the_answer_as_it_was(self, alice, provider, thread, cut):
        provider.fail(401)
        assert alice.start(thread=thread, **{"continue": True}).kinds[-1] == "error"
        assert alice.messages(thread)[-1] == cut

    def test_a_whole_answer_has_nothing_to_continue(self, alice, thread):
        assert refusal(alice.try_send(thread=thread, **{"continue": True})) == (400, "invalid_request")
