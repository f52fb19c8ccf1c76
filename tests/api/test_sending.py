"""POST chat: what it takes, what it refuses and how it answers."""

import uuid

import pytest
from django.db import OperationalError, connection, transaction

from agora_agent.api.protocols import streaming
from agora_agent.models import Media, Message, Run, Thread
from tests.support import drawn, sse
from tests.support.client import Turn, refusal

JSON_ONLY = {"Accept": "application/json"}
INVALID = (400, "invalid_request")
NOT_AN_ID = (400, "invalid_attachment")
REFUSED = {
    "not JSON": (b"{'message'", INVALID),
    "not UTF-8": (b'{"message": "\xff"}', INVALID),
    "deeply nested": (b"[" * 100_000, INVALID),
    "deeply nested field": (b'{"message": ' + b"[" * 900 + b"]" * 900 + b"}", INVALID),
    "huge number": (b'{"message": ' + b"9" * 5000 + b"}", INVALID),
    "huge body": (b" " * 3_000_000, (413, "too_large")),
    "no body": (None, INVALID),
    "a list": ([], INVALID),
    "null": (b"null", INVALID),
    "nothing to say": ({"message": " \n", "attachments": []}, INVALID),
    "number as message": ({"message": 1}, INVALID),
    "NUL": ({"message": "a\0b"}, INVALID),
    "half a pair": ({"message": "\ud800"}, INVALID),
    "too long": ({"message": "a" * 200_001}, (413, "too_large")),
    "attachments as object": ({"message": "Hi", "attachments": {}}, INVALID),
    "bare id": ({"message": "Hi", "attachments": ["id"]}, NOT_AN_ID),
    "number as id": ({"message": "Hi", "attachments": [{"mediaId": 1}]}, NOT_AN_ID),
    "id and url": ({"message": "Hi", "attachments": [{"mediaId": "a", "url": "http://x"}]}, NOT_AN_ID),
    "eleven files": ({"attachments": [{"mediaId": "a"}] * 11}, (400, "too_many_attachments")),
    "unknown mode": ({"message": "Hi", "mode": "now"}, INVALID),
    "unknown model": ({"message": "Hi", "model": "openai:gpt-5"}, (400, "model_not_allowed")),
    "NUL in model": ({"message": "Hi", "model": "\0"}, (400, "model_not_allowed")),
    "number as thread": ({"message": "Hi", "threadId": 1}, INVALID),
    "NUL in thread": ({"message": "Hi", "threadId": "\0"}, (404, "not_found")),
    "string as flag": ({"regenerate": "yes"}, INVALID),
    "empty client id": ({"message": "Hi", "clientMessageId": ""}, INVALID),
    "long client id": ({"message": "Hi", "clientMessageId": "a" * 101}, INVALID),
    "NUL in client id": ({"message": "Hi", "clientMessageId": "\0"}, INVALID),
    "page as a list": ({"message": "Hi", "pageContext": [1]}, INVALID),
    "NUL in page": ({"message": "Hi", "pageContext": {"a": [{"\0": 1}]}}, INVALID),
    "NaN in page": (b'{"message": "Hi", "pageContext": {"a": NaN}}', INVALID),
    "deep page": (b'{"message": "Hi", "pageContext": {"a": ' + b"[" * 500 + b"]" * 500 + b"}}", INVALID),
    "large page": ({"message": "Hi", "pageContext": {"a": "é" * 8200}}, (413, "too_large")),
    "continue alone": ({"continue": True}, (400, "thread_required")),
    "regenerate alone": ({"regenerate": True}, (400, "thread_required")),
    "replace alone": ({"message": "Hi", "replaceFrom": "a"}, (400, "thread_required")),
}


def assert_nothing_happened(host):
    assert not any(model.objects.exists() for model in (Thread, Message, Run))
    assert host.model.requests == []


@pytest.mark.parametrize(("body", "expected"), REFUSED.values(), ids=REFUSED)
def test_a_refused_send_stores_nothing_and_calls_no_model(host, alice, body, expected):
    assert refusal(alice.post("chat", body, headers={"Accept": "text/event-stream"})) == expected
    assert_nothing_happened(host)


def test_a_form_is_refused(alice):
    assert refusal(alice.client.post("/agent/chat", {"message": "Hi"})) == INVALID


def test_every_unusable_id_looks_alike(host, alice, bob):
    unfinished = alice.upload()
    Media.objects.filter(pk=unfinished).update(state="uploading")
    own = alice.upload()
    unusable = [str(uuid.uuid4()), "", "\0", "\ud800", "x" * 999, unfinished, bob.upload()]
    responses = [alice.try_send("Hi", own, media_id) for media_id in unusable]
    assert refusal(responses[0]) == (403, "attachment_forbidden")
    assert len({(*refusal(response), response.json()["message"]) for response in responses}) == 1
    for media_id in (unusable[0], *unusable[-2:]):
        assert responses[unusable.index(media_id)].json()["mediaIds"] == [media_id]
    assert_nothing_happened(host)


def test_without_a_model_only_attachments_work(host, alice):
    host.settings.AGORA_AGENT = {"ATTACHMENTS": {}}
    assert refusal(alice.try_send("Hi", alice.upload())) == (501, "model_not_configured")


