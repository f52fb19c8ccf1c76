"""Sends to a busy thread."""

import pytest

from agora_agent.chat import drain
from agora_agent.models import FrameBatch, Run
from agora_agent.testing import ScriptedModel
from tests.support.client import Turn, refusal


@pytest.fixture
def busy(gate, alice):
    turn = alice.start("wait")
    assert gate.reached.wait(30)
    return turn


def enqueue(person, turn, text, *media_ids, **fields):
    response = person.try_send(text, *media_ids, thread=turn.thread_id, **fields)
    assert response.status_code == 202, response.content
    return response.json()


def texts(queue):
    return [item["content"] for item in queue["items"]]


def settled(person, turn):
    assert drain(timeout=30)
    return person.thread(turn.thread_id)


def test_queued_messages_run_in_order_each_under_its_own_id(gate, alice, busy):
    first, second = enqueue(alice, busy, "a"), enqueue(alice, busy, "b", alice.upload(), mode="queue")
    assert list(first) == ["queued", "threadId", "messageId", "position", "queue"]
    assert (first["position"], second["position"], texts(second["queue"])) == (0, 1, ["a", "b"])
    assert alice.contents(busy.thread_id) == ["wait"]
    gate.open()
    handover = busy.frames[-2].data
    assert handover["started"] == {"messageId": first["messageId"], "runId": first["messageId"]}
    assert handover["queue"]["items"][0]["attachments"][0]["url"].startswith("http://testserver/")
    assert Turn(alice.get(f"chat/{first['messageId']}/stream")).text == "re a"
    thread = settled(alice, busy)
    assert alice.contents(busy.thread_id) == ["wait", "re wait", "a", "re a", "b", "re b"]
    assert thread["messages"][4]["id"] == second["messageId"]
    assert thread["queue"] == {"items": [], "paused": None}


def test_queue_mode_on_an_idle_thread_starts_at_once(gate, alice):
    response = alice.try_send("a", mode="queue")
    assert (response.status_code, response.json()["runId"]) == (202, response.json()["messageId"])
    assert Turn(alice.get(f"chat/{response.json()['runId']}/stream")).text == "re a"


def test_an_interrupt_goes_first_and_does_not_pause(alice, busy):
    enqueue(alice, busy, "later")
    urgent = enqueue(alice, busy, "now", mode="interrupt")
    assert (urgent["interrupting"], urgent["position"]) == (busy.run_id, 0)
    assert busy.kinds[-3:] == ["queue", "cancelled", "done"]
    assert settled(alice, busy)["queue"] == {"items": [], "paused": None}
    assert alice.contents(busy.thread_id) == ["wait", "now", "re now", "later", "re later"]


def test_an_interrupt_on_an_idle_thread_streams(gate, alice):
    assert alice.send("a", mode="interrupt").text == "re a"


def test_a_cancel_pauses_a_plain_send_still_runs_and_resume_goes_on(alice, busy):
    waiting = enqueue(alice, busy, "a")
    assert alice.post(f"chat/{busy.run_id}/cancel").json() == {"aborted": True}
    assert busy.kinds[-2:] == ["cancelled", "done"]
    alice.send("plain", thread=busy.thread_id)
    queue = settled(alice, busy)["queue"]
    assert (texts(queue), queue["paused"]["reason"]) == (["a"], "cancelled")
    resumed = alice.post(f"threads/{busy.thread_id}/queue/resume").json()
    assert resumed == {"items": [], "paused": None, "runId": waiting["messageId"]}
    settled(alice, busy)
    assert alice.contents(busy.thread_id) == ["wait", "plain", "re plain", "a", "re a"]


def test_a_failure_pauses_and_clearing_lifts_the_pause(gate, alice, busy):
    enqueue(alice, busy, "fail")
    enqueue(alice, busy, "b")
    gate.open()
    queue = settled(alice, busy)["queue"]
    assert (texts(queue), set(queue["paused"])) == (["b"], {"reason", "message", "at"})
    assert queue["paused"]["reason"] == "run_failed"
    assert alice.delete(f"threads/{busy.thread_id}/queue").json() == {"items": [], "paused": None}
    assert alice.post(f"threads/{busy.thread_id}/queue/resume").json() == {"items": [], "paused": None}
    assert gate.asked == ["wait", "fail"]


def test_editing_reordering_and_removing(gate, alice, busy):
    a, b, c = (enqueue(alice, busy, text)["messageId"] for text in "abc")
    media_id = alice.upload()
    edited = alice.patch(
        f"queue/{c}", {"message": "C", "attachments": [{"mediaId": media_id}], "position": 0}
    )
    assert texts(edited.json()) == ["C", "a", "b"]
    assert texts(alice.patch(f"queue/{a}", {"position": 10**30}).json()) == ["C", "b", "a"]
    assert texts(alice.delete(f"queue/{b}").json()) == ["C", "a"]
    gate.open()
    assert settled(alice, busy)["messages"][2]["attachments"][0]["mediaId"] == media_id
    assert gate.asked == ["wait", "C", "a"]
    assert refusal(alice.patch(f"queue/{a}", {"message": "late"})) == (410, "gone")
    assert refusal(alice.delete(f"queue/{a}")) == (410, "gone")
    assert refusal(alice.delete(f"queue/{b}")) == (404, "not_found")


