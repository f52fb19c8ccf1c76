"""Messages that wait for the running answer."""

import pytest
from playwright.sync_api import expect

from tests.browser.chat import PICTURE

pytestmark = pytest.mark.site


def test_queued_messages_can_be_changed_and_run_in_order(chat, provider):
    chat.start_held_answer(provider)
    chat.attach(PICTURE)
    for word in "ABC":
        chat.send(f"[[say={word}]]")
    rows = chat.queue.get_by_role("listitem")
    expect(rows).to_have_count(3)
    expect(rows.first).to_contain_text("red.png")

    chat.button("Remove from the queue", rows.nth(1)).click()
    expect(rows).to_have_count(2)
    chat.button("Edit", rows.last).click()
    chat.send("[[say=D]]")
    expect(rows.last).to_contain_text("[[say=D]]")
    provider.release()

    expect(chat.answers.locator(".markdown")).to_have_text(["1 2 3 4", "A", "D"])
    expect(chat.queue).to_be_hidden()
    assert len(provider.requests[1].last_user.images) == 1


def test_a_queued_message_waits_for_its_edit_and_takes_the_model_now_picked(chat, provider):
    chat.start_held_answer(provider)
    chat.send("[[say=Old]]")
    with chat.page.expect_response(lambda response: response.request.method == "PATCH"):
        chat.button("Edit", chat.queue).click()
    chat.box.fill("[[say=New]]")

    provider.release()
    expect(chat.queue).to_contain_text("The queue waits for an edit")
    chat.page.reload()
    chat.picker.select_option(label="Text only")
    expect(chat.box).to_have_value("[[say=New]]")
    chat.box.press("Enter")

    expect(chat.answers.locator(".markdown")).to_have_text(["1 2 3 4", "New"])
    assert provider.last.model == "plain"


def test_cancelling_the_edit_of_a_queued_message_lets_it_go(chat, provider):
    chat.start_held_answer(provider)
    chat.send("[[say=Old]]")
    with chat.page.expect_response(lambda response: response.request.method == "PATCH"):
        chat.button("Edit", chat.queue).click()
    provider.release()
    expect(chat.queue).to_contain_text("The queue waits for an edit")

    chat.box.press("Escape")

    expect(chat.answers.locator(".markdown")).to_have_text(["1 2 3 4", "Old"])


def test_stopping_pauses_the_queue_until_it_is_resumed(chat, provider):
    chat.start_held_answer(provider)
    chat.send("[[say=Later]]")
    expect(chat.queue).to_be_visible()

    chat.button("Stop").click()

    expect(chat.queue).to_contain_text("The queue is paused")
    provider.release()
    chat.button("Resume").click()
    expect(chat.answers.locator(".markdown")).to_have_text(["1 2", "Later"])
