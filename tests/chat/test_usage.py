"""The ledger, and TOKEN_QUOTA."""

from datetime import datetime, timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from agora_agent.actors import forget_actor
from agora_agent.chat import UsageTotal, ask, drain, send_message, usage_of
from agora_agent.errors import AgentError
from agora_agent.models import Usage, Visitor
from agora_agent.testing import ScriptedCall
from agora_agent.values import Actor
from tests.chat import shop
from tests.support.client import refusal

OVER = (429, "token_quota_exceeded")


def spend(actor, tokens, **fields):
    return Usage.objects.create(actor_id=actor.id, input_tokens=tokens, **fields)


def test_each_call_is_a_row_that_outlives_its_thread_and_then_its_actor(host, alice, bob):
    host.script(ScriptedCall("look_up", {"order": "7"}), "Found.")
    host.agent(AGENT=shop.agent)
    turn = alice.send()
    shown = alice.messages(turn.thread_id)[1]["usage"]
    alice.delete(f"threads/{turn.thread_id}")
    total = usage_of(alice.actor)
    assert Usage.objects.count() == 2
    assert (total.input_tokens, total.output_tokens) == (shown["inputTokens"], shown["outputTokens"])
    assert usage_of(bob.actor) == UsageTotal(0, 0, 0, None)
    forget_actor(alice.actor)
    assert list(Usage.objects.values_list("actor_id", flat=True)) == ["", ""]


def test_totals_since_a_moment(alice):
    spend(alice.actor, 100, created_at=timezone.now() - timedelta(days=2), cost_usd=Decimal("1"))
    spend(alice.actor, 10, output_tokens=2, cached_tokens=5, cost_usd=Decimal("0.000125"))
    spend(alice.actor, 1)
    since = timezone.now() - timedelta(days=1)
    assert usage_of(alice.actor, since=since) == UsageTotal(11, 2, 5, Decimal("0.000125"))


@pytest.mark.parametrize("stop", ["cancel", "delete", "erase"])
def test_a_call_that_is_stopped_is_recorded_as_an_estimate(gate, alice, stop):
    turn = alice.start("wait " + "word " * 2000)
    assert gate.reached.wait(30)
    if stop == "cancel":
        alice.post(f"chat/{turn.run_id}/cancel")
    elif stop == "delete":
        alice.delete(f"threads/{turn.thread_id}")
    else:
        forget_actor(alice.actor)
    assert drain(timeout=30)
    row = Usage.objects.get()
    assert (row.estimated, row.actor_id) == (True, "" if stop == "erase" else alice.actor.id)
    assert row.input_tokens > 1000


def test_the_quota_holds_on_every_way_to_start_a_turn(host, alice, bob):
    host.script("Half", ScriptedCall("refund", {"order": "7"}), "For Bob.")
    host.agent(AGENT=shop.agent, TOKEN_QUOTA=lambda actor: "100000/day")
    thread_id, asked = alice.send().thread_id, alice.send()
    spend(alice.actor, 100_000)
    responses = [
        alice.try_send(),
        alice.try_send(thread=thread_id, regenerate=True),
        alice.try_send(thread=thread_id, replaceFrom=alice.messages(thread_id)[0]["id"]),
        alice.post("tool-call/approve", {"toolCallId": asked.frames[-2].data["id"]}),
    ]
    assert {refusal(response) for response in responses} == {OVER}
    resets_at = datetime.fromisoformat(responses[0].json()["resetsAt"])
    assert (resets_at.hour, resets_at.minute) == (0, 0)
    assert 0 < int(responses[0]["Retry-After"]) <= 86400
    for start in (ask, send_message):
        with pytest.raises(AgentError, match="allowance"):
            start(alice.actor, "Hi")
    assert (alice.contents(thread_id), shop.effects()) == (["Hello", "Half"], [])
    assert bob.send().text == "For Bob."
    Usage.objects.update(created_at=timezone.now() - timedelta(days=1))
    alice.send()


def test_a_queue_pauses_at_the_quota(host, gate, alice):
    host.agent(TOKEN_QUOTA="1/day")
    turn = alice.start("wait")
    assert alice.try_send("next", thread=turn.thread_id).status_code == 202
    gate.open()
    paused = turn.until("queue").data["queue"]["paused"]
    assert (paused["reason"], set(paused)) == (
        "token_quota_exceeded",
        {"reason", "message", "resetsAt", "at"},
    )
    assert refusal(alice.post(f"threads/{turn.thread_id}/queue/resume")) == OVER
    assert gate.asked == ["wait"]


def test_a_visitor_gains_nothing_by_dropping_their_cookie(host):
    host.agent(TOKEN_QUOTA="1000/day")
    for name, address in (("anon:old", "here"), ("anon:new", "here"), ("anon:far", "there")):
        Visitor.objects.create(actor_id=name, address=address, expires_at=timezone.now())
    spend(Actor("anon:old"), 1000)
    with pytest.raises(AgentError, match="allowance"):
        ask(Actor("anon:new"), "Hi")
    assert ask(Actor("anon:far"), "Hi") == "This is the answer."
