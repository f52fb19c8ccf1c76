"""The budget against a model's real count of tokens, and what one person's request teaches about it."""

import pytest

from tests.delivery.helpers import orders
from tests.llm.helpers import codes, words
from tests.support.provider.tokens import by_digit


def test_a_small_csv_does_not_overrun_ollamas_window(use, provider, alice):
    use("ollama")
    provider.tokenizer = by_digit
    data = orders(330)
    assert 5000 < len(data) < 6000
    assert codes(alice.send("Sum it", alice.upload(data, "a.csv"))) == {"a.csv": "truncated"}
    assert provider.last.input_tokens < 4096 * 0.75


def test_one_persons_table_leaves_anothers_document_whole(use, provider, alice, bob):
    use(TOOLS=False)
    provider.tokenizer, provider.window = by_digit, 131_072
    alice.send("Sum it", alice.upload(orders(10_000), "a.csv"))
    assert bob.send("Read it", bob.upload(words(60_000).encode(), "a.txt")).notices == []
    assert {request.status for request in provider.requests} == {200}


@pytest.mark.parametrize("server", ["llama.cpp", "LM Studio"])
def test_a_thread_outlives_a_local_servers_overflow(server, use, provider, alice):
    use()
    provider.server, provider.window = server, 8000
    thread = None
    for message in (words(5000), words(5000), "hi"):
        turn = alice.send(message, thread=thread)
        thread = turn.thread_id
    assert (turn.text, provider.last.text[:10]) == ("This is the answer.", "Summary of")


def dense(text):
    """A tokenizer that our estimate is far from."""
    return len(text) // 4 + 2 * text.count("q")


@pytest.mark.parametrize("server", ["", "LM Studio"], ids=["window stated", "window not stated"])
def test_an_overflow_that_our_count_missed_costs_nobody_else(server, use, provider, alice, bob):
    use(TOOLS=False)
    provider.server, provider.tokenizer, provider.window = server, dense, 40_000
    assert codes(alice.send("Read it", alice.upload(b"qqq " * 9000, "a.txt"))) == {"a.txt": "truncated"}
    assert bob.send("Read it", bob.upload(words(35_000).encode(), "a.txt")).notices == []


def test_reported_usage_corrects_the_budget_of_that_thread_alone(use, provider, alice, bob):
    use(MAX_CONTEXT_TOKENS=10_000)
    provider.tokenizer = dense
    for person, text in ((alice, "abq " * 1200), (bob, words(2200))):
        provider.requests.clear()
        thread = None
        for _ in range(4):
            thread = person.send(text, thread=thread).thread_id
        assert max(request.input_tokens for request in provider.requests) <= 10_000
        assert ("Summary of" in provider.last.text) == (person is alice)


def test_a_refusal_of_tools_takes_them_from_nobody_else(use, provider, alice, bob):
    use()
    provider.refuse(lambda request: request.tools and "Too much" in request.text, "Nein.")
    alice.send("Too much", alice.upload(orders(3), "a.csv"))
    assert provider.last.tools == []
    bob.send("Sum it", bob.upload(orders(3), "a.csv"))
    assert "query_table" in provider.last.tools


@pytest.mark.parametrize(
    ("name", "data", "sent_as"),
    [("a.txt", words(2200).encode(), "text"), ("a.csv", orders(150), "overview")],
    ids=["text", "table"],
)
def test_the_file_tools_take_room_in_a_small_window_only_where_they_are_offered(
    name, data, sent_as, use, provider, alice
):
    use("ollama")
    media_id = alice.upload(data, name)
    (source,) = alice.messages(alice.send("Look", media_id).thread_id)[-1]["sources"]
    assert (source["sentAs"], bool(provider.last.tools)) == (sent_as, sent_as == "overview")
    assert alice.get(f"attachments/{media_id}/reading").json().items() >= source.items()
