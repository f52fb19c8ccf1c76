import pytest
from playwright.sync_api import expect

from tests.browser.chat import PICTURE, file
from tests.support import drawn

pytestmark = pytest.mark.site


def test_an_answer_is_markdown_while_it_streams_and_after(chat, provider):
    provider.reply = ["**Bold** start", " and more.\n\n| a | b |\n|---|--:|\n| 1 | 2 |\n"]
    provider.hold(1)

    chat.send("Go.")

    expect(chat.answer.locator("strong")).to_have_text("Bold")
    provider.release()
    expect(chat.button("Regenerate")).to_be_visible()
    expect(chat.answer.get_by_role("cell", name="2")).to_have_attribute("align", "right")


def test_arithmetic_maths_code_and_addresses_come_through_whole(chat, provider):
    chat.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    code = 'def total(a):\n    return "<b>" * a'
    provider.reply = [
        "2*3*4 = 24, for $5 and $10. See https://example.com/a_b.\n\n"
        f"\\[ \\frac{{a}}{{b}} \\]\n\n```python\n{code}\n```\n\n| a |\n|---|\n| one<br>two |"
    ]

    chat.ask("Go.")

    expect(chat.answer).to_contain_text("2*3*4 = 24, for $5 and $10.")
    expect(chat.answer.get_by_role("link")).to_have_attribute("href", "https://example.com/a_b")
    above, below = (part.bounding_box() for part in chat.answer.locator("mfrac mi").all())
    assert above["y"] < below["y"]
    assert chat.answer.get_by_role("cell").inner_text() == "one\ntwo"
    colours = chat.answer.locator("pre span").evaluate_all("all => all.map(s => getComputedStyle(s).color)")
    assert len(set(colours)) > 2
    chat.button("Copy code").click()
    expect(chat.page.locator("#announcer")).to_contain_text("Copied.")
    assert chat.page.evaluate("navigator.clipboard.readText()") == code


def test_on_a_phone_a_long_formula_shows_every_digit(visit, server, provider):
    chat = visit(server, viewport={"width": 360, "height": 700})
    tex = r"10000 \times (1 + 0.05 / 12)^{120} = 10000 \times 1.647009 \approx 16{,}470.09"
    provider.reply = f"CO$_2$ costs ${tex}$ in all.\n\n$${tex}$$"

    chat.ask("Go.")

    expect(chat.answer.locator("math")).to_have_count(3)
    edge = chat.answer.evaluate("answer => answer.getBoundingClientRect().right")
    ends = chat.answer.locator("mn").evaluate_all("all => all.map(n => n.getBoundingClientRect().right)")
    assert max(ends) <= edge


def test_try_again_continues_an_answer_that_could_not_be_continued(chat, provider):
    provider.reply, provider.ending = "The first half", "length"
    chat.ask("Go.")
    provider.fail(400)
    chat.button("Continue").click()
    expect(chat.alert).to_contain_text("The model could not answer")
    provider.reply, provider.ending = " and the rest.", None

    chat.button("Try again").click()

    expect(chat.said).to_have_text(["Go.", "The first half and the rest."])


def test_a_double_click_counts_once(chat, provider):
    provider.hold(2)
    chat.box.fill("Count. [[chunks=4]]")

    chat.button("Send").dblclick(delay=100)
    expect(chat.answer).to_have_text("1 2")
    provider.release()
    chat.button("Regenerate").dblclick(delay=100)

    provider.wait_for(2)
    expect(chat.button("Regenerate")).to_be_visible()
    assert chat.methods_sent_to("/agent/chat") == ["POST", "POST"]
    expect(chat.alert).to_have_count(0)


def test_an_answer_that_was_cut_off_is_continued_in_its_bubble(chat, provider):
    provider.reply, provider.ending = "The first half", "length"
    chat.ask("Go.")
    expect(chat.answers).to_contain_text("reached the model's limit on length")
    provider.reply, provider.ending = " and the rest.", None

    chat.button("Continue").click()

    expect(chat.said).to_have_text(["Go.", "The first half and the rest."])
    expect(chat.button("Regenerate")).to_be_visible()
    expect(chat.button("Continue")).to_be_hidden()


def test_a_failed_regenerate_keeps_the_answer_and_try_again_asks_again(chat, provider):
    chat.ask("Hello")
    provider.fail(400)
    chat.button("Regenerate").click()
    expect(chat.alert).to_contain_text("The model could not answer")
    expect(chat.said).to_have_text(["Hello", "This is the answer."])
    provider.reply = "Another."

    chat.button("Try again").click()

    expect(chat.said).to_have_text(["Hello", "Another."])


def test_text_that_is_not_rendered_yet_continues_its_line_and_no_further(chat):
    frames = [
        'event: meta\ndata: {"runId":"run","threadId":"thread"}',
        'id: 1\ndata: {"kind":"text","text":"# A "}',
        'event: html\ndata: {"html":"<h1>A</h1>"}',
        'id: 2\ndata: {"kind":"text","text":"title\\n\\nA <i>paragraph"}',
    ]
    # When the server renders depends on the clock, so this stream is written out.
    chat.page.route("**/agent/chat?*", lambda route: route.fulfill(body="\n\n".join([*frames, ""])))
    rejoins = []
    chat.page.route("**/stream?*", lambda route: rejoins.append(route))

    chat.send("Go.")

    expect(chat.answer.locator("h1, p")).to_have_text(["A title", "A <i>paragraph"])
    assert "after=2" in chat.wait_until(lambda: rejoins)[0].request.url


