"""By keyboard, by screen reader and on a phone."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.chat import file
from tests.support import drawn

pytestmark = pytest.mark.site


def tab_to(chat, target, key="Tab"):
    for _ in range(20):
        chat.page.keyboard.press(key)
        if target.evaluate("element => element.matches(':focus')"):
            return
    pytest.fail(f"{key} never reached {target}")


def test_the_main_job_needs_no_pointer_and_is_announced(chat, provider):
    keyboard, spoken = chat.page.keyboard, chat.page.locator("#announcer")
    expect(chat.button("Attach files")).to_be_visible()
    spoken.evaluate(
        """region => new MutationObserver(records => {
            for (const {addedNodes} of records) for (const line of addedNodes) heard.push(line.textContent);
        }).observe(region, {childList: (window.heard = [], true)})"""
    )

    tab_to(chat, chat.button("Skip to the message box"), "Shift+Tab")
    keyboard.press("Enter")
    keyboard.type("One")
    keyboard.press("Shift+Enter")
    keyboard.type("Two")
    tab_to(chat, chat.button("Attach files"))
    with chat.page.expect_file_chooser() as chooser:
        keyboard.press("Enter")
    chooser.value.set_files(file("red.png", drawn.png(), "image/png"))
    expect(chat.box).to_be_focused()
    keyboard.press("Enter")

    expect(chat.button("Regenerate")).to_be_visible()
    assert "One\nTwo" in provider.last.text
    heard = chat.page.evaluate("heard")
    assert (heard[0], heard[-1]) == ("red.png is attached.", "Assistant: This is the answer.")
    assert not re.search(
        r"- (button|link|textbox|combobox)\s*(:|$)", chat.page.locator("main").aria_snapshot(), re.M
    )

    tab_to(chat, chat.button("Edit"), "Shift+Tab")
    keyboard.press("Enter")
    expect(chat.box).to_have_value("One\nTwo")
    keyboard.press("Escape")
    expect(chat.box).to_have_value("")
    expect(chat.box).to_be_focused()


def test_typing_and_pasting_work_on_first_load(visit, server):
    chat = visit(server)
    expect(chat.box).to_be_focused()
    paste = """(box, clipboardData) =>
        box.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}))"""
    chat.hold_requests("**/agent/config")
    chat.page.reload()
    expect(chat.box).to_be_focused()

    chat.page.keyboard.type("Hel")
    chat.box.evaluate(paste, chat.data_transfer(file("red.png", drawn.png(), "image/png")))
    chat.page.get_by_text("How can I help?").click()
    chat.page.keyboard.type("lo")

    expect(chat.box).to_have_value("Hello")
    expect(chat.uploads).to_contain_text("red.png")


def test_on_a_touch_screen_enter_starts_a_line(visit, server, provider):
    chat = visit(server, has_touch=True, is_mobile=True, viewport={"width": 390, "height": 800})

    chat.send("One")
    chat.page.keyboard.type("Two")
    chat.button("Send").tap()

    expect(chat.answer).to_have_text("This is the answer.")
    assert "One\nTwo" in provider.last.text


def test_enter_inside_an_input_method_does_not_send(chat):
    chat.box.fill("にほん")

    chat.box.dispatch_event("keydown", {"key": "Enter", "isComposing": True})

    expect(chat.box).to_have_value("にほん")
    assert chat.methods_sent_to("/agent/chat") == []


def test_on_a_phone_nothing_is_wider_than_the_screen_and_the_threads_are_a_drawer(visit, server, provider):
    chat = visit(server, viewport={"width": 320, "height": 640})
    long_word = "wide" * 50
    provider.reply = f"{long_word}\n\n```\n{long_word}\n```\n\n| {long_word} |\n|---|\n| cell |"
    chat.attach(
        file(f"{long_word}.txt", b"text", "text/plain"), file("a.png", drawn.png((900, 30)), "image/png")
    )

    chat.ask(long_word)

    for part in ("html", "#main", "#scroller"):
        assert chat.page.locator(part).evaluate("element => element.scrollWidth <= element.clientWidth"), part
    expect(chat.threads).to_be_hidden()
    chat.button("Show chats").press("Enter")
    expect(chat.threads).to_be_visible()
    chat.page.keyboard.press("Escape")
    expect(chat.threads).to_be_hidden()
    expect(chat.button("Show chats")).to_be_focused()


def test_above_a_phones_keyboard_send_stays_in_reach(visit, server, provider):
    chat = visit(server, viewport={"width": 375, "height": 380})
    chat.start_held_answer(provider)
    for word in "abc":
        chat.send(word)
    expect(chat.queue.get_by_role("listitem")).to_have_count(3)

    chat.attach(*[file(f"{name}.txt", b"text", "text/plain") for name in "abc"])
    chat.box.fill("A line\n" * 12)

    expect(chat.button("Add to the queue")).to_be_in_viewport(ratio=1)
    chat.button("Clear").click()
    expect(chat.queue).to_be_hidden()
