"""Chips, and the source that they open."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.chat import Chat, file
from tests.browser.conftest import PATIENCE_MS
from tests.delivery.helpers import log, report
from tests.deployed.test_helpdesk import helpdesk_server
from tests.support import drawn_office
from tests.support.processes import HOST
from tests.support.provider import Call
from tests.support.recordings import recording

TERMS = file("terms.pdf", report(5, {3: "The penalty is 8,415 crowns."}), "application/pdf")
PENALTY = '[terms.pdf, page 1: "The penalty is 8,415 crowns"]'
PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True}


def source_in(chat):
    return chat.page.get_by_role("complementary", name="Source")


def marked_part_of_page(source):
    """The highlight's edges as fractions of the page's picture, once that has loaded."""
    expect(source.get_by_role("img")).not_to_have_js_property("naturalWidth", 0)
    expect(source.locator(".page mark")).to_be_in_viewport()
    page, mark = (source.locator(part).bounding_box() for part in (".page img", ".page mark"))
    left, top = (mark["x"] - page["x"]) / page["width"], (mark["y"] - page["y"]) / page["height"]
    return left, top, left + mark["width"] / page["width"], top + mark["height"] / page["height"]


@pytest.mark.site
def test_the_helpdesk_answers_from_a_scan_in_its_library_and_a_click_shows_the_words(
    browser, provider, tmp_path, tesseract
):
    def reply(request):
        if not request.results:
            return [Call("search_files", {"query": "water damage"})]
        # Only OCR can have put these words into the request.
        (said,) = {line for line in request.results[-1].text.splitlines() if "Water" in line}
        return f'It is not. [warranty.pdf: "{said[said.index("Water") :].partition(".")[0]}"]'

    provider.reply = reply
    with (
        helpdesk_server(tmp_path, provider) as server,
        browser.new_context(base_url=f"http://{HOST}:{server.port}") as context,
    ):
        context.set_default_timeout(PATIENCE_MS)
        chat = Chat(page := context.new_page())
        page.goto("/")
        chat.button("As a customer of Acme").click()
        page.get_by_label("Subject").fill("My phone fell into a lake")
        chat.button("Open a ticket").click()
        chat.ask("Is water damage covered?")
        chat.button("warranty.pdf, page 1. These words are in the file.").click()
        source = source_in(chat)
        expect(source).to_contain_text("Water damage is not covered")
        # Where the helpdesk's sample draws that line.
        assert marked_part_of_page(source) == pytest.approx((0.097, 0.209, 0.52, 0.232), abs=0.015)
        expect(chat.box).to_be_visible()


def test_a_keyboard_goes_through_pages_lines_rows_and_what_is_unverified(chat, provider):
    rows = [["Item", "Sum"], *([f"Part {n}", n] for n in range(200))]
    lines = file("app.log", log(900, {700: "💥 <b>Disk</b> full"}), "text/plain")
    chat.attach(TERMS, lines, file("costs.xlsx", drawn_office.excel({"Costs": rows})))
    provider.reply = (
        f'It costs. {PENALTY} It broke. [app.log: "<b>disk</b> full"] [costs.xlsx: "Part 150 | 150"] '
        f'It is free. [terms.pdf, page 2: "No penalty"] [other.pdf: "Words"] `{PENALTY}`'
    )
    chat.ask("Tell me")
    chips, source, keys = chat.answer.get_by_role("button"), source_in(chat), chat.page.keyboard
    expect(chips).to_have_count(5)
    expect(chat.answer.locator("code")).to_have_text(PENALTY)
    expect(chips.first).to_have_css("border-top-style", "solid")
    expect(chips.nth(3)).to_have_css("border-top-style", "dashed")

    chips.first.press("Enter")
    expect(source).to_be_focused()
    expect(source).to_contain_text("Page 3 of 5")
    assert marked_part_of_page(source)
    chat.button("Later in the file").press("Enter")
    expect(source).to_contain_text("Page 4 of 5")
    expect(source.locator("mark")).to_have_count(0)

    chat.button("Next citation").press("Enter")
    expect(source.locator("tr", has=chat.page.locator("mark"))).to_have_text("700💥 <b>Disk</b> full")
    expect(source.locator("mark")).to_be_in_viewport()
    keys.press("Enter")
    expect(source.locator("mark")).to_have_text(["Part 150", "150"])
    expect(source.locator("th")).to_have_text([re.compile("Item, Sum"), "Row", "A", "B"])
    keys.press("Enter")
    expect(source).to_contain_text("Not verified: these words were not found in the file.")
    expect(source).to_contain_text("Page 2 of 5")
    keys.press("Enter")
    expect(source).to_contain_text("Not verified: this chat has no such file.")
    keys.press("Escape")
    expect(source).to_be_hidden()
    expect(chips.last).to_be_focused()

    chips.first.click()
    chat.page.locator("agora-chat").evaluate("chat => chat.open(null)")
    expect(source).to_be_hidden()


def test_on_a_phone_it_covers_the_chat_and_opens_while_the_answer_streams(visit, server, provider):
    chat = visit(server, **PHONE)
    chat.attach(TERMS)
    provider.reply = ["It costs. ", PENALTY, " And more."]
    provider.hold(2)
    chat.box.fill("Tell me")
    chat.button("Send").tap()
    chat.answer.get_by_role("button").tap()
    source = source_in(chat)
    assert marked_part_of_page(source)
    expect(chat.box).to_be_hidden()
    provider.release()
    chat.wait_until(lambda: chat.page.locator(".message.last").count())
    expect(source).to_be_visible()
    chat.button("Close", source).tap()
    expect(chat.answer).to_have_text("It costs. terms.pdfpage 3 And more.")


def test_a_recording_opens_at_the_moment_of_its_quote(chat, provider):
    chat.attach(file("call.ogg", recording("ogg", {2: "bridge", 20: "apple"}, 40)))
    provider.reply = 'Fruit. [call.ogg, 0:02: "I say apple"]'
    chat.ask("What is said?")
    chat.button("call.ogg, 0:20. These words are in the file.").click()
    source = source_in(chat)
    expect(source.locator("mark")).to_have_text("I say apple")
    expect(source.locator("audio")).to_have_js_property("readyState", 4)
    assert 20 <= source.locator("audio").evaluate("player => player.currentTime") < 21
