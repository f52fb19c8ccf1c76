"""Tool steps, approvals, files on an answer, and the token quota."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.chat import file
from tests.browser.sites import running_site
from tests.support.provider.request import Call

pytestmark = pytest.mark.site

SHOP = """
    from django.contrib.auth.models import User
    from pydantic_ai import Agent, RunContext

    from agora_agent import Actor, Turn
    from tests.support import drawn

    agent = Agent(deps_type=Turn)

    @agent.tool_plain(requires_approval=True)
    def refund_order(order: str) -> str:
        return f"Refunded {order}"

    @agent.tool
    def draw_chart(ctx: RunContext[Turn]) -> str:
        ctx.deps.attach(drawn.png((900, 500)), name="chart.png")
        ctx.deps.attach(b"month,sold\\nMay,7\\n", name="sales.csv")
        return "Drawn"

    def quota(actor):
        thrifty = User.objects.filter(username__endswith="thrifty")
        return "1/day" if actor.id in [Actor.of(user).id for user in thrifty] else None
"""


@pytest.fixture(scope="module")
def shop(browser, shared_provider, tmp_path_factory):
    agent = {
        "MODEL": shared_provider.model(),
        "AGENT": "shop.agent",
        "TOKEN_QUOTA": "shop.quota",
        "ATTACHMENTS": {},
    }
    with running_site(tmp_path_factory.mktemp("shop"), agent, files={"shop.py": SHOP}) as running:
        yield running


@pytest.fixture
def chat(visit, shop):
    return visit(shop)


def call_first(provider, name, **arguments):
    provider.reply = lambda request: (
        "Done." if len(provider.requests) > 1 else ["One moment.", Call(name, arguments)]
    )


def test_a_file_tools_step_is_in_plain_words(chat, provider):
    log = "".join(f"line {number} of a long log, all well\n" for number in range(1, 40_001))
    chat.attach(file("app.log", log.encode(), "text/plain"))
    call_first(provider, "read_file", file="app.log", lines="30000-30002")
    chat.button("Preview what the model would get of app.log").click()
    expect(chat.dialog.get_by_role("status")).to_contain_text("An overview")
    expect(chat.dialog).to_contain_text("line 40000 of a long log")
    chat.page.keyboard.press("Escape")

    chat.ask("What happened?")

    chat.answers.get_by_text("Read lines 30000\N{EN DASH}30002 of app.log").click()
    expect(chat.answers.get_by_text("line 30001 of a long log")).to_be_visible()
    expect(chat.answers).not_to_contain_text("<file-")
    expect(chat.answers.locator(".notice")).to_contain_text("The model got parts of app.log.")
    given = re.compile(r"app.log An overview, with lines 1.\d+, 30000.30002, \d+.40000")
    expect(chat.answers.get_by_text(given)).to_be_visible()


@pytest.mark.parametrize("decision", ["Approve", "Reject"])
def test_an_action_waits_for_a_decision_even_across_a_reload(chat, provider, decision):
    call_first(provider, "refund_order", order="<b>A-17")
    chat.send("Refund it.")
    expect(chat.button(decision)).to_be_visible()

    chat.page.reload()
    expect(chat.page.get_by_text("order: <b>A-17")).to_be_visible()
    chat.button(decision).dblclick()

    step = "Refund order Done" if decision == "Approve" else "Refund order Rejected"
    expect(chat.answers.locator(".markdown, .step summary")).to_have_text(["One moment.", step, "Done."])
    assert ("Refunded" in str(provider.last.body)) == (decision == "Approve")
    expect(chat.button(decision)).to_be_hidden()
    expect(chat.alert).to_have_count(0)


@pytest.mark.parametrize("leave", ["write", "fork"])
def test_an_action_that_never_ran_is_not_called_working_rejected_or_stopped(chat, provider, leave):
    calls = [Call("refund_order", {"order": order}) for order in "AB"]
    provider.reply = lambda request: "Fine." if len(provider.requests) > 1 else ["May I?", *calls]
    marks = chat.answers.first.locator(".step-state")
    chat.send("Refund both.")
    expect(chat.button("Approve")).to_have_count(2)

    chat.button("Approve").first.click()
    expect(marks).to_have_text(["Approved, and waiting for the rest", "Needs your approval"])
    if leave == "write":
        chat.ask("Never mind.")
    else:
        chat.button("Fork a new chat from here").click()

    expect(marks).to_have_text(["Not run", "Not run"])
    expect(chat.answers.first.locator(".status-text")).to_contain_text("was waiting for approval")


def test_a_query_is_a_table_and_a_search_marks_its_words(chat, provider):
    chat.attach(file("towns.csv", b"town,people\nOslo,7\n<b>Bergen,5\n", "text/csv"))
    query = Call("query_table", {"file": "towns.csv", "sql": "select town, people from data"})
    replies = iter([["Counting.", query], ["Searching.", Call("search_files", {"query": "oslo"})], "Done."])
    provider.reply = lambda request: next(replies)

    chat.ask("Which towns?")

    parts = chat.answers.locator(".markdown, .step-words")
    searched = "Searched the files for “oslo”"
    expect(parts).to_have_text(["Counting.", "Queried towns.csv", "Searching.", searched, "Done."])
    for step in chat.answers.locator(".step-words").all():
        step.click()
    expect(chat.answers.get_by_role("cell")).to_have_text(["Oslo", "7", "<b>Bergen", "5"])
    expect(chat.answers.get_by_text("select town")).to_be_hidden()
    expect(chat.answers.locator(".hit")).to_contain_text("towns.csv")
    expect(chat.answers.locator("mark")).to_have_text("Oslo")


def test_a_tools_chart_and_file_are_on_the_answer(chat, provider):
    call_first(provider, "draw_chart")

    chat.ask("Chart it.")

    expect(chat.answers.locator("img")).to_have_js_property("naturalWidth", 900)
    link = chat.answers.get_by_role("link", name="Download sales.csv").get_attribute("href")
    assert chat.page.request.get(link).text() == "month,sold\nMay,7\n"


def test_past_the_quota_the_page_says_when_it_resets(chat, user):
    chat.allow_failed_requests(429)
    chat.change_user(f"{user}-thrifty")
    chat.ask("First")

    chat.send("Second")

    expect(chat.alert).to_have_text(re.compile(r"usage limit\. It resets at .*\d:\d\d"))
    expect(chat.pending).to_contain_text("Second")
