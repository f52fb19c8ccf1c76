"""The example helpdesk, as a customer and then as staff."""

import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.browser.chat import NOTES, PICTURE, Chat
from tests.browser.conftest import PATIENCE_MS
from tests.deployed.test_helpdesk import helpdesk_server
from tests.support.processes import HOST

pytestmark = pytest.mark.site


def test_a_customer_opens_tickets_and_staff_bill_and_erase_them(browser, provider, tmp_path):
    with (
        helpdesk_server(tmp_path, provider) as server,
        browser.new_context(base_url=f"http://{HOST}:{server.port}") as context,
    ):
        context.set_default_timeout(PATIENCE_MS)
        chat = Chat(page := context.new_page())
        page.goto("/")
        chat.button("As a customer of Acme").click()
        for file in (PICTURE, NOTES):
            page.get_by_label("Subject").fill(f"About {file['name']}")
            page.locator("input[type=file]").set_input_files(file)
            # The first of two clicks reaches the server, whose answer the browser drops.
            page.evaluate(
                "fetch('/', {method: 'POST', body: new FormData(document.forms[0])}).then(() => {})"
            )
            chat.button("Open a ticket").click()
            chat.ask("Help")
            page.go_back()
        expect(page.get_by_role("listitem")).to_have_text(["About red.png", "About notes.txt"])

        page.goto("/admin/")
        chat.button("As staff, to the admin").click()
        page.get_by_role("link", name="Usage").click()
        by_account = page.locator("#agora-totals tr", has=page.get_by_role("link", name="acme", exact=True))
        expect(by_account.get_by_role("cell").first).to_have_text("2")

        page.goto("/admin/auth/user/1/delete/")
        expect(page.locator("#content")).to_contain_text("Uploaded files: 4")
        expect(page.locator("#content")).not_to_contain_text("stay")
        chat.button("Yes, I’m sure").click()
        expect(page.locator(".messagelist li")).to_have_text(
            ["The user “customer-of-acme” was deleted successfully."]
        )
        # What stays is the text of the tenant's policies, which were never the customer's.
        with closing(sqlite3.connect(tmp_path / "data/db.sqlite3")) as database:
            left = dict(database.execute("select id, name from agora_agent_media"))
        assert sorted(left.values()) == ["returns.md", "warranty.pdf"]
        stored = [path.name for path in (tmp_path / "data/files").rglob("*") if path.is_file()]
        assert all(name.startswith(tuple(left)) for name in stored)

        page.goto("/admin/agora_agent/usage/?q=acme")
        expect(by_account.get_by_role("cell").first).to_have_text("2")
