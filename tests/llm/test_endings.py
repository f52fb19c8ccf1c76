"""An answer that was cut short never passes for a whole one."""

import pytest

from agora_agent.models import Thread
from tests.llm.helpers import answer_in, frames_of, words
from tests.support.provider import Call

CUTS = [
    ("openai-chat", "length", "length"),
    ("openai-chat", "content_filter", "content_filter"),
    ("openai-chat", "", "error"),
    ("openai", "max_output_tokens", "length"),
    ("openai", "content_filter", "content_filter"),
    ("openai", "", "error"),
    ("anthropic", "max_tokens", "length"),
    ("anthropic", "refusal", "content_filter"),
    ("anthropic", "model_context_window_exceeded", "length"),
    ("anthropic", "", "error"),
    ("google", "MAX_TOKENS", "length"),
    ("google", "RECITATION", "content_filter"),
    ("google", "SAFETY", "content_filter"),
    ("google", "OTHER", "error"),
    ("google", "", "error"),
    ("bedrock", "max_tokens", "length"),
    ("bedrock", "guardrail_intervened", "content_filter"),
    ("bedrock", "", "error"),
]


@pytest.mark.parametrize(("wire", "ending", "reason"), CUTS)
def test_a_cut_answer_is_truncated_live_and_stored(use, provider, alice, wire, ending, reason):
    use(wire)
    provider.reply, provider.ending = "The dose is 1", ending
    turn = alice.send()
    answer = answer_in(alice, turn)
    assert (answer["content"], answer["status"], answer["finishReason"]) == (
        "The dose is 1",
        "truncated",
        reason,
    )
    assert frames_of(turn, "step-finish")[-1]["finishReason"] == reason


def test_a_cut_answer_goes_on_in_mid_word(use, provider, alice):
    use("anthropic")
    provider.reply, provider.ending = "The dose is 1", "max_tokens"
    thread = alice.send().thread_id
    provider.reply, provider.ending, provider.thought = "0 mg.", None, "Go on."
    turn = alice.send("", thread=thread, **{"continue": True})
    answer = answer_in(alice, turn)
    assert (answer["content"], "status" in answer) == ("The dose is 10 mg.", False)
    alice.send("Thanks", thread=thread)
    assert ("The dose is 10 mg." in provider.last.text, "cut off" in provider.last.text) == (True, False)


def test_the_calls_of_a_cut_response_do_not_run(use, shop, provider, alice):
    use()
    provider.reply, provider.ending = ["Exporting.", Call("export")], "length"
    turn = alice.send()
    assert (answer_in(alice, turn)["status"], shop.effects) == ("truncated", [])
    assert [frame["id"] for frame in frames_of(turn, "tool-output-error")] == [
        frame["id"] for frame in frames_of(turn, "tool-input-start")
    ]


def test_a_limit_reached_while_thinking_is_named(use, provider, alice):
    use("anthropic")
    provider.reply, provider.ending, provider.thought = "", "max_tokens", "Hmm."
    error = alice.start().frames[-1].data
    assert (error["code"], "token limit" in error["message"]) == ("model_no_output", True)


def test_a_cut_summary_is_not_kept(use, provider, alice):
    def reply(request):
        provider.ending = "length" if request.system.startswith("Summarize") else None
        return "The dose is 1" if provider.ending else "Fine."

    use(MAX_CONTEXT_TOKENS=2000)
    provider.reply = reply
    thread = alice.send(words(1100)).thread_id
    assert alice.send(words(1100), thread=thread).text == "Fine."
    assert (len(provider.requests), Thread.objects.get().summary) == (3, "")
    assert provider.last.text.startswith("(Some earlier messages are left out here.)")
