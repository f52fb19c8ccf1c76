"""One chat in two tabs, or on two devices."""

import pytest
from playwright.sync_api import expect

from tests.browser.chat import NOTES

pytestmark = pytest.mark.site


def test_a_second_tab_catches_up(chat, second_tab, provider):
    chat.ask("First [[say=One]]")
    other = second_tab()
    other.open("First")

    chat.start_held_answer(provider)

    expect(other.answer).to_have_text("1 2")
    provider.release()
    expect(other.said).to_have_text(["First [[say=One]]", "One", "Count. [[chunks=4]]", "1 2 3 4"])


def test_a_chat_deleted_in_another_tab_gives_way_and_its_draft_is_kept(chat, second_tab):
    chat.allow_failed_requests(404)
    chat.ask("Hello")
    chat.box.fill("Half a thought")
    other = second_tab()

    other.threads.hover()
    other.button("Delete Hello").click()
    other.button("Delete", other.dialog).click()

    expect(chat.alert).to_contain_text("That chat could not be opened")
    expect(chat.threads).to_have_count(0)
    expect(chat.said).to_have_count(0)
    expect(chat.box).to_have_value("Half a thought")
    chat.ask("Half a thought")


def test_a_message_for_a_chat_that_has_just_gone_comes_back_with_its_file(chat, server, user):
    chat.allow_failed_requests(404)
    chat.hold_requests("**/summary")
    chat.ask("Hello")
    chat.attach(NOTES)
    server.client(user).delete(f"threads/{chat.thread_id}")

    chat.send("Still there?")

    expect(chat.alert).to_contain_text("That chat could not be opened")
    expect(chat.box).to_have_value("Still there?")
    expect(chat.uploads).to_contain_text(["notes.txt"])


@pytest.mark.parametrize("action", ["Edit", "Regenerate"])
def test_turns_that_this_tab_never_showed_are_not_replaced(chat, server, user, action):
    chat.allow_failed_requests(409)
    chat.hold_requests("**/summary")
    chat.ask("First [[say=One]]")
    elsewhere = {"threadId": chat.thread_id, "message": "Second [[say=Two]]"}
    server.client(user).post("chat", json=elsewhere, headers={"Accept": "application/json"})

    chat.button(action).click()
    if action == "Edit":
        chat.send("Changed")

    expect(chat.alert).to_contain_text("This chat was changed somewhere else")
    expect(chat.said).to_have_text(["First [[say=One]]", "One", "Second [[say=Two]]", "Two"])
    if action == "Edit":
        chat.button("Edit", chat.pending).click()
        chat.box.press("Enter")
        expect(chat.said).to_have_text(["Changed", "This is the answer."])
