"""What Regenerate and edits replace can be shown again."""

import io
import json
from zipfile import ZipFile

import pytest
from django.utils import timezone

from agora_agent.actors import export_actor, forget_actor
from agora_agent.attachments import sweep_attachments
from agora_agent.models import Message, Run, Thread
from agora_agent.runs import versions
from agora_agent.testing import ScriptedCall
from tests.chat import shop
from tests.support.client import refusal

LOOK_UP, EXPORT = ScriptedCall("look_up", {"order": "7"}), ScriptedCall("export")


def try_show(person, thread, place, index):
    body = {"messageId": person.messages(thread)[place]["id"], "index": index}
    return person.post(f"threads/{thread}/versions", body)


def show(person, thread, place, index):
    response = try_show(person, thread, place, index)
    assert response.status_code == 200, response.content
    return response.json()["messages"]


def edit(person, thread, place, text, *media_ids):
    return person.start(
        text, *media_ids, thread=thread, replaceFrom=person.messages(thread)[place]["id"]
    ).frames


def contents(messages):
    return [message["content"] for message in messages]


@pytest.fixture
def thread(gate, alice):
    thread = alice.send("one").thread_id
    alice.send("two", thread=thread)
    return thread


@pytest.mark.parametrize("ending", ["whole", "stopped", "broken"])
def test_a_regenerated_answer_comes_back_as_it_was(host, provider, alice, ending):
    host.agent(MODEL=provider.model())
    thread = alice.send().thread_id
    question, first = alice.messages(thread)
    provider.reply = "Well now"
    {"stopped": provider.hold, "broken": provider.cut}.get(ending, bool)()
    turn = alice.start(thread=thread, regenerate=True)
    if ending == "stopped":
        turn.until("text")
        alice.post(f"chat/{turn.run_id}/cancel")
    text, (_, second) = turn.text, alice.messages(thread)
    assert (second["content"], second["versions"], "versions" in first) == (
        text,
        {"index": 1, "count": 2},
        False,
    )
    assert show(alice, thread, 1, 0) == [question, first | {"versions": {"index": 0, "count": 2}}]
    assert show(alice, thread, 1, 1) == [question, second]
    assert len(provider.requests) == 2


def test_an_edit_against_a_failing_model_loses_no_later_turn(alice, thread):
    edit(alice, thread, 0, "fail")
    assert alice.contents(thread) == ["fail"]
    assert contents(show(alice, thread, 0, 0)) == ["one", "re one", "two", "re two"]


def test_each_version_keeps_what_followed_it_and_the_model_sees_only_that(host, alice, thread):
    edit(alice, thread, 2, "deux")
    edit(alice, thread, 0, "uno")
    alice.send("dos", thread=thread)
    assert show(alice, thread, 0, 0)[2]["versions"] == {"index": 1, "count": 2}
    show(alice, thread, 2, 0)
    alice.send("three", thread=thread)
    assert host.model.requests[-1].text.split("\n") == ["one", "re one", "two", "re two", "three"]
    assert contents(show(alice, thread, 0, 1)) == ["uno", "re uno", "dos", "re dos"]
    assert contents(show(alice, thread, 0, 0))[2:] == ["two", "re two", "three", "re three"]


def test_a_stock_clients_edit_from_a_stale_tab_loses_nothing(gate, alice):
    def post(message_id, text, **fields):
        message = {"id": message_id, "role": "user", "parts": [{"type": "text", "text": text}]}
        response = alice.post("vercel", {"id": "chat", "messages": [message], **fields})
        b"".join(response.streaming_content)
        return response["X-Agent-Thread-Id"]

    post("m1", "one")
    post("m2", "from another tab")
    thread = post("m1", "edited", messageId="m1")
    assert alice.contents(thread) == ["edited", "re edited"]
    assert contents(show(alice, thread, 0, 0))[2] == "from another tab"


def test_a_summary_of_hidden_messages_is_not_kept(host, alice, thread):
    edit(alice, thread, 0, "uno")
    Thread.objects.update(summary="About uno", summary_through=6)
    show(alice, thread, 0, 0)
    alice.send("three", thread=thread)
    assert "uno" not in host.model.requests[-1].text


def test_a_hidden_message_lets_go_of_its_files_and_says_which_were_swept(host, alice):
    swept, kept = alice.upload(b"roof,1000\n", "old.csv"), alice.upload(b"Keep me.", "note.txt")
    thread = alice.send("Look", swept, kept).thread_id
    edit(alice, thread, 0, "Look again", kept)
    assert sweep_attachments(older_than=timezone.now()).deleted == 1
    for _ in range(2):
        show(alice, thread, 0, 1)
        files = show(alice, thread, 0, 0)[0]["attachments"]
        assert [(file["name"], bool(file["url"])) for file in files] == [
            ("old.csv", False),
            ("note.txt", True),
        ]
    assert sweep_attachments(older_than=timezone.now()).deleted == 0
    assert [notice["name"] for notice in alice.send(thread=thread).notices] == ["old.csv"]
    assert "Keep me." in host.model.requests[-1].text