def test_a_refused_edit_changes_nothing(alice, bob, busy):
    queued = enqueue(alice, busy, "", alice.upload())
    for body, status in (
        ({"attachments": []}, 400),
        ({"attachments": [{"mediaId": bob.upload()}]}, 403),
        ({"position": -1}, 400),
        ({"message": "a\0"}, 400),
    ):
        assert refusal(alice.patch(f"queue/{queued['messageId']}", body))[0] == status
    (item,) = alice.get(f"threads/{busy.thread_id}/queue").json()["items"]
    assert item["attachments"][0]["mediaId"] == queued["queue"]["items"][0]["attachments"][0]["mediaId"]


def test_a_message_is_checked_when_queued_and_a_queue_holds_fifty(alice, bob, busy):
    assert refusal(alice.try_send("a", bob.upload(), thread=busy.thread_id)) == (403, "attachment_forbidden")
    for number in range(50):
        enqueue(alice, busy, str(number))
    response = alice.try_send("more", thread=busy.thread_id)
    assert (refusal(response), response["Retry-After"]) == ((429, "rate_limited"), "5")
    alice.delete(f"threads/{busy.thread_id}/queue")


def test_a_fork_of_a_busy_thread_takes_neither_its_run_nor_its_queue(alice, busy):
    waiting = enqueue(alice, busy, "a")["messageId"]
    assert alice.post(f"threads/{busy.thread_id}/fork-from/{waiting}").status_code == 404
    fork = alice.post(f"threads/{busy.thread_id}/fork-from/{busy.run_id}").json()["id"]
    thread = alice.thread(fork)
    assert (thread["activeRunId"], thread["queue"]["items"], len(thread["messages"])) == (None, [], 1)


class TestEditingHoldsAMessage:
    @pytest.fixture
    def held(self, gate, alice, busy):
        """The head was being edited when the answer ended."""
        head = enqueue(alice, busy, "old")["messageId"]
        enqueue(alice, busy, "behind")
        assert alice.patch(f"queue/{head}", {"held": True}).json()["items"][0]["held"]
        gate.open()
        assert busy.until("queue").data["queue"]["paused"]["reason"] == "editing"
        assert texts(settled(alice, busy)["queue"]) == ["old", "behind"]
        return head

    def test_it_runs_once_saved_on_the_model_now_picked(self, host, gate, alice, busy, held):
        other = ScriptedModel("From the other.")
        host.agent(MODELS={"other": {"FACTORY": other}})
        assert refusal(alice.patch(f"queue/{held}", {"model": "x", "held": False})) == (
            400,
            "model_not_allowed",
        )
        saved = alice.patch(f"queue/{held}", {"message": "new", "model": "other", "held": False})
        assert saved.json()["runId"] == held
        settled(alice, busy)
        assert alice.contents(busy.thread_id)[2:] == ["new", "From the other.", "behind", "re behind"]

    def test_saving_without_letting_go_keeps_it_waiting(self, alice, busy, held):
        queue = alice.patch(f"queue/{held}", {"message": "new"}).json()
        assert (texts(queue), queue["paused"]["reason"]) == (["new", "behind"], "editing")

    def test_removing_it_starts_the_next(self, gate, alice, busy, held):
        assert "runId" in alice.delete(f"queue/{held}").json()
        settled(alice, busy)
        assert gate.asked == ["wait", "behind"]

    def test_another_tab_can_resume(self, gate, alice, busy, held):
        assert alice.post(f"threads/{busy.thread_id}/queue/resume").json()["runId"] == held
        settled(alice, busy)
        assert gate.asked == ["wait", "old", "behind"]


def test_a_queues_text_is_limited_and_is_never_copied_into_its_runs(host, gate, alice, busy):
    host.agent(MAX_MESSAGE_CHARS=1000)
    short = enqueue(alice, busy, "a" * 500)["messageId"]
    for size in (1000, 1000, 1000, 1000, 500):
        enqueue(alice, busy, "QUEUED".ljust(size - 2, ".") + "\nb")
    assert refusal(alice.try_send("c", thread=busy.thread_id)) == (429, "rate_limited")
    assert refusal(alice.patch(f"queue/{short}", {"message": "a" * 501})) == (429, "rate_limited")
    gate.open()
    assert len(settled(alice, busy)["messages"]) == 14
    assert "QUEUED" not in str([*Run.objects.values(), *FrameBatch.objects.values()])
    assert [len(text) for text in texts(busy.until("queue").data["queue"])] == [1000, 1000, 1000, 1000, 500]
