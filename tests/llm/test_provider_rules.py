"""Rules of single providers, each of which could fail a thread for good."""

import math

import pytest

from agora_agent.models import Usage
from tests.support.provider import Call


@pytest.mark.parametrize("wire", ["bedrock", "openrouter"])
class TestSignedThinking:
    @pytest.fixture
    def thread(self, use, wire, provider, alice):
        use(wire)
        provider.thought = "Let me see."
        return alice.send("First").thread_id

    def test_it_is_sent_back_while_it_is_valid(self, provider, alice, thread):
        alice.send("Second", thread=thread)
        assert [(each.status, len(each.signatures)) for each in provider.requests] == [(200, 0), (200, 1)]

    @pytest.mark.parametrize("thought", ["Let me see.", ""])
    def test_a_new_system_prompt_costs_one_refusal_in_all(self, host, provider, alice, thread, thought):
        host.agent(SYSTEM_PROMPT="Be brief.")
        provider.thought = thought
        for question in ("Second", "Third", "Fourth"):
            alice.send(question, thread=thread)
        assert [request.status for request in provider.requests] == [200, 400, 200, 200, 200]
        assert len(provider.last.signatures) == (2 if thought else 0)

    def test_a_first_table_brings_tools_and_degrades_no_file(self, provider, alice, thread):
        turn = alice.send("And this?", alice.upload(b"a,b\n1,2\n", "t.csv"), alice.upload(), thread=thread)
        assert (turn.notices, len(provider.last.images)) == ([], 1)
        assert "query_table" in provider.last.tools

    def test_instructions_that_change_between_steps_run_no_tool_twice(self, shop, provider, alice, thread):
        shop.instructions(lambda: f"{len(shop.effects)} orders were looked at.")
        provider.reply = lambda request: "Found." if request.results else [Call("find_order", {"number": 7})]
        assert (alice.send("Order 7?", thread=thread).text, shop.effects) == ("Found.", [("find", 7)])


@pytest.mark.parametrize("wire", ["google", "vertex"])
def test_gemini_is_asked_again_after_a_passing_fault(use, wire, provider, alice):
    use(wire)
    provider.fail(429, 503)
    assert alice.send().text == "This is the answer."
    assert ([each.status for each in provider.requests], Usage.objects.count()) == ([429, 503, 200], 1)


@pytest.mark.parametrize(("status", "tries"), [(503, 3), (401, 1)])
def test_gemini_is_not_asked_for_ever(use, provider, alice, status, tries):
    use("google")
    provider.fail(status, times=math.inf)
    assert (alice.start().kinds[-1], len(provider.requests)) == ("error", tries)


@pytest.mark.parametrize("wire", ["anthropic", "openrouter"])
def test_pings_are_not_silence(use, wire, provider, alice):
    use(wire, TIMEOUT=2)
    provider.hidden_thinking = 2.3
    assert alice.send().text == "This is the answer."


@pytest.mark.parametrize("wire", ["anthropic", "openrouter"])
def test_silence_after_pings_still_times_out(use, wire, provider, alice, caplog):
    use(wire, TIMEOUT=1)
    provider.hidden_thinking = 0.2
    provider.go_silent(after=1)
    assert alice.start().frames[-1].data["code"] == "run_failed"
    assert 'sent nothing for 1 s. Its "TIMEOUT"' in caplog.text


@pytest.mark.parametrize(
    ("model", "own", "display"),
    [
        ("opus-5", {}, "summarized"),
        ("opus-5", {"thinking_summary": False}, "omitted"),
        ("sonnet-4-6", {}, None),
    ],
)
def test_bedrock_is_asked_to_speak_while_its_model_thinks(use, provider, alice, model, own, display):
    use("bedrock", NAME=f"bedrock:us.anthropic.claude-{model}", SETTINGS=own)
    alice.send()
    thinking = provider.last.body.get("additionalModelRequestFields", {}).get("thinking", {})
    assert thinking.get("display") == display
