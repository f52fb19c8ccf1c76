"""What Regenerate and an edit replace is an arrow away."""

import pytest
from playwright.sync_api import expect

from tests.browser.chat import NOTES, PICTURE

pytestmark = pytest.mark.site


def test_an_answer_outlives_a_regenerate_that_was_stopped(chat, provider):
    chat.ask("Hello")
    provider.reply = ["Well", ", no."]
    provider.hold(1)
    chat.button("Regenerate").click()
    expect(chat.answer).to_have_text("Well")
    chat.button("Stop").click()
    expect(chat.page.get_by_role("group", name="Version 2 of 2")).to_have_text("2 / 2")
    expect(chat.button("Next version")).to_be_disabled()

    chat.button("Previous version").press("Enter")

    expect(chat.said).to_have_text(["Hello", "This is the answer."])
    expect(chat.button("Previous version")).to_be_focused()
    chat.page.reload()
    expect(chat.answers).to_contain_text("1 / 2")
    chat.button("Next version").click()
    expect(chat.answer).to_have_text("Well")
    assert len(provider.requests) == 2


def test_later_turns_outlive_an_edit_against_a_failing_model(chat, provider):
    chat.ask("First")
    chat.ask("Second")
    provider.fail(400)
    chat.button("Edit", chat.questions.first).click()
    chat.send("Changed")
    expect(chat.alert).to_contain_text("The model could not answer")

    chat.button("Previous version").click()

    expect(chat.questions.locator(".bubble")).to_have_text(["First", "Second"])
    expect(chat.alert).to_have_count(0)
    chat.button("Next version").click()
    chat.button("Try again").click()
    expect(chat.said).to_have_text(["Changed", "This is the answer."])


def test_a_turn_from_another_tab_outlives_an_edit_that_was_left_open(chat, second_tab):
    chat.ask("First")
    chat.button("Edit").click()
    other = second_tab()
    other.open("First")
    other.ask("Second")
    expect(chat.said).to_have_count(4)
    chat.send("Changed")
    expect(other.said).to_have_text(["Changed", "This is the answer."])

    other.button("Previous version").click()

    for tab in (chat, other):
        expect(tab.questions.locator(".bubble")).to_have_text(["First", "Second"])


def test_a_version_whose_files_are_gone_says_so(chat, server, user):
    chat.attach(NOTES, PICTURE)
    chat.ask("Read these.")
    chat.button("Edit").click()
    for name in ("notes.txt", "red.png"):
        chat.button(f"Remove {name}").press("Enter")
    chat.send("Never mind.")
    expect(chat.questions).to_contain_text("2 / 2")
    client = server.client(user)
    for entry in client.get("attachments").json():
        assert client.delete(f"attachments/{entry['mediaId']}").status_code == 204

    chat.button("Previous version").click()

    expect(chat.questions.locator(".name")).to_have_text(["notes.txt", "red.png"])
    expect(chat.questions.locator(".detail")).to_have_text(["No longer available"] * 2)
