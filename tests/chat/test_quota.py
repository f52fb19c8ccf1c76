"""TOKEN_QUOTA is passed by one request at most, and may belong to an account."""

from datetime import timedelta

import pytest
from django.db.models.functions import Now

from agora_agent.actors import forget_actor
from agora_agent.chat import ask, drain, usage_of
from agora_agent.models import Usage
from tests.chat import shop
from tests.support.client import Turn, refusal
from tests.support.provider import Call

OVER = (429, "token_quota_exceeded")


def costs():
    return [row.input_tokens + row.output_tokens for row in Usage.objects.all()]


@pytest.mark.parametrize(
    "message", ["word " * 300 + "[[say=Yes]]", "[[chunks=400]]"], ids=["input", "output"]
)
def test_parallel_sends_pass_it_by_one_request_at_most(host, provider, alice, message):
    host.agent(MODEL=provider.model(), TOKEN_QUOTA="1000/day")
    provider.hold(after=0)
    responses = [alice.try_send(message) for _ in range(8)]
    provider.release()
    endings = [Turn(each).frames[-1].data if each.streaming else each.json() for each in responses]
    assert [ending.get("code") for ending in endings].count(OVER[1]) == 5
    assert sum(costs()) - max(costs()) < 1000 <= sum(costs())
    assert len(provider.requests) == len(costs()) == 3


def test_a_turn_of_many_steps_stops_at_it_and_keeps_its_calls(host, provider, alice):
    host.agent(MODEL=provider.model(), AGENT=shop.agent, TOKEN_QUOTA="1000/day")
    provider.reply = lambda request: [Call("look_up", {"order": str(len(request.results))})]
    response = alice.try_send("word " * 300, headers={"Accept": "application/json"})
    assert (refusal(response), "resetsAt" in response.json(), len(provider.requests)) == (OVER, True, 3)
    assert len(alice.messages(response.json()["threadId"])[-1]["toolCalls"]) == 3


def test_a_call_in_flight_counts_against_other_sends(host, gate, alice, bob):
    host.agent(TOKEN_QUOTA="100/day")
    alice.start("wait " + "word " * 200)
    assert gate.reached.wait(30)
    assert (refusal(alice.try_send()), bob.send().text) == (OVER, "re Hello")


def test_calls_run_side_by_side_where_there_is_room(host, gate, alice):
    host.agent(TOKEN_QUOTA="200000/day")
    alice.start("wait")
    assert gate.reached.wait(30)
    assert alice.send().text == "re Hello"


def test_a_turn_that_is_stopped_while_it_waits_costs_nothing(host, gate, alice):
    host.agent(TOKEN_QUOTA="1000/day")
    alice.start("wait")
    assert gate.reached.wait(30)
    waiting = alice.start("second")
    waiting.until("step-start")
    alice.post(f"chat/{waiting.run_id}/cancel")
    gate.open()
    assert drain(timeout=30)
    assert (gate.asked, list(Usage.objects.values_list("outcome", flat=True))) == (["wait"], ["completed"])


def test_a_call_whose_process_died_holds_nobody_up(host, alice):
    host.agent(TOKEN_QUOTA="1000/day")
    lapsed = Now() - timedelta(seconds=1)
    Usage.objects.create(
        actor_id=alice.actor.id, outcome="running", margin_tokens=9999, reserved_until=lapsed
    )
    alice.send()


def test_an_account_shares_one_quota_and_keeps_an_erased_actors_cost(host, person):
    alice, bob, carol = map(person, ["alice", "bob", "carol"])
    accounts = {alice.actor: "acme", bob.actor: "acme"}
    host.agent(TOKEN_QUOTA="100/day", ACCOUNT_OF=accounts.get)
    ask(bob.actor, "Hi")
    alice.send("word " * 200)
    total = usage_of(account="acme")
    assert total.input_tokens == usage_of(alice.actor).input_tokens + usage_of(bob.actor).input_tokens
    forget_actor(alice.actor)
    assert (usage_of(account="acme"), usage_of(alice.actor).input_tokens) == (total, 0)
    assert refusal(bob.try_send()) == OVER
    carol.send()