def test_markup_in_names_messages_and_answers_stays_text(chat, provider, server):
    markup = "<img src=x onerror=alert(1)><b>{name}"
    provider.reply = (
        f"{markup} <script>alert(1)</script> ![leak]({server.url}/leak.png) [run](javascript:alert(1))"
    )
    chat.picker.select_option(label="Text only")
    chat.attach(file(f"{markup}.txt", b"text", "text/plain"), file(f"{markup}.png", drawn.png(), "image/png"))

    chat.ask(markup)

    for shown in (chat.said.first, chat.answer, chat.threads, chat.page.get_by_role("heading", level=2)):
        expect(shown).to_contain_text(markup)
    expect(chat.questions.get_by_role("link").first).to_contain_text(f"{markup}.txt")
    expect(chat.answers.locator(".notice")).to_contain_text(f"The model did not see {markup}.png.")
    expect(chat.answer).to_contain_text("<script>alert(1)</script>")
    chat.button("Recent uploads").click()
    expect(chat.page.get_by_role("dialog")).to_contain_text(f"{markup}.txt")
    expect(chat.page.locator("b, [onerror], .markdown :is(img, script), [href^=javascript]")).to_have_count(0)
    assert chat.methods_sent_to("leak") == []


def test_the_picked_model_answers_and_a_note_says_what_it_did_not_get(chat, provider):
    chat.attach(PICTURE)
    chat.ask("What is this?")
    expect(chat.answers.locator(".notice")).to_have_count(0)
    chat.picker.select_option(label="Text only")

    chat.ask("And now?")
    chat.page.reload()

    assert provider.last.model == "plain"
    expect(chat.answers.last.locator(".notice")).to_have_text(
        "The model did not see red.png. This model cannot read this kind of file."
    )
    expect(chat.picker.locator("option:checked")).to_have_text("Text only")
    chat.ask("Once more?")
    expect(chat.answers.locator(".notice")).to_have_count(1)
    expect(chat.answers.last.get_by_title("The model that answered")).to_have_text("plain")


def test_stop_keeps_the_partial_answer_and_regenerate_replaces_it(chat, provider):
    chat.start_held_answer(provider)

    chat.button("Stop").click()

    expect(chat.answers).to_contain_text("You stopped this answer.")
    expect(chat.answer).to_have_text("1 2")
    provider.release()
    chat.button("Regenerate").click()
    expect(chat.answers.locator(".markdown")).to_have_text(["1 2 3 4"])
    expect(chat.questions).to_have_count(1)


def test_a_failed_turn_can_be_tried_again_even_after_a_reload(chat, provider):
    provider.fail(400)
    chat.send("Hello?")
    expect(chat.alert).to_contain_text("The model could not answer")

    chat.page.reload()
    chat.button("Try again").click()

    expect(chat.said).to_have_text(["Hello?", "This is the answer."])
    expect(chat.alert).to_have_count(0)


def test_editing_replaces_what_followed_and_keeps_the_files_and_the_draft(chat, provider):
    chat.attach(PICTURE)
    chat.ask("First")
    chat.ask("Second")
    chat.box.fill("Half a thought")

    chat.button("Edit", chat.questions.first).click()
    expect(chat.box).to_have_value("First")
    chat.send("Edited [[say=Again]]")

    expect(chat.said).to_have_text(["Edited [[say=Again]]", "Again"])
    assert len(provider.last.images) == 1
    expect(chat.box).to_have_value("Half a thought")


def test_a_long_answer_is_followed_until_the_reader_scrolls_up(chat, provider):
    provider.reply = ["A line.\n\n" * 60 + "Middle.\n\n", "A line.\n\n" * 60 + "End."]
    provider.hold(1)
    chat.send("Go.")
    expect(chat.answer.get_by_text("Middle.")).to_be_in_viewport()

    chat.page.get_by_role("group", name="Messages").press("Home")
    expect(chat.questions).to_be_in_viewport()
    provider.release()

    expect(chat.button("Regenerate")).to_be_visible()
    expect(chat.questions).to_be_in_viewport()
    chat.button("Go to the latest message").click()
    expect(chat.answer.get_by_text("End.")).to_be_in_viewport()


def test_a_long_paste_is_folded_and_unfolds_in_place(chat):
    chat.ask("\n".join(f"Line {number}" for number in range(80)))
    bubble = chat.questions.locator(".bubble")
    assert bubble.bounding_box()["height"] < 400

    chat.button("Show all").click()

    expect(chat.button("Go to the latest message")).to_be_visible()
    assert bubble.bounding_box()["height"] > 1500
    assert bubble.bounding_box()["y"] > 0
