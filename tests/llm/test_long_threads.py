"""The agent holds only the end of a long thread, and the model is sent all of it."""

import gc
import threading
import weakref

import pytest
from django.db.backends.signals import connection_created
from pydantic_ai import Agent, RunContext
from pydantic_ai.capabilities import ProcessHistory

from agora_agent._internal.process import ExpiringCache
from agora_agent.llm.agent import history
from agora_agent.llm.agent.runner import AgentRun
from tests.support.processes import wait_until
from tests.support.provider import Call


@pytest.mark.parametrize("wire", ["openai-chat", "bedrock"])
def test_the_request_is_the_same_as_if_the_agent_held_it_all(host, use, wire, provider, alice, monkeypatch):
    def look(ctx: RunContext) -> str:
        held.append(len(ctx.messages))
        return "Seen."

    use(wire)
    held, thread = [], None
    host.agent(AGENT=Agent(system_prompt="Be kind.", instructions="Be brief.", tools=[look]))
    provider.thought = "Hm."
    provider.reply = lambda request: "Done." if request.messages[-1].results else [Call("look")]
    for question in ("One", "Refused", "Three", "Four"):
        provider.fail(*([401] if question == "Refused" else []))
        turn = alice.start(question, *([] if thread else [alice.upload()]), thread=thread)
        thread = turn.frames and turn.thread_id
    bodies = []
    for recent in (100, 1):
        monkeypatch.setattr(history, "RECENT_MESSAGES", recent)
        fork = alice.post(f"threads/{thread}/fork-from/{alice.messages(thread)[-1]['id']}").json()["id"]
        alice.send("Five", thread=fork)
        bodies.append(provider.last.body)
    assert bodies[0] == bodies[1]
    assert held[-1] < held[-2]


def test_a_history_processor_still_sees_every_message(host, alice, monkeypatch):
    monkeypatch.setattr(history, "RECENT_MESSAGES", 1)
    seen = []
    host.agent(
        AGENT=Agent(capabilities=[ProcessHistory(lambda messages: seen.append(len(messages)) or messages)])
    )
    thread = alice.send().thread_id
    for _ in range(2):
        alice.send(thread=thread)
    assert seen == [1, 3, 5]


def test_parsed_answers_leave_memory_by_themselves(use, provider, alice, monkeypatch):
    monkeypatch.setattr(history, "RECENT_MESSAGES", 1)
    cache, keys = ExpiringCache(9, seconds=0.05), []
    put = cache.put
    monkeypatch.setattr(
        cache, "put", lambda key, *args, **kwargs: keys.append(key) or put(key, *args, **kwargs)
    )
    monkeypatch.setattr(history, "_parsed", lambda: cache)
    use("anthropic")
    provider.thought = "Hm."
    alice.send(thread=alice.send().thread_id)

    (key,) = keys
    wait_until(lambda: cache.get(key) is None)


def test_the_first_request_opens_no_connection_besides_the_senders(use, provider, alice):
    def note(**kwargs):
        opened_on.append(threading.current_thread().name)

    use()
    thread = alice.send("word " * 2000, alice.upload()).thread_id
    opened_on, before_request = [], []
    provider.reply = lambda request: before_request.extend(opened_on) or "Done."
    connection_created.connect(note)
    try:
        alice.send(thread=thread)
    finally:
        connection_created.disconnect(note)

    assert provider.last.images
    assert "agora-turn" in opened_on
    assert not [name for name in before_request if name.startswith("agora-work")]


@pytest.mark.parametrize("wire", ["openai", "bedrock"])
def test_a_connection_that_is_kept_alive_keeps_no_run_in_memory(use, wire, provider, alice, monkeypatch):
    runs, execute = weakref.WeakSet(), AgentRun.execute
    monkeypatch.setattr(AgentRun, "execute", lambda run: runs.add(run) or execute(run))
    use(wire)
    assert alice.send("Look", alice.upload()).text == provider.reply
    wait_until(lambda: gc.collect() is not None and not runs)
