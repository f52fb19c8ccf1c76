"""Sound and video play in their message, under the strict Content-Security-Policy."""

import pytest
from playwright.sync_api import expect

from tests.browser.chat import file
from tests.support.recordings import recording

pytestmark = pytest.mark.site

_PLAY_FROM_20 = "async player => { player.muted = true; player.currentTime = 20; await player.play(); }"


@pytest.mark.parametrize(("tag", "name", "colours"), [("audio", "a.ogg", ()), ("video", "a.webm", ["red"])])
def test_a_recording_plays_from_any_moment_on_a_phone(visit, server, provider, tag, name, colours):
    chat = visit(server, viewport={"width": 340, "height": 700})
    chat.attach(file(name, recording(name[2:], {20: "apple"}, 40, colours)))
    chat.ask("What is said?")
    assert "[0:20] I say apple." in provider.last.text

    player = chat.page.locator(f".files {tag}")
    expect(player).to_have_attribute("aria-label", name)
    player.evaluate(_PLAY_FROM_20)
    chat.wait_until(lambda: player.evaluate("player => player.currentTime") > 20.1)
    assert player.evaluate("player => player.seekable.end(0)") > 39
    box = player.bounding_box()
    assert 0 <= box["x"] < box["x"] + box["width"] <= 340


def test_one_that_the_browser_cannot_play_is_left_to_download(chat):
    chat.attach(file("a.mov", recording("mov", None, 2, ["red"])))
    chat.ask("What is shown?")
    expect(chat.page.locator(".files video")).to_have_count(0)
    expect(chat.page.get_by_role("link", name="Download a.mov")).to_be_visible()