def test_showing_a_version_gives_back_no_file_that_the_actor_may_no_longer_use(host, alice, bob):
    media_id = bob.upload()
    host.attachments(CAN_ACCESS=lambda *args, **kwargs: True)
    thread = alice.send("Look", media_id).thread_id
    edit(alice, thread, 0, "Never mind")
    host.attachments(CAN_ACCESS=None)
    assert show(alice, thread, 0, 0)[0]["attachments"][0]["url"] == ""
    assert alice.get(f"attachments/{media_id}/content").status_code == 404


class TestTools:
    @pytest.fixture(autouse=True)
    def agent(self, host):
        host.agent(AGENT=shop.agent)

    def test_both_versions_have_the_calls_and_their_files(self, host, alice):
        host.script([LOOK_UP, EXPORT], "First.", "Second.")
        thread = alice.send().thread_id
        calls = alice.messages(thread)[1]["toolCalls"]
        alice.send(thread=thread, regenerate=True)
        for index in (0, 1):
            answer = show(alice, thread, 1, index)[1]
            assert (answer["toolCalls"], bool(answer["attachments"][0]["url"])) == (calls, True)
        assert shop.effects() == ["look_up 7"]

    def test_regenerating_an_older_version_repeats_no_effect_of_a_newer(self, host, alice):
        host.script("First.", LOOK_UP, "Second.", LOOK_UP, "Third.")
        thread = alice.send().thread_id
        alice.send(thread=thread, regenerate=True)
        show(alice, thread, 1, 0)
        assert (alice.send(thread=thread, regenerate=True).text, shop.effects()) == ("Third.", ["look_up 7"])

    @pytest.mark.parametrize("is_swept", [False, True])
    def test_regenerating_an_older_version_keeps_the_file_that_a_newer_made(self, host, alice, is_swept):
        host.script("First.", EXPORT, "Second.", "Third.")
        thread = alice.send().thread_id
        alice.send(thread=thread, regenerate=True)
        show(alice, thread, 1, 0)
        if is_swept:
            sweep_attachments(older_than=timezone.now())
        turn = alice.send(thread=thread, regenerate=True)
        sweep_attachments(older_than=timezone.now())
        (streamed,) = [frame.data for frame in turn.frames if frame.kind == "attachment"]
        (stored,) = alice.messages(thread)[1]["attachments"]
        assert [(file["name"], not file["url"]) for file in (streamed, stored)] == [
            ("orders.csv", is_swept)
        ] * 2

    def test_a_call_that_waited_in_a_hidden_version_cannot_be_approved(self, host, alice):
        host.script("First.", ScriptedCall("refund", {"order": "7"}))
        thread = alice.send().thread_id
        call_id = alice.send(thread=thread, regenerate=True).frames[-2].data["id"]
        for index in (0, 1):
            show(alice, thread, 1, index)
            assert refusal(alice.post("tool-call/approve", {"toolCallId": call_id})) == (
                409,
                "already_decided",
            )
        assert shop.effects() == []


def test_refusals(gate, alice, bob, thread):
    stale = alice.messages(thread)[0]["id"]
    edit(alice, thread, 0, "uno")
    route, body = f"threads/{thread}/versions", {"messageId": stale, "index": 1}
    assert refusal(alice.post(route, body)) == (409, "thread_changed")
    assert refusal(bob.post(route, body)) == (404, "not_found")
    assert [try_show(alice, thread, 0, index).status_code for index in (-1, 2, 1)] == [400, 404, 200]
    alice.start("wait", thread=thread)
    assert refusal(try_show(alice, thread, 0, 0)) == (409, "run_active")


def test_past_the_bound_the_shortest_branch_goes(alice, thread, monkeypatch):
    monkeypatch.setattr(versions, "MAX_VERSIONS", 3)
    for text in ("a", "b", "c", "d"):
        edit(alice, thread, 0, text)
    assert [show(alice, thread, 0, index)[0]["content"] for index in range(3)] == ["one", "c", "d"]
    assert Message.objects.count() == 8


def test_truncating_deletes_the_versions_too(alice, thread):
    alice.send(thread=thread, regenerate=True)
    edit(alice, thread, 2, "deux")
    alice.delete(f"threads/{thread}/from/{alice.messages(thread)[2]['id']}")
    assert sorted(Message.objects.values_list("content", flat=True)) == ["one", "re one"]
    assert Run.objects.count() == 1


def test_a_fork_and_a_search_see_only_what_is_shown(alice, thread):
    edit(alice, thread, 2, "deux")
    fork = alice.post(f"threads/{thread}/fork-from/{alice.messages(thread)[-1]['id']}").json()["id"]
    assert [message.get("versions") for message in alice.messages(fork)] == [None] * 4
    assert [len(alice.get(f"threads?q={word}").json()) for word in ("two", "deux")] == [0, 2]


def test_versions_are_exported_and_erased(alice, thread):
    edit(alice, thread, 2, "deux")
    export_actor(alice.actor, file := io.BytesIO())
    with ZipFile(file) as archive:
        messages = json.loads(archive.read(json.loads(archive.read("index.json"))["threads"][0]["path"]))
    assert contents(messages) == ["one", "re one", "deux", "re deux", "two", "re two"]
    assert [message.get("hiddenWith") for message in messages] == [None] * 4 + [messages[4]["id"]] * 2
    forget_actor(alice.actor)
    assert not Message.objects.exists()
