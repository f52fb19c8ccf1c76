import base64
import io
import json
import logging
import stat
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone
from pydantic_ai import Agent

from agora_agent.actors import forget_actor
from agora_agent.chat import drain
from agora_agent.models import Trace
from agora_agent.testing import ScriptedCall
from agora_agent.tracing import JsonLinesSink
from tests.support import drawn

DATABASE_SINK = "agora_agent.tracing.database_sink"
PICTURE = drawn.jpeg()
ENCODED = base64.b64encode(PICTURE).decode()


@pytest.fixture
def trace(host):
    """Turns tracing on with one more sink, and gives that sink's events."""

    def turn_on(*sinks, **keys):
        events = []
        host.agent(TRACING={"SINKS": [*sinks, events.append], **keys})
        return events

    return turn_on


def test_tracing_is_off_until_it_is_set(host, alice):
    alice.send()
    assert not Trace.objects.exists()
    host.agent(TRACING={})
    turn = alice.send()
    stored = Trace.objects.get()
    assert (str(stored.thread_id), stored.purpose, stored.outcome) == (turn.thread_id, "answer", "completed")


def test_without_log_data_an_event_is_metadata_alone(trace, alice):
    events = trace()
    media_id = alice.upload(PICTURE, "secret-name.jpg")
    turn = alice.send("Secret words", media_id)
    (event,) = events
    assert 0 <= event.pop("firstTokenMs") <= event.pop("durationMs")
    assert event.pop("startedAt").startswith("20")
    assert event.pop("messageId") == alice.messages(turn.thread_id)[1]["id"]
    assert event == {
        "model": "scripted",
        "actorId": alice.actor.id,
        "threadId": turn.thread_id,
        "runId": turn.run_id,
        "purpose": "answer",
        "outcome": "completed",
        "usage": turn.frames[-2].data["usage"],
        "files": [{"mediaId": media_id, "contentType": "image/jpeg", "delivery": "inline"}],
    }


def test_a_custom_sink_gets_the_image_as_it_was_sent_and_the_database_a_reference(host, trace, alice):
    host.agent(SYSTEM_PROMPT="Be brief.")
    events = trace(DATABASE_SINK, LOG_DATA=True)
    media_id = alice.upload(PICTURE, "photo.jpg")
    alice.send("what is this?", media_id)

    def sections(url):
        image = {"type": "image_url", "name": "photo.jpg", "image_url": {"url": url}}
        return [
            {"kind": "message", "role": "system", "content": "Be brief."},
            {
                "kind": "message",
                "role": "user",
                "content": "what is this?\n[image: photo.jpg]",
                "parts": [{"type": "text", "text": "what is this?"}, image],
            },
        ]

    assert events[0]["sections"] == sections(f"data:image/jpeg;base64,{ENCODED}")
    assert events[0]["output"] == "This is the answer."
    assert Trace.objects.get().event["sections"] == sections(f"session-file://{media_id}")


def test_without_payloads_no_bytes_or_signature_are_kept_anywhere(
    host, s3_options, provider, trace, alice, tmp_path, caplog
):
    caplog.set_level(logging.INFO)
    caplog.set_level(logging.DEBUG, "agora_agent")
    host.bucket(s3_options)
    host.agent(MODEL=provider.model("openai", DELIVERY="url", TOOLS=True))
    path = tmp_path / "traces.jsonl"
    events = trace(DATABASE_SINK, JsonLinesSink(path), LOG_DATA=True, PAYLOADS=False)
    files = {"photo.jpg": PICTURE, "a.pdf": drawn.pdf(["One."]), "a.txt": b"Private words"}
    ids = [alice.upload(data, name) for name, data in files.items()]
    # The first refusal repeats the signed URL, and the second the inlined bytes.
    provider.refuse_urls = True
    provider.refuse(drawn.pdf(["One."]), f"Bad file data:image/jpeg;base64,{ENCODED}")
    alice.send("", *ids)

    assert "Signature=" in provider.requests[0].error
    assert [event["outcome"] for event in events] == ["failed", "failed", "completed"]
    assert [[file["delivery"] for file in event["files"]] for event in events] == [
        ["url", "url", "url"],
        ["inline", "inline", "text"],
        ["inline", "text", "text"],
    ]
    assert [json.loads(line) for line in path.read_text().splitlines()] == events
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    database = io.StringIO()
    call_command("dumpdata", "agora_agent", stdout=database)
    for kept in (database.getvalue(), path.read_text()):
        assert "[image: photo.jpg]" in kept
        assert all(f"session-file://{media_id}" in kept for media_id in ids)
    for kept in (database.getvalue(), path.read_text(), caplog.text):
        for secret in (ENCODED[:24], ENCODED[-28:-4], "JVBERi", "Signature", "X-Amz", "Private words"):
            assert secret not in kept


