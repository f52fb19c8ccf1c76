"""The chat as a person finds it: by roles and labels."""

import base64
import re

from playwright.sync_api import expect

from tests.support import drawn
from tests.support.processes import wait_until

_TRANSFER = """files => {
    const transfer = new DataTransfer();
    for (const {name, mimeType, buffer} of files) {
        const bytes = Uint8Array.from(atob(buffer), (character) => character.charCodeAt(0));
        transfer.items.add(new File([bytes], name, {type: mimeType}));
    }
    return transfer;
}"""


def file(name, data, content_type=""):
    return {"name": name, "mimeType": content_type, "buffer": data}


PICTURE = file("red.png", drawn.png(), "image/png")
NOTES = file("notes.txt", b"The key is under the mat.", "text/plain")


class Chat:
    def __init__(self, page):
        self.page = page
        self.box = page.get_by_role("textbox", name="Message")
        self.uploads = page.get_by_role("list", name="Attachments").get_by_role("listitem")
        self.questions = page.get_by_role("article", name="You")
        self.answers = page.get_by_role("article", name="Assistant")
        self.answer = self.answers.last.locator(".markdown")
        self.threads = page.get_by_role("navigation").locator(".thread-title")
        self.queue = page.get_by_role("region", name="Queued messages")
        self.pending = page.get_by_role("region", name="Not sent yet")
        self.said = page.get_by_role("article").locator(".bubble, .markdown")
        self.picker = page.get_by_role("combobox", name="Model")
        self.dialog = page.get_by_role("dialog")
        self.alert = page.get_by_role("alert")
        self.requests = []
        self._complaints, self._allowed = [], []
        page.on("request", lambda request: self.requests.append(request))
        page.on("pageerror", lambda error: self._complaints.append(str(error)))
        page.on("console", self._on_console)
        # Playwright starts to intercept choosers only some time after it is first asked to.
        page.on("filechooser", lambda chooser: None)

    def allow_failed_requests(self, *causes):
        """Chromium itself logs each refused or dropped request. A cause is a status, or "net::"."""
        self._allowed += [f"Failed to load resource: .*{cause}" for cause in causes]

    @property
    def complaints(self):
        return [
            text for text in self._complaints if not any(re.match(known, text) for known in self._allowed)
        ]

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def upload(self, name):
        return self.uploads.filter(has_text=name)

    def attach(self, *files, wait=True):
        with self.page.expect_file_chooser() as chooser:
            self.button("Attach files").click()
        chooser.value.set_files(files)
        for entry in files if wait else ():
            self.wait_until_attached(entry["name"])

    def wait_until_attached(self, name):
        expect(self.upload(name)).to_have_attribute("data-status", "ready")

    def data_transfer(self, *files):
        encoded = [entry | {"buffer": base64.b64encode(entry["buffer"]).decode()} for entry in files]
        return self.page.evaluate_handle(_TRANSFER, encoded)

    def send(self, text):
        self.box.fill(text)
        self.box.press("Enter")

    def ask(self, text):
        """Sends, and waits until the stored answer is on show."""
        earlier = self.answers.count()
        self.send(text)
        expect(self.button("Regenerate", self.answers.nth(earlier))).to_be_visible()

    def start_held_answer(self, provider):
        provider.hold(2)
        self.send("Count. [[chunks=4]]")
        expect(self.answer).to_have_text("1 2")

    def open(self, title):
        self.threads.filter(has_text=title).click()
        expect(self.page.get_by_role("heading", level=2)).to_contain_text(title)
        expect(self.page.get_by_role("group", name="Messages")).to_have_attribute("aria-busy", "false")

    def change_user(self, name):
        """Away from the chat: the answer to a request of the old session would delete the new cookie."""
        address = self.page.url
        self.page.goto("/page/blank")
        self.page.request.get(f"/sign-in/{name}")
        self.page.goto(address)

    def hold_requests(self, pattern):
        """Gives the list of routes that then wait to be continued."""
        held = []
        self.page.route(pattern, lambda route: held.append(route))
        return held

    @property
    def thread_id(self):
        return self.page.locator("agora-chat").evaluate("chat => chat.threadId")

    def wait_until(self, condition):
        """Lets Playwright deliver its events meanwhile."""
        return wait_until(lambda: self.page.evaluate("0") or condition())

    def methods_sent_to(self, pattern):
        return [request.method for request in self.requests if re.search(pattern, request.url)]

    def _on_console(self, message):
        if message.type in ("error", "warning"):
            self._complaints.append(message.text)
