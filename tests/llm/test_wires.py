"""Each provider's real SDK, talking to the loopback provider."""

import gc
import json
import math

import pytest
from anthropic import AsyncAnthropicVertex
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from agora_agent.conf import model_settings
from agora_agent.llm.providers.chat_model import chat_model
from agora_agent.llm.providers.wire_formats import wire_format
from agora_agent.models import CapabilityFact
from tests.support import drawn
from tests.support.processes import wait_until


def test_native_parts_names_and_replay(use, wire, provider, host, alice):
    use(wire)
    host.agent(SYSTEM_PROMPT="Be brief.")
    picture, report = drawn.png(), drawn.pdf(["Revenue rose."])
    ids = alice.upload(picture, "报告 (1).png"), alice.upload(report, "John's résumé.pdf")

    first = alice.send("What are these?", *ids)
    alice.send("And this?", alice.upload(drawn.jpeg(), "later.jpg"), thread=first.thread_id)

    opening, replay = provider.requests
    assert first.text == "This is the answer."
    assert first.frames[-2].data["usage"] == {"inputTokens": opening.input_tokens, "outputTokens": 4}
    assert opening.system == replay.system
    assert opening.system.startswith("Be brief.\n\nWhen you state something from a file")
    assert [(part.media_type, part.data) for part in opening.images] == [("image/png", picture)]
    assert "[image: 报告 (1).png]" in opening.text
    assert "John's résumé.pdf" in opening.text
    if wire == "ollama":
        assert "Revenue rose." in opening.text
    else:
        assert [(part.media_type, part.data) for part in opening.files] == [("application/pdf", report)]
        assert first.notices == []
    assert [message.role for message in replay.messages] == ["user", "assistant", "user"]
    assert replay.messages[0] == opening.messages[0]
    assert replay.messages[1].text == first.text
    assert [part.data for part in replay.last_user.images] == [drawn.jpeg()]


def test_history_is_the_same_bytes_on_every_turn(use, wire, provider, alice):
    use(wire, MAX_CONTEXT_TOKENS=8000, LIMITS={"MAX_PDF_PAGES": 1})
    ids = [
        alice.upload(drawn.jpeg(orientation=6), "turned.jpg"),
        alice.upload(drawn.gif(), "still.gif"),
        alice.upload(drawn.pdf(["One."]), "native.pdf"),
        alice.upload(drawn.pdf(["One.", "Two."]), "text.pdf"),
        alice.upload(drawn.scanned_pdf(2), "scan.pdf"),
        alice.upload(b"a,b\n" + b"1,2\n" * 50_000, "long.csv"),
    ]
    thread = alice.send("", *ids).thread_id
    alice.send("Second", alice.upload(), thread=thread)
    alice.send("Third", thread=thread)

    key = next(key for key in ("messages", "input", "contents") if key in provider.last.body)
    first, second, third = (request.body[key] for request in provider.requests)
    if wire == "bedrock":
        # The mark of what to cache moves to the newest message.
        for messages in (first, second, third):
            assert "cachePoint" in messages[-1]["content"].pop()
    assert json.dumps(first) == json.dumps(second[:-2])
    assert json.dumps(second) == json.dumps(third[:-2])


def test_reasoning_streams_apart_and_is_not_kept(use, wire, provider, alice):
    use(wire)
    provider.thought = "Let me think."
    turn = alice.send()
    assert [frame.data["text"] for frame in turn.frames if frame.kind == "reasoning"] == ["Let me think."]
    assert alice.contents(turn.thread_id) == ["Hello", "This is the answer."]


def test_a_file_that_trips_a_content_filter_is_left_out(use, wire, provider, alice):
    use(wire)
    provider.filtered = drawn.jpeg()
    thread = alice.send("Fine", alice.upload()).thread_id
    turn = alice.send("Filtered", alice.upload(drawn.jpeg(), "bad.jpg"), thread=thread)
    assert [(notice["name"], notice["code"]) for notice in turn.notices] == [("bad.jpg", "refused")]
    assert [part.data for part in provider.last.images] == [drawn.png()]


@pytest.mark.parametrize("status", [401, 429, 500])
def test_a_failure_that_is_no_files_fault_degrades_nothing(use, wire, status, provider, alice, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    use(wire)
    provider.fail(status, times=math.inf)
    failed = alice.start("Look", alice.upload())
    assert (failed.frames[-1].data["code"], failed.notices) == ("run_failed", [])
    assert all(request.images for request in provider.requests)
    assert not CapabilityFact.objects.exists()

    provider.reset()
    assert alice.send("Again", thread=failed.thread_id).notices == []
    assert [part.data for part in provider.last.images] == [drawn.png()]


@pytest.mark.parametrize("wire", ["openai-chat", "bedrock"])
@pytest.mark.parametrize("after", [0, 2])
def test_a_silent_provider_times_out(use, wire, after, provider, alice, caplog, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    use(wire, TIMEOUT=1)
    provider.go_silent(after)
    assert alice.start().frames[-1].data["code"] == "run_failed"
    assert 'sent nothing for 1 s. Its "TIMEOUT"' in caplog.text


def test_bedrock_streams_do_not_wait_for_each_others_threads(use, provider, alice):
    use("bedrock")
    provider.hold()
    turns = []
    for _ in range(42):
        turns.append(alice.start())
        turns[-1].until("text")
    provider.release()
    assert {turn.text for turn in turns} == {"This is the answer."}


def test_claude_on_bedrock_is_asked_to_look_at_a_pdfs_pictures(use, provider, alice):
    use("bedrock")
    alice.send("", alice.upload(drawn.pdf(["One."]), "a.pdf"))
    (document,) = (
        block["document"] for block in provider.last.body["messages"][0]["content"] if "document" in block
    )
    assert document["citations"] == {"enabled": True}


def test_model_settings_reach_the_provider(use, provider, alice):
    use("anthropic", SETTINGS={"max_tokens": 77}, API_KEY="my-key")
    alice.send()
    assert provider.last.body["max_tokens"] == 77
    assert any(value.endswith("my-key") for value in provider.last.headers.values())


def test_new_settings_close_the_old_client_but_not_under_a_turn(use, provider, alice):
    use()
    client = chat_model(model_settings(alice.actor)).model.client
    provider.hold()
    turn = alice.start()
    turn.until("text")
    use("anthropic")
    gc.collect()
    provider.release()
    assert turn.text == "This is the answer."
    wait_until(lambda: gc.collect() >= 0 and client.is_closed(), what="the client to close")


def test_claude_on_another_cloud_is_told_by_its_clients_class():
    client = AsyncAnthropicVertex(region="us-east5", project_id="shop", access_token="token")
    model = AnthropicModel("claude-sonnet-4-6", provider=AnthropicProvider(anthropic_client=client))
    assert wire_format(model) == "anthropic-cloud"
