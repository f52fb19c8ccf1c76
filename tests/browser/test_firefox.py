"""The main flows in Firefox. Playwright drives only its own build of it, so this uses Selenium."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from tests.browser.conftest import PATIENCE_MS
from tests.support import drawn
from tests.support.processes import wait_until

pytestmark = pytest.mark.site

_SHOWN = """
    const root = document.querySelector("agora-chat")?.shadowRoot;
    return [...(root?.querySelectorAll(arguments[0]) ?? [])].filter((element) => element.checkVisibility());
"""


class Page:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        return wait_until(lambda: self.driver.execute_script(_SHOWN, selector), PATIENCE_MS / 1000, selector)[
            -1
        ]

    def click(self, action):
        self.find(f'[data-action="{action}"]').click()

    def expect(self, selector, *texts):
        script = f"return (() => {{{_SHOWN}}})().map((element) => element.value ?? element.innerText.trim())"
        wait_until(
            lambda: tuple(self.driver.execute_script(script, selector)) == texts,
            PATIENCE_MS / 1000,
            str(texts),
        )

    def attach(self, path):
        root = self.driver.find_element(By.TAG_NAME, "agora-chat").shadow_root
        root.find_element(By.CSS_SELECTOR, "input[type=file]").send_keys(str(path))

    def type(self, *keys):
        self.find("textarea").send_keys(*keys)


@pytest.fixture(scope="module")
def firefox():
    binary = shutil.which(os.environ.get("AGORA_TEST_FIREFOX", "firefox-esr"))
    geckodriver = shutil.which("geckodriver")
    if not (binary and geckodriver):
        pytest.skip("Install `firefox-esr`, or name Firefox with AGORA_TEST_FIREFOX, and `geckodriver`.")
    options = webdriver.FirefoxOptions()
    options.binary_location = binary
    options.add_argument("-headless")
    # A fine pointer that hovers. With no screen, Firefox reports none.
    options.set_preference("ui.primaryPointerCapabilities", 6)
    with webdriver.Firefox(options, webdriver.FirefoxService(geckodriver)) as driver:
        driver.set_window_size(1200, 800)
        yield driver


@pytest.fixture
def page(firefox, server, provider, user):
    firefox.get(f"{server.url}/page/blank")
    firefox.execute_script("sessionStorage.clear()")
    firefox.get(f"{server.url}/sign-in/{user}")
    firefox.get(f"{server.url}/page/chat")
    return Page(firefox)


def test_a_file_and_a_draft_survive_a_reload_and_reach_the_model(page, provider, tmp_path):
    (tmp_path / "red.png").write_bytes(drawn.png())
    provider.reply = ["It is $\\frac{1}{2}$ red.\n\n```python\nprint(1)\n```"]
    page.type("What is this?")
    page.attach(tmp_path / "red.png")
    page.find('.upload[data-status="ready"] canvas')

    page.driver.refresh()
    page.expect("textarea", "What is this?")
    page.find('.upload[data-status="ready"]')
    page.type(Keys.ENTER)

    page.find('[data-action="regenerate"]')
    assert len(provider.last.images) == 1
    assert page.find("mfrac mn:last-child").rect["y"] > page.find("mfrac mn:first-child").rect["y"]
    page.expect(".code pre", "print(1)")
    page.find(".picture").click()
    wait_until(lambda: page.find("#viewer img").get_property("naturalWidth") == 64)


def test_an_answer_is_rejoined_queued_behind_stopped_and_edited(page, provider):
    provider.hold(2)
    page.type("Count. [[chunks=4]]", Keys.ENTER)
    page.expect(".markdown", "1 2")

    page.driver.refresh()
    page.expect(".markdown", "1 2")
    page.type("[[say=Later]]", Keys.ENTER)
    page.expect(".queued-text", "[[say=Later]]")
    page.click("stop")
    page.find('[data-action="resume"]')
    provider.release()
    page.click("resume")
    page.expect(".markdown", "1 2", "Later")

    page.click("edit")
    page.expect("textarea", "[[say=Later]]")
    page.type(" [[say=Changed]]", Keys.ENTER)
    page.expect(".markdown", "1 2", "Changed")
    page.click("new")
    page.expect(".markdown")
    page.find(".thread-title").click()
    page.expect(".markdown", "1 2", "Changed")
