"""Threads about the host's objects, what a turn knows of them, and `ask`."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import connection
from pydantic import BaseModel
from pydantic_ai import Agent

from agora_agent.chat import ask, drain, get_thread, thread_for, usage_of
from agora_agent.errors import AgentError
from agora_agent.models import Thread
from agora_agent.testing import ScriptedCall


def test_a_key_is_one_thread_for_each_actor_even_in_a_race(alice, bob):
    def find(_):
        with closing(connection):
            return thread_for(alice.actor, "ticket:7")

    with ThreadPoolExecutor(6) as pool:
        (hers,) = set(pool.map(find, range(6)))
    assert len({hers, thread_for(bob.actor, "ticket:7"), thread_for(alice.actor, "ticket:8")}) == 3
    with pytest.raises(ValueError, match="key"):
        thread_for(alice.actor, "")


def test_it_is_listed_once_something_is_said(alice):
    named, unnamed = thread_for(alice.actor, "a", title="Ticket 7"), thread_for(alice.actor, "b")
    assert (alice.get("threads").json(), alice.messages(named)) == ([], [])
    for thread_id in (named, unnamed):
        alice.send("Hello", thread=thread_id)
    thread_for(alice.actor, "a", title="Not over a title")
    assert [thread["title"] for thread in alice.get("threads").json()] == ["Hello", "Ticket 7"]


def test_only_the_host_sets_context_and_each_message_keeps_its_page(host, gate, alice):
    turns, agent, ticket = [], Agent(), uuid.uuid4()
    host.agent(AGENT=lambda turn: turns.append(turn) or agent)
    thread_for(alice.actor, "a", context={"ticket": "old"})
    thread_id = thread_for(alice.actor, "a", context={"ticket": ticket})
    assert thread_for(alice.actor, "a") == thread_id
    alice.start("wait", thread=thread_id, pageContext={"tab": 1}, context={"ticket": "mine"})
    alice.try_send("queued", thread=thread_id, pageContext={"tab": 2})
    gate.open()
    assert drain(timeout=30)
    alice.send(thread=thread_id, regenerate=True)
    alice.send("no page", thread=thread_id)
    assert [turn.page_context for turn in turns] == [{"tab": 1}, {"tab": 2}, {"tab": 2}, {}]
    for turn in turns:
        assert (turn.user, turn.thread_id, turn.context) == (alice.user, thread_id, {"ticket": str(ticket)})
    assert get_thread(alice.actor, thread_id).context == {"ticket": str(ticket)}
    assert str(ticket) not in alice.get(f"threads/{thread_id}").text


class Receipt(BaseModel):
    total: int


def test_ask_gives_a_typed_answer_about_files_and_leaves_no_thread(host, alice, bob):
    host.script(ScriptedCall("final_result", {"total": 12}))
    media_id = alice.upload(b"Total: 12", "receipt.txt")
    assert ask(alice.actor, "Read it", media_ids=[media_id], output_type=Receipt) == Receipt(total=12)
    assert "Total: 12" in host.model.requests[0].text
    assert usage_of(alice.actor).input_tokens > 0
    assert not Thread.objects.exists()
    with pytest.raises(AgentError) as refused:
        ask(bob.actor, "Read it", media_ids=[media_id])
    assert refused.value.code == "attachment_forbidden"


def test_ask_never_returns_part_of_an_answer(host, alice, provider):
    host.agent(MODEL=provider.model())
    provider.ending = "length"
    with pytest.raises(AgentError, match="cut short"):
        ask(alice.actor, "How much?")


def test_a_turn_runs_in_the_trace_of_the_request_that_sent_it(host, gate, alice):
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider

    tracer, agent, seen, sent = TracerProvider().get_tracer("host"), Agent(), [], []
    host.agent(AGENT=lambda turn: seen.append(trace.get_current_span().get_span_context().trace_id) or agent)
    thread_id = thread_for(alice.actor, "a")
    for text in ("wait", "queued"):
        with tracer.start_as_current_span("request") as span:
            alice.try_send(text, thread=thread_id, mode="queue")
            sent.append(span.get_span_context().trace_id)
    gate.open()
    assert drain(timeout=30)
    alice.send("untraced", thread=thread_id)
    assert seen == [*sent, 0]
