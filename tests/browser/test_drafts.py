"""What a person wrote is kept until the server has it."""

import pytest
from playwright.sync_api import expect

from tests.browser.chat import NOTES, PICTURE, file
from tests.support import drawn

pytestmark = pytest.mark.site


def test_each_chat_keeps_its_draft_files_and_edit_across_reloads(chat, provider):
    chat.ask("First")
    chat.attach(PICTURE)
    chat.box.fill("For the first chat")
    chat.button("Edit").click()
    chat.box.fill("First, changed")
    chat.button("New chat").click()
    expect(chat.box).to_have_value("")
    chat.attach(NOTES)
    chat.box.fill("For the new chat")

    chat.page.reload()

    expect(chat.box).to_have_value("For the new chat")
    expect(chat.uploads).to_contain_text(["notes.txt"])
    chat.open("First")
    expect(chat.box).to_have_value("First, changed")
    chat.button("Cancel").click()
    expect(chat.box).to_have_value("For the first chat")
    chat.ask("For the first chat")
    assert len(provider.last.images) == 1
    assert "under the mat" not in provider.last.text


def test_the_next_person_at_the_browser_finds_no_draft(chat, user):
    chat.attach(NOTES)
    chat.box.fill("Private")

    chat.change_user(f"{user}-next")

    expect(chat.button("Attach files")).to_be_visible()
    expect(chat.box).to_have_value("")
    expect(chat.uploads).to_have_count(0)


def test_an_open_tab_drops_its_draft_when_someone_else_signs_in(chat, user):
    chat.allow_failed_requests(404)
    chat.ask("Hello")
    chat.box.fill("Private")

    chat.page.request.get(f"/sign-in/{user}-next")
    chat.page.evaluate("dispatchEvent(new Event('focus'))")

    expect(chat.threads).to_have_count(0)
    expect(chat.box).to_have_value("")
    chat.change_user(user)
    chat.open("Hello")
    expect(chat.box).to_have_value("Private")


def test_a_draft_outlives_its_tab_and_is_not_taken_from_an_open_one(chat, second_tab):
    chat.attach(NOTES)
    chat.box.fill("Half a thought")
    other = second_tab()
    other.ask("Something else")
    other.button("New chat").click()
    expect(other.box).to_have_value("")

    chat.page.close()
    other.wait_until(lambda: len(other.page.evaluate("navigator.locks.query()")["held"]) == 1)
    other.page.reload()

    expect(other.box).to_have_value("Half a thought")
    expect(other.uploads).to_contain_text(["notes.txt"])


def test_a_new_chats_draft_is_at_the_home_address_after_another_chat_was_opened(visit, server):
    chat = visit(server, "/demo/")
    chat.ask("First")
    chat.button("New chat").click()
    chat.box.fill("Half a thought")
    chat.open("First")

    chat.page.goto("/demo/")

    expect(chat.box).to_have_value("Half a thought")


@pytest.mark.parametrize("sends", [False, True])
def test_a_new_chat_is_apart_from_one_whose_first_message_is_on_its_way(chat, sends):
    held = chat.hold_requests("**/complete")
    chat.attach(NOTES, wait=False)
    chat.send("Read this.")

    chat.button("New chat").click()
    expect(chat.pending).to_have_count(0)
    chat.button("Read this.").click()
    expect(chat.pending).to_contain_text("Read this.")
    chat.button("New chat").click()
    if sends:
        chat.ask("Other")
    else:
        chat.box.fill("Other")
    chat.wait_until(lambda: held)[0].continue_()

    expect(chat.threads).to_have_text(["Read this.", "Other"] if sends else ["Read this."])
    expect(chat.said).to_have_count(2 if sends else 0)
    expect(chat.box).to_have_value("" if sends else "Other")
    chat.open("Read this.")
    expect(chat.said).to_have_text(["Read this.", "This is the answer."])
    expect(chat.box).to_have_value("")


def test_removing_a_file_leaves_it_to_another_draft_that_holds_it(chat, second_tab, provider):
    chat.attach(NOTES)
    other = second_tab()
    other.button("Recent uploads").click()
    other.dialog.get_by_role("checkbox").check()
    other.button("Attach (1)").click()
    other.wait_until_attached("notes.txt")
    chat.page.wait_for_function("() => localStorage.length === 2")

    chat.button("Remove notes.txt").click()
    other.ask("Read it.")

    assert "under the mat" in provider.last.text
    assert "DELETE" not in chat.methods_sent_to("attachments")