def test_order_is_kept_a_repeat_counts_once_and_other_keys_are_ignored(host, alice):
    red, blue = (alice.upload(drawn.png(colour=colour), f"{colour}.png") for colour in ("red", "blue"))
    turn = alice.send("", blue, red, blue, actor="root", context={"role": "admin"})
    thread = alice.thread(turn.thread_id)
    assert thread["title"] == "blue.png"
    assert [entry["mediaId"] for entry in thread["messages"][0]["attachments"]] == [blue, red]
    assert host.model.requests[0].text == "[image: blue.png]\n[image: red.png]"


def test_the_longest_message_is_taken_in_any_script(host, alice):
    host.agent(MAX_MESSAGE_CHARS=20_000)
    thread = alice.thread(alice.send("😀" * 20_000).thread_id)
    assert thread["messages"][0]["content"] == "😀" * 20_000
    assert thread["title"] == "😀" * 59 + "…"


def test_the_streams_headers_and_framing(host, alice):
    host.script("one\n\ndata: two\u2028three")
    response = alice.try_send(headers={"Accept": "text/event-stream", "Accept-Encoding": "gzip"})
    assert response["Content-Type"] == "text/event-stream"
    assert (response["Cache-Control"], response["X-Accel-Buffering"]) == ("no-cache, no-transform", "no")
    body = b"".join(response.streaming_content)
    assert body.startswith(b"event: meta\ndata: {")
    assert body.endswith(b"\n\nevent: done\ndata: {}\n\n")
    assert sse.answer_text(sse.parse([body])) == "one\n\ndata: two\u2028three"


def test_an_idle_stream_sends_comments(host, alice, provider, monkeypatch):
    monkeypatch.setattr(streaming, "KEEP_ALIVE_SECONDS", 0.05)
    host.agent(MODEL=provider.model())
    provider.hold()
    frames = sse.parse(alice.try_send().streaming_content, comments=True)
    assert next(frame for frame in frames if frame.event == "comment").id is None
    provider.release()
    assert list(frames)[-1].kind == "done"


def test_the_json_form_is_the_stored_answer(alice):
    body = alice.try_send("Hi", headers=JSON_ONLY).json()
    assert list(body) == ["threadId", "runId", "message"]
    assert body["message"] == alice.messages(body["threadId"])[1]
    assert body["message"]["content"] == "This is the answer."


@pytest.mark.parametrize("debug", [False, True])
def test_a_failure_is_explained_only_under_debug_and_the_thread_goes_on(host, alice, caplog, debug):
    host.settings.DEBUG = debug
    host.script(RuntimeError("The secret cause"), "Better.")
    turn = alice.start()
    error = turn.frames[-1]
    assert (error.event, error.data["code"]) == ("error", "run_failed")
    assert ("The secret cause" in error.data["message"]) == debug
    assert "The secret cause" in caplog.text
    assert alice.send("Again", thread=turn.thread_id).text == "Better."
    assert alice.contents(turn.thread_id) == ["Hello", "Again", "Better."]


def test_the_json_form_of_an_empty_answer_is_a_502(host, alice):
    host.script("")
    response = alice.try_send(headers=JSON_ONLY)
    assert refusal(response) == (502, "model_no_output")
    assert set(response.json()) == {"code", "message", "threadId", "runId"}


def test_a_nul_from_the_model_does_not_lose_its_answer(host, alice):
    host.script("a\0b")
    assert alice.contents(alice.send().thread_id)[1] == "ab"


def test_a_database_that_fails_midway_leaves_nothing(host, alice, monkeypatch):
    def fail(*args, **kwargs):
        raise OperationalError("The server closed the connection.")

    monkeypatch.setattr(Run, "save", fail)
    assert refusal(alice.try_send("Hi", alice.upload())) == (503, "storage_unavailable")
    assert_nothing_happened(host)


def test_missing_tables_are_explained(alice):
    with connection.schema_editor() as editor:
        editor.alter_db_table(Thread, "agora_agent_thread", "elsewhere")
    try:
        assert "manage.py migrate" in alice.get("threads").json()["message"]
    finally:
        with connection.schema_editor() as editor:
            editor.alter_db_table(Thread, "elsewhere", "agora_agent_thread")


def test_a_transaction_around_the_request_still_gets_its_answer(alice, caplog):
    with transaction.atomic():
        turn = alice.send()
    assert alice.contents(turn.thread_id) == ["Hello", "This is the answer."]
    assert "cannot stream" in caplog.text


def test_html_catches_up_while_the_model_pauses(host, alice, provider):
    host.agent(MODEL=provider.model())
    provider.reply, provider.delay = ["**a** ", "<b>", "!"], 0.02
    provider.hold(after=2)
    turn = Turn(alice.post("chat?html=1", {"message": "Hi"}))
    while turn.until("html").data["html"] != "<p><strong>a</strong> &lt;b&gt;</p>\n":
        pass
    provider.release()
    assert (
        turn.frames[-2].data["html"]
        == alice.get(f"threads/{turn.thread_id}?html=1").json()["messages"][1]["html"]
    )
