"""The ledger's totals."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from agora_agent.models import Usage
from tests.admin.pages import read

USAGE = "/admin/agora_agent/usage/"


@pytest.fixture
def ledger(alice, bob):
    def call(person, model, day, tokens, cost, **fields):
        Usage.objects.create(
            actor_id=person.actor.id,
            model=model,
            created_at=datetime(2026, 3, day, 12, tzinfo=UTC),
            input_tokens=tokens,
            output_tokens=tokens // 10,
            cost_usd=cost and Decimal(cost),
            **fields,
        )

    call(alice, "large", 1, 1000, "0.5", cached_tokens=400)
    call(alice, "local", 2, 200, None, estimated=True)
    call(bob, "large", 2, 30, "0.25")


def test_totals_by_owner_model_and_day(ledger, boss):
    text = read(boss, USAGE).text
    assert "Total 3 1 estimated 1,230 400 123 $0.7500 1 unpriced" in text
    assert "alice 2 1 estimated 1,200 400 120 $0.5000 1 unpriced bob 1 30 0 3 $0.2500" in text
    assert "large 2 1,030 400 103 $0.7500 local 1 1 estimated 200 0 20 1 unpriced" in text
    assert "March 2, 2026 2 1 estimated 230 0 23 $0.2500 1 unpriced March 1, 2026 1 1,000" in text
    assert "about 200 in, 20 out" in text


def test_totals_follow_the_search_and_the_filters(ledger, alice, boss):
    assert "Total 1 30 0 3 $0.2500" in read(boss, USAGE, q="bob").text
    assert "Total 1 1,000 400" in read(boss, USAGE, owner_id=alice.actor.id, model="large").text
    assert "Total" not in read(boss, USAGE, q="nobody").text


def test_an_erased_actors_calls_stay_without_the_actor(ledger, alice, boss):
    alice.user.delete()
    assert sorted(map(bool, Usage.objects.values_list("actor_id", flat=True))) == [False, False, True]
    assert "(erased) 2 1 estimated 1,200" in read(boss, USAGE).text


def test_usage_has_its_own_permission(ledger, staff):
    one = f"{USAGE}{Usage.objects.first().pk}/change/"
    for url in (USAGE, one):
        assert staff("view_thread").get(url).status_code == 403
        assert staff("view_usage").get(url).status_code == 200


def test_an_accounts_total_outlives_its_people_and_holds_no_other_account(host, person, boss):
    accounts = {"ann": "acme", "bob": "acme", "acme-fan": "acme-labs"}
    people = {name: person(name) for name in accounts}
    by_actor = {people[name].actor: account for name, account in accounts.items()}
    host.agent(ACCOUNT_OF=by_actor.get)
    for each in people.values():
        each.send()
    Usage.objects.update(input_tokens=100, output_tokens=10, cost_usd=Decimal("0.5"), estimated=False)
    people["ann"].user.delete()

    page = read(boss, USAGE)
    assert "acme 2 200 0 20 $1.0000 acme-labs 1 100 0 10 $0.5000" in page.text
    assert "?q=acme" in page.links
    assert "Total 2 200 0 20 $1.0000" in read(boss, USAGE, q="Acme").text
    assert "Total 3 300" in read(boss, USAGE, q="acm").text
