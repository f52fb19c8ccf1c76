"""Tool calls as they are streamed, stored and decided. No effect ever happens twice."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from django.db import connection
from django.test import TestCase, override_settings
from django.utils import timezone
from pydantic import BaseModel
from pydantic_ai import Agent

from agora_agent.attachments import sweep_attachments
from agora_agent.chat import drain, send_message
from agora_agent.models import Message, ToolCall
from agora_agent.runs import journal
from agora_agent.testing import ScriptedCall, ScriptedModel
from tests.chat import shop
from tests.support.client import Person, Turn, body_of, refusal
from tests.support.processes import wait_until

LOOK_UP, EXPORT = ScriptedCall("look_up", {"order": "7"}), ScriptedCall("export")
REFUND, OTHER_REFUND = ScriptedCall("refund", {"order": "7"}), ScriptedCall("refund", {"order": "8"})
DECIDED = (409, "already_decided")


@pytest.fixture(autouse=True)
def _shop(request):
    if "host" in request.fixturenames:
        request.getfixturevalue("host").agent(AGENT=shop.agent)
    shop.may_finish.clear()
    yield
    shop.may_finish.set()


def calls(person, thread_id, index=-1):
    return person.messages(thread_id)[index]["toolCalls"]


def states(person, thread_id, index=-1):
    return [call["state"] for call in calls(person, thread_id, index)]


def decide(person, how, call_id, **fields):
    return person.post(f"tool-call/{how}", {"toolCallId": call_id, **fields})


def follow(person, decision):
    turn = Turn(person.get(f"chat/{decision.json()['runId']}/stream"))
    assert turn.kinds[-1] == "done", turn.frames
    return turn


def test_a_call_is_streamed_stored_replayed_and_forked(host, alice):
    model = host.script(["Looking.", LOOK_UP], "Found it.", "Later.")
    turn = alice.send("Where is 7?", pageContext={"tab": "orders"})
    assert [kind for kind in turn.kinds if kind not in ("text", "title")] == [
        *("meta", "step-start", "tool-input-start", "tool-input-available", "tool-output", "step-finish"),
        *("step-start", "step-finish", "done"),
    ]
    answer = alice.messages(turn.thread_id)[1]
    output = {"order": "7", "for": "alice", "page": {"tab": "orders"}}
    named = {
        "id": answer["toolCalls"][0]["id"],
        "name": "look_up",
        "input": {"order": "7"},
        "toolKind": "read",
    }
    assert answer["toolCalls"] == [named | {"state": "done", "output": output}]
    assert {"kind": "tool-input-available", **named} in [frame.data for frame in turn.frames]
    assert answer["content"] == turn.text == "Looking.\n\nFound it."

    fork = alice.post(f"threads/{turn.thread_id}/fork-from/{answer['id']}").json()["id"]
    alice.delete(f"threads/{turn.thread_id}")
    assert calls(alice, fork)[0]["output"] == output
    alice.send("And then?", thread=fork)
    assert model.requests[-1].results == model.requests[1].results != []
    assert shop.effects() == ["look_up 7"]


def test_a_file_that_a_tool_makes_is_on_the_answer_and_safe_from_the_sweep(host, alice, bob):
    host.script(EXPORT, ScriptedCall("ship"), "Here it is.")
    turn = alice.start()
    file = turn.until("attachment").data
    assert body_of(alice.client.get(file["url"])) == b"order,total\n7,10\n"
    assert sweep_attachments(older_than=timezone.now() + timedelta(days=1)).deleted == 0
    assert alice.contents(turn.thread_id) == ["Hello"]
    shop.may_finish.set()
    assert turn.kinds[-1] == "done"
    (stored,) = alice.messages(turn.thread_id)[1]["attachments"]
    assert (stored["mediaId"], stored["name"]) == (file["mediaId"], "orders.csv")
    assert bob.get(f"attachments/{file['mediaId']}").status_code == 404
    alice.delete(f"threads/{turn.thread_id}")
    assert sweep_attachments(older_than=timezone.now() + timedelta(days=1)).deleted == 1


def test_regenerate_keeps_finished_calls_and_their_files(host, alice):
    host.script([LOOK_UP, EXPORT], "First.", RuntimeError("Down."), LOOK_UP, "Second.", "Third.")
    thread_id = alice.send().thread_id
    first = alice.messages(thread_id)[1]
    assert alice.start(thread=thread_id, regenerate=True).kinds[-1] == "error"
    assert alice.contents(thread_id) == ["Hello", "First."]
    for text in ("Second.", "Third."):
        turn = alice.send(thread=thread_id, regenerate=True)
        _, answer = alice.messages(thread_id)
        assert answer["content"] == turn.text == text
        assert answer["toolCalls"][:2] == first["toolCalls"]
        assert [file["mediaId"] for file in answer["attachments"]] == [first["attachments"][0]["mediaId"]]
        assert {"tool-output", "attachment"} <= set(turn.kinds)
    assert shop.effects() == ["look_up 7"]


def test_a_regenerate_that_fails_after_a_new_call_loses_neither_it_nor_the_old_answer(host, alice):
    host.script("First.", LOOK_UP, RuntimeError("Down."), "Second.")
    thread_id = alice.send().thread_id
    assert alice.start(thread=thread_id, regenerate=True).kinds[-1] == "error"
    assert (alice.contents(thread_id), states(alice, thread_id)) == (["Hello", ""], ["done"])
    alice.send(thread=thread_id, regenerate=True)
    assert (alice.contents(thread_id), states(alice, thread_id)) == (["Hello", "Second."], ["done"])
    assert alice.messages(thread_id)[1]["versions"] == {"index": 2, "count": 3}
    assert shop.effects() == ["look_up 7"]


def test_cancel_frees_the_thread_from_a_tool_that_hangs_and_it_is_not_run_again(host, alice):
    host.script(ScriptedCall("ship"), ScriptedCall("ship"), "I could not tell.")
    turn = alice.start()
    wait_until(shop.effects)
    assert alice.post(f"chat/{turn.run_id}/cancel").json() == {"aborted": True}
    assert turn.kinds[-3:] == ["tool-output-error", "cancelled", "done"]
    assert "may or may not" in calls(alice, turn.thread_id)[0]["error"]
    assert alice.send(thread=turn.thread_id, regenerate=True).text == "I could not tell."
    assert shop.effects() == ["ship"]


def test_a_cancel_while_a_call_is_being_stored_runs_no_tool_and_logs_no_error(
    host, alice, monkeypatch, caplog
):
    storing, cancelled, begin = threading.Event(), threading.Event(), journal.write_transaction

    def after_the_cancel():
        storing.set()
        cancelled.wait(30)
        return begin()

    monkeypatch.setattr(journal, "write_transaction", after_the_cancel)
    host.script(LOOK_UP, "Found.")
    turn = alice.start()
    assert storing.wait(30)
    assert alice.post(f"chat/{turn.run_id}/cancel").json() == {"aborted": True}
    cancelled.set()
    assert turn.kinds[-2:] == ["cancelled", "done"]
    assert drain(timeout=30)
    gc.collect()
    assert shop.effects() == []
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []


def test_a_structured_output_is_stored_and_returned(host, alice):
    class Total(BaseModel):
        euros: int

    host.script(ScriptedCall("final_result", {"euros": 12}))
    host.agent(AGENT=Agent(output_type=Total))
    answer = send_message(alice.actor, "How much?")
    assert answer.output == alice.messages(answer.thread_id)[1]["output"] == {"euros": 12}


class TestApprovals:
    @pytest.fixture
    def asked(self, host, alice):
        host.script(["May I?", REFUND], "All done.", "Next.")
        turn = alice.send("Refund 7")
        turn.call_id = turn.frames[-2].data["id"]
        return turn

    def test_the_run_ends_and_the_same_answer_goes_on_once_approved(self, alice, bob, asked):
        assert asked.kinds[-2:] == ["approval-required", "done"]
        thread = alice.thread(asked.thread_id)
        waiting = thread["messages"][1]
        assert (thread["activeRunId"], waiting["status"]) == (None, "awaiting_approval")
        assert (waiting["toolCalls"][0]["toolKind"], shop.effects()) == ("action", [])
        for how in ("approve", "reject"):
            assert refusal(decide(bob, how, asked.call_id)) == (404, "not_found")

        turn = follow(alice, decide(alice, "approve", asked.call_id))

        assert turn.frames[1].data == {"kind": "step-start", "messageId": waiting["id"], "continues": True}
        _, answer = alice.messages(asked.thread_id)
        assert answer["content"] == waiting["content"] + turn.text == "May I?\n\nAll done."
        assert (answer.get("status"), answer["toolCalls"][0]["output"]) == (None, "Refunded.")
        for how in ("approve", "reject"):
            assert refusal(decide(alice, how, asked.call_id)) == DECIDED
        alice.send(thread=asked.thread_id, regenerate=True)
        assert shop.effects() == ["refund 7 by alice"]

    def test_a_rejection_tells_the_model_why(self, host, alice, asked):
        for reason in ("\0", "x" * 2001, 1):
            assert refusal(decide(alice, "reject", asked.call_id, reason=reason)) == (400, "invalid_request")
        turn = follow(alice, decide(alice, "reject", asked.call_id, reason="Wrong order"))
        assert turn.frames[2].data.items() >= {"kind": "tool-output-error", "rejected": True}.items()
        assert "Wrong order" in host.model.requests[-1].results[0]
        assert (states(alice, asked.thread_id), shop.effects()) == (["rejected"], [])

    def test_simultaneous_decisions_count_once(self, alice, asked):
        def approve(twin):
            with closing(connection):
                return decide(twin, "approve", asked.call_id).status_code

        with ThreadPoolExecutor(4) as pool:
            assert sorted(pool.map(approve, [alice.twin() for _ in range(4)])) == [200, 409, 409, 409]
        assert drain(timeout=30)
        assert shop.effects() == ["refund 7 by alice"]

    @pytest.mark.parametrize("fields", [{"message": "Never mind"}, {"regenerate": True}])
    def test_moving_on_rejects_what_waits(self, alice, asked, fields):
        alice.send(thread=asked.thread_id, **fields)
        assert refusal(decide(alice, "approve", asked.call_id)) == DECIDED
        assert (states(alice, asked.thread_id, 1), shop.effects()) == (["rejected"], [])
        assert calls(alice, asked.thread_id, 1)[0]["skipped"]
        assert alice.contents(asked.thread_id)[-1].endswith("All done.")

    def test_a_fork_cannot_run_what_waits_in_the_original(self, alice, asked):
        answer_id = alice.messages(asked.thread_id)[1]["id"]
        fork = alice.post(f"threads/{asked.thread_id}/fork-from/{answer_id}").json()["id"]
        assert refusal(decide(alice, "approve", calls(alice, fork)[0]["id"])) == DECIDED
        assert calls(alice, fork)[0]["skipped"]
        alice.send("Go on", thread=fork)
        follow(alice, decide(alice, "approve", asked.call_id))
        assert shop.effects() == ["refund 7 by alice"]

    def test_nothing_runs_until_every_call_is_decided(self, host, alice):
        host.script([REFUND, OTHER_REFUND, LOOK_UP], "Done.")
        thread_id = alice.send().thread_id
        first, second, _ = (call["id"] for call in calls(alice, thread_id))
        assert decide(alice, "approve", first).json() == {}
        assert shop.effects() == ["look_up 7"]
        assert states(alice, thread_id) == ["approved", "awaiting_approval", "done"]
        follow(alice, decide(alice, "reject", second))
        assert states(alice, thread_id) == ["done", "rejected", "done"]
        assert shop.effects() == ["look_up 7", "refund 7 by alice"]

    @pytest.fixture
    def queued_behind(self, host, alice):
        host.script(lambda request: shop.may_finish.wait(60) and REFUND, "Done.", "Next.")
        turn = alice.start()
        assert alice.try_send("After that", thread=turn.thread_id).status_code == 202
        shop.may_finish.set()
        turn.call_id = turn.until("approval-required").data["id"]
        return turn

    def test_the_queue_waits_too(self, alice, queued_behind):
        thread_id = queued_behind.thread_id
        assert "runId" not in alice.post(f"threads/{thread_id}/queue/resume").json()
        assert len(alice.thread(thread_id)["queue"]["items"]) == 1
        decide(alice, "approve", queued_behind.call_id)
        assert drain(timeout=30)
        assert alice.contents(thread_id) == ["Hello", "Done.", "After that", "Next."]

    def test_dropping_the_answer_leaves_the_queue_paused_and_in_view(self, alice, queued_behind):
        thread_id = queued_behind.thread_id
        alice.delete(f"threads/{thread_id}/from/{alice.messages(thread_id)[1]['id']}")
        assert alice.thread(thread_id)["queue"]["paused"]["reason"] == "cancelled"
        assert refusal(decide(alice, "approve", queued_behind.call_id)) == (404, "not_found")
        assert "runId" in alice.post(f"threads/{thread_id}/queue/resume").json()

    @pytest.mark.parametrize("body", [{}, {"toolCallId": 1}, {"toolCallId": "\0"}])
    def test_a_malformed_decision_is_refused(self, host, alice, body):
        assert refusal(alice.post("tool-call/approve", body))[0] in (400, 404)


class InsideATestTransaction(TestCase):
    def test_tools_see_the_tests_data(self):
        model, person = ScriptedModel(REFUND, "Done."), Person("alice")
        with override_settings(AGORA_AGENT={"MODEL": {"FACTORY": model}, "AGENT": shop.agent}):
            turn = person.send()
            assert decide(person, "approve", turn.frames[-2].data["id"]).status_code == 200
        assert shop.effects() == ["refund 7 by alice"]
        assert (ToolCall.objects.get().state, Message.objects.count()) == ("done", 2)
