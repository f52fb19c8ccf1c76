"""The AI SDK's history and resume."""

import threading
from urllib.parse import quote

import pytest
from django.core.cache import cache
from pydantic_ai import Agent, ModelRetry

from tests.protocols.conftest import Vercel, events_in

vercel = Vercel()


def history(person):
    messages = person.get("vercel/chat").json()
    return [[part["text"] for part in message["parts"] if part["type"] == "text"] for message in messages]


def test_an_unknown_chat_is_empty_and_so_is_another_actors(alice, bob):
    events_in(alice.post("vercel", vercel.body(vercel.user("one", "One"))))
    assert (history(bob), bob.get("vercel/chat/stream").status_code) == ([], 204)
    assert (history(alice), alice.get("vercel/chat/stream").status_code) == (
        [["One"], ["This is the answer."]],
        204,
    )


@pytest.mark.parametrize("chat", ["ann@example.com", "tickets/7", "stream", "a b?é"])
def test_any_chat_id_that_can_be_posted_can_be_loaded(alice, chat):
    events_in(alice.post("vercel", vercel.body(vercel.user("one", "One"), chat=chat)))
    route = f"vercel/{quote(chat, safe='')}"
    assert (len(alice.get(route).json()), alice.get(f"{route}/stream").status_code) == (2, 204)


@pytest.fixture
def left_out(host, alice, bob):
    """Alice has loaded the history without an answer, which has ended since."""
    release = threading.Event()
    host.script("Old.", lambda request: release.wait(60) and "New.")
    events_in(alice.post("vercel", vercel.body(vercel.user("one", "One"))))
    try:
        running = alice.post("vercel", vercel.regenerate(vercel.user("one", "One")))
        assert history(alice) == [["One"]]
        assert bob.get("vercel/chat/stream").status_code == 204
    finally:
        release.set()
    events_in(running)


def test_an_answer_that_ends_between_history_and_resume_is_not_lost(alice, left_out):
    # As in another process.
    cache.clear()
    assert vercel.text(events_in(alice.get("vercel/chat/stream"))) == "New."
    assert alice.get("vercel/chat/stream").status_code == 204


def test_an_answer_that_a_later_turn_has_followed_is_not_resumed(alice, left_out):
    events_in(alice.post("vercel", vercel.edit(vercel.user("one", "Edited"))))
    assert alice.get("vercel/chat/stream").status_code == 204


def test_a_message_from_our_own_route_can_be_edited(alice):
    thread_id = events_in(alice.post("vercel", vercel.body(vercel.user("one", "One"))))[0]["messageMetadata"][
        "threadId"
    ]
    alice.send("Two", thread=thread_id)
    events_in(
        alice.post("vercel", vercel.edit(vercel.user(alice.get("vercel/chat").json()[2]["id"], "Three")))
    )
    assert alice.contents(thread_id)[::2] == ["One", "Three"]


def test_text_that_the_agent_turned_down_is_marked_and_is_not_in_the_history(host, alice):
    agent = Agent()

    @agent.output_validator
    def polite(text: str) -> str:
        if "Rude" in text:
            raise ModelRetry("Be polite.")
        return text

    host.agent(AGENT=agent)
    host.script("Rude.", "Polite.")
    events = events_in(alice.post("vercel", vercel.body(vercel.user("one", "One"))))
    marked = [event["type"] for event in events].index("data-text-replaced")
    assert vercel.text(events[marked:]) == "Polite."
    assert history(alice) == [["One"], ["Polite."]]


def test_a_cut_answer_says_so(host, alice, provider):
    host.agent(MODEL=provider.model())
    provider.ending = "length"
    assert (
        events_in(alice.post("vercel", vercel.body(vercel.user("one", "One"))))[-1]["finishReason"]
        == "length"
    )
    assert alice.get("vercel/chat").json()[1]["metadata"]["status"] == "truncated"
