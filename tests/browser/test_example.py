"""The example project's own pages."""

import sys

import pytest
from playwright.sync_api import expect

from example_project.sample_files import SAMPLES
from tests.browser.conftest import PATIENCE_MS
from tests.deployed.demo import Demo

pytestmark = pytest.mark.site


def test_each_sample_is_sent_in_one_click(visit, server, provider):
    chat = visit(server, "/demo/")
    words = {"invoice.pdf": "127 euros", "orders.csv": "Oslo,lantern", "warehouse.log": "pineapple"}
    words |= {"scan.pdf": "Maria Keller", "voice-note.m4a": "Automatic transcript"}

    for name, sample in SAMPLES.items():
        chat.picker.select_option(label="Sees files" if sample.is_picture else "Text only")
        chat.page.get_by_role("button", name=f"{sample.label} {sample.question}").click()

        expect(chat.said).to_have_text([sample.question, "This is the answer."])
        assert len(provider.last.images) == sample.is_picture
        assert words.get(name, sample.question) in provider.last.text
        chat.button("New chat").click()


def test_the_demo_keeps_the_chat_in_its_address(visit, server):
    chat = visit(server, "/demo/")
    chat.ask("First [[say=One]]")
    bookmark = chat.page.url
    chat.button("New chat").click()
    chat.ask("Second [[say=Two]]")

    chat.page.go_back()
    expect(chat.page.get_by_text("Ask about a file")).to_be_visible()
    chat.page.go_back()

    expect(chat.answer).to_have_text("One")
    expect(visit(server, bookmark).answer).to_have_text("One")


def test_the_api_page_needs_no_other_site_and_can_upload_and_send(browser, provider, tmp_path):
    model = provider.model()
    variables = {"AGORA_MODEL": model["NAME"], "AGORA_MODEL_BASE_URL": model["BASE_URL"]}
    command = [sys.executable, "manage.py", "demo", "--port={port}"]
    outside = []
    with Demo(tmp_path, command, **variables) as demo, browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        context.route(
            lambda url: not url.startswith(f"{demo.url}/"),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        page = context.new_page()
        page.goto(f"{demo.url}/api/")
        operation = page.locator(".opblock-post", has=page.locator('[data-path="/agent/attachments"]'))

        operation.get_by_role("button").first.click()
        operation.get_by_role("button", name="Try it out").click()
        operation.locator("input[type=file]").set_input_files(tmp_path / ".demo/word.png")
        operation.get_by_role("button", name="Execute").click()

        expect(operation.locator(".live-responses-table")).to_contain_text('"contentType": "image/png"')

        operation = page.locator(".opblock-post", has=page.locator('[data-path="/agent/chat"]'))
        operation.get_by_role("button").first.click()
        operation.get_by_role("button", name="Try it out").click()
        operation.get_by_role("button", name="Execute").click()
        expect(operation.locator(".live-responses-table")).to_contain_text("event: done")
    assert outside == []