def test_a_trace_shows_tool_calls_and_their_input_only_with_log_data(host, trace, alice):
    host.agent(AGENT=(agent := Agent()))
    agent.tool_plain(name="double")(lambda text: text * 2)
    for log_data, shown in [(False, {}), (True, {"input": {"text": "ab"}})]:
        host.script(ScriptedCall("double", {"text": "ab"}), "Done.")
        events = trace(LOG_DATA=log_data)
        alice.send("Go")
        assert [event.get("toolCalls") for event in events] == [[{"name": "double", **shown}], None]
    assert [(section["role"], section["content"]) for section in events[1]["sections"]] == [
        ("user", "Go"),
        ("assistant", 'double({"text": "ab"})'),
        ("tool", "abab"),
    ]


def test_a_degraded_file_is_traced_with_its_reason(host, trace, alice):
    host.script("Fine.", ACCEPTS=[])
    events = trace(LOG_DATA=True, PAYLOADS=False)
    (notice,) = alice.send("Look", alice.upload()).notices
    (file,) = events[0]["files"]
    assert (file["delivery"], file["reason"]) == ("placeholder", notice["reason"])
    assert events[0]["sections"] == [
        {
            "kind": "message",
            "role": "user",
            "content": "Look\n[image: photo.png] Not shown. You cannot take this kind of file.",
        }
    ]


def test_summaries_and_cancelled_calls_make_events(host, provider, trace, alice):
    host.agent(MODEL=provider.model(MAX_CONTEXT_TOKENS=1000))
    events = trace()
    thread = alice.send("abc " * 600).thread_id
    alice.send("abc " * 600, thread=thread)
    turn = alice.start("[[hold=1]]", thread=thread)
    turn.until("text")
    alice.post(f"chat/{turn.run_id}/cancel")
    assert "cancelled" in turn.kinds
    assert [(event["purpose"], event["outcome"]) for event in events] == [
        ("answer", "completed"),
        ("summary", "completed"),
        ("answer", "completed"),
        ("answer", "cancelled"),
    ]


def test_a_sink_that_fails_or_changes_its_event_harms_neither_the_turn_nor_other_sinks(
    trace, alice, tmp_path, caplog
):
    events = trace(
        lambda event: event["files"].clear() or 1 / 0, JsonLinesSink(tmp_path / "none" / "t.jsonl")
    )
    assert alice.send("Look", alice.upload()).text == "This is the answer."
    assert len(events[0]["files"]) == 1
    assert caplog.text.count("The trace sink") == 2


def test_traces_go_with_their_thread_and_their_actor(host, alice, bob):
    host.agent(TRACING={})
    threads = [person.send().thread_id for person in (alice, alice, bob)]
    alice.delete(f"threads/{threads[0]}")
    forget_actor(bob.actor)
    assert [str(stored.thread_id) for stored in Trace.objects.all()] == [threads[1]]


def test_a_thread_deleted_during_its_call_leaves_no_trace(host, provider, alice, caplog):
    host.agent(MODEL=provider.model(), TRACING={})
    turn = alice.start("[[hold=1]]")
    turn.until("text")
    alice.delete(f"threads/{turn.thread_id}")
    assert drain(timeout=30)
    assert (Trace.objects.count(), "The trace sink" in caplog.text) == (0, False)


def test_prune_traces(host, alice):
    host.agent(TRACING={})
    alice.send()
    recent = Trace.objects.get()
    old = {
        "thread": recent.thread,
        "created_at": timezone.now() - timedelta(days=8),
        "duration_ms": 1,
        "event": {},
    }
    Trace.objects.bulk_create(Trace(**old) for _ in range(1001))

    output = io.StringIO()
    call_command("prune_traces", "--older-than", "7d", stdout=output)
    assert (output.getvalue(), list(Trace.objects.all())) == ("Deleted 1,001 traces.\n", [recent])
    with pytest.raises(CommandError, match="soon"):
        call_command("prune_traces", "--older-than", "soon")
