"""A model whose window is smaller than the budget, and tool calls within the budget."""

import pytest
from pydantic_ai import Agent

from agora_agent.content import default_token_counter
from agora_agent.testing import ScriptedCall
from tests.llm.helpers import answer_in, upload_pictures, words


def refused(provider):
    return sum(request.status == 400 for request in provider.requests)


@pytest.mark.parametrize("wire", ["openai-chat", "openai", "anthropic", "google", "bedrock"])
@pytest.mark.slow
def test_a_thread_past_an_unknown_window_is_compacted_and_the_window_remembered(
    wire, use, provider, alice, bob
):
    use(wire)
    provider.window = 32_000
    for person in (alice, bob):
        provider.requests.clear()
        thread = None
        for _ in range(4):
            thread = person.send(words(9000), thread=thread).thread_id
        assert person.send("hi", thread=thread).text == "This is the answer."
        assert provider.last.text.startswith("Summary of the earlier conversation:")
        assert refused(provider) == (person is alice)


def test_a_long_thread_moves_to_a_far_smaller_window(use, provider, alice):
    use()
    thread = None
    for _ in range(5):
        thread = alice.send(words(8000), thread=thread).thread_id
    provider.window = 4000
    assert alice.send("hi", thread=thread).text == "This is the answer."
    assert "left out" not in provider.last.text


def test_one_message_past_the_window_fails_alone_and_teaches_nothing(use, provider, alice, bob):
    use()
    provider.window = 8000
    turn = alice.start(words(20_000))
    assert ("too long for this model" in turn.frames[-1].data["message"], refused(provider)) == (True, 2)
    thread = bob.send(words(3500)).thread_id
    bob.send(words(3500), thread=thread)
    assert "Summary" not in provider.last.text
    assert alice.send("hi", thread=turn.thread_id).text == "This is the answer."


def test_pictures_that_fill_the_window_do_not_shrink_it_for_others(use, provider, alice, bob):
    use()
    provider.window = 3500
    alice.send(words(3000), *upload_pictures(alice, range(8)))
    thread = bob.send(words(1500)).thread_id
    bob.send(words(1500), thread=thread)
    assert "Summary" not in provider.last.text


@pytest.fixture
def reader(host):
    host.agent(AGENT=(agent := Agent()), RATE_LIMITS=None)

    @agent.tool_plain
    def read(tokens: int) -> str:
        return words(int(tokens))


def test_results_count_in_the_budget_and_never_lose_their_calls(reader, use, provider, alice):
    use("anthropic", MAX_CONTEXT_TOKENS=3000)
    thread = None
    for number in range(10):
        thread = alice.send(f"[[call=read arg_tokens={400 + number * 70}]]", thread=thread).thread_id
    summaries = [request for request in provider.requests if request.system.startswith("Summarize")]
    assert 'assistant called: read({"tokens": "400"})\n\nread gave: abc' in summaries[0].text
    # The provider refuses a call without its result, and a result without its call.
    assert (refused(provider), max(request.input_tokens for request in provider.requests) <= 3000) == (
        0,
        True,
    )


def test_a_result_past_the_budget_is_cut_for_the_model_and_stored_whole(reader, host, alice):
    model = host.script(ScriptedCall("read", {"tokens": 50_000}), "Done.", MAX_CONTEXT_TOKENS=3000)
    answer = answer_in(alice, alice.send())
    assert 1500 < default_token_counter(model.requests[-1].text) <= 3000
    assert model.requests[-1].results[0].endswith("for lack of room.)")
    assert answer["toolCalls"][0]["output"] == words(50_000)