def test_an_edit_that_escape_discarded_comes_back_with_its_file(chat, provider):
    chat.ask("First")
    chat.button("Edit").click()
    chat.attach(NOTES)
    chat.box.fill("Changed")

    chat.box.press("Escape")
    expect(chat.box).to_have_value("")
    chat.button("Undo").click()

    expect(chat.box).to_have_value("Changed")
    chat.box.press("Enter")
    expect(chat.said).to_have_text(["Changed", "This is the answer."])
    assert "under the mat" in provider.last.text


def test_a_welcome_sample_leaves_the_draft_alone(visit, server, provider):
    chat = visit(server, "/demo/")
    chat.attach(NOTES)
    chat.box.fill("My own words")

    chat.page.get_by_role("button", name="A picture").click()

    expect(chat.answer).to_have_text("This is the answer.")
    assert "under the mat" not in provider.last.text
    expect(chat.box).to_have_value("My own words")
    expect(chat.uploads).to_contain_text(["notes.txt"])


def test_a_message_is_fixed_at_enter_and_goes_to_its_own_chat(chat, provider):
    chat.ask("First")
    held = chat.hold_requests("**/complete")
    chat.attach(NOTES, wait=False)

    chat.send("Read this.")
    chat.page.keyboard.type("And anoth")

    expect(chat.pending).to_contain_text("Sends when the uploads finish")
    chat.button("New chat").click()
    expect(chat.pending).to_have_count(0)
    with chat.page.expect_response("**/agent/chat?*"):
        chat.wait_until(lambda: held)[0].continue_()
    assert "under the mat" in provider.wait_for(2).text
    expect(chat.said).to_have_count(0)
    chat.open("First")
    expect(chat.questions.locator(".bubble")).to_have_text(["First", "Read this."])
    expect(chat.box).to_have_value("And anoth")


def test_a_stalled_send_shows_at_once_and_cancel_brings_it_back(chat):
    chat.attach(NOTES)
    chat.hold_requests("**/agent/chat?*")

    chat.send("Hello?")

    expect(chat.pending).to_contain_text("Sending…")
    chat.button("Cancel", chat.pending).click()
    expect(chat.box).to_have_value("Hello?")
    expect(chat.uploads).to_contain_text(["notes.txt"])
    expect(chat.pending).to_have_count(0)


def test_a_send_whose_file_is_refused_fails_in_sight_even_from_another_chat(chat):
    chat.allow_failed_requests(422)
    chat.ask("First")
    held = chat.hold_requests("**/complete")
    chat.attach(file("locked.pdf", drawn.locked_pdf(), "application/pdf"), wait=False)
    chat.send("Summarise it.")
    chat.button("New chat").click()

    chat.wait_until(lambda: held)[0].continue_()

    expect(chat.alert).to_have_text("A message in another chat was not sent.")
    expect(chat.page.get_by_role("navigation").get_by_text("Not sent")).to_be_visible()
    chat.button("Show").click()
    expect(chat.alert).to_have_text("Not sent. Could not attach locked.pdf.")
    chat.button("Edit", chat.pending).click()
    expect(chat.box).to_have_value("Summarise it.")
    assert chat.methods_sent_to("/agent/chat") == ["POST"]


def test_a_reload_asks_first_and_leaves_a_pending_message_in_sight_as_not_sent(chat):
    held = chat.hold_requests("**/complete")
    chat.attach(NOTES, wait=False)
    chat.send("Read this.")
    chat.wait_until(lambda: held)
    asked = []
    chat.page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))

    chat.page.reload()

    expect(chat.pending).to_contain_text("Read this.")
    expect(chat.pending).to_contain_text("The upload was interrupted")
    expect(chat.alert).to_have_text("Not sent. Could not attach notes.txt.")
    assert chat.methods_sent_to("/agent/chat") == []
    chat.page.reload()
    assert asked == ["beforeunload"]


def test_a_file_that_the_server_refuses_to_send_is_named(chat, server, user):
    chat.allow_failed_requests(403, 404)
    chat.attach(NOTES)
    client = server.client(user)
    client.delete(f"attachments/{client.get('attachments').json()[0]['mediaId']}")
    chat.attach(PICTURE)

    chat.send("Compare them.")

    expect(chat.alert).to_have_text("Not sent. Could not attach notes.txt.")
