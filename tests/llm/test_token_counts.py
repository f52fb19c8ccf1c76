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
