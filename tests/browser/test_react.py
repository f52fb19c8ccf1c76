"""The React example, built as its package.json says and driven in Chromium."""

import json
import os
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from tests.browser.chat import NOTES, PICTURE
from tests.browser.relay import Relay
from tests.browser.sites import running_site
from tests.support.processes import ROOT, wait_until

MODULES = ROOT / "tests/js/node_modules"
EXAMPLE = ROOT / "example_project/react"


@pytest.fixture(scope="module")
def react_server(browser, shared_provider, tmp_path_factory):
    if not (shutil.which("node") and (MODULES / "@ai-sdk").exists()):
        pytest.skip("React is not installed; run `npm install --no-package-lock` in tests/js")
    folder = tmp_path_factory.mktemp("site")
    app = shutil.copytree(EXAMPLE, folder / "react", ignore=shutil.ignore_patterns("node_modules"))
    package = json.loads((app / "package.json").read_text())
    ours = package["dependencies"].pop("agora-agent").removeprefix("file:")
    installed = json.loads((MODULES.parent / "package.json").read_text())["dependencies"]
    assert package["dependencies"].items() <= installed.items()
    shutil.copytree(EXAMPLE / ours, app / "node_modules/agora-agent")
    paths = {"NODE_PATH": str(MODULES), "PATH": f"{MODULES / '.bin'}:{os.environ['PATH']}"}
    subprocess.run(
        ["npm", "run", "--silent", "build"], cwd=app, env=os.environ | paths, check=True, timeout=200
    )
    agent = {
        "AGENT": "tests.protocols.helpdesk.agent",
        "MODEL": shared_provider.model(),
        "ATTACHMENTS": {"RESUMABLE": True},
    }
    # Zod, inside the AI SDK, tries `eval`.
    with running_site(folder, agent, policy="default-src 'self' 'unsafe-eval'") as running:
        shutil.copytree(folder / "static/react", folder / "collected/react", dirs_exist_ok=True)
        yield running


def send(page, text):
    page.get_by_label("Message").fill(text)
    page.get_by_role("button", name="Send").click()


def test_use_chat_takes_an_upload_a_reload_and_an_approval(visit, react_server, provider, user):
    page = visit(react_server, "/static/react/index.html").page
    messages = page.get_by_role("article")
    page.get_by_label("Attach").set_input_files(PICTURE)
    expect(page.get_by_role("listitem")).to_contain_text("red.png ready")
    provider.hold()
    send(page, "What is this?")
    expect(messages).to_have_text(["What is this?", "This"])
    assert "image/png" in [part.media_type for part in provider.requests[-1].messages[-1].parts]

    page.reload()
    expect(messages).to_have_text(["What is this?", "This"])
    expect(page.get_by_alt_text("red.png")).to_have_js_property("naturalWidth", 64)
    provider.release()
    expect(messages).to_have_text(["What is this?", "This is the answer."])

    send(page, "[[call=refund arg_number=7 say=Refunded]]")
    page.get_by_role("button", name="Approve").click()
    expect(messages.last).to_contain_text("output-available Refunded")
    send(page, "[[call=draw_chart]]")
    expect(page.get_by_alt_text("chart.png")).to_have_js_property("naturalWidth", 64)

    expect(messages.last).to_contain_text("This is the answer.")
    provider.hold()
    send(page, "[[chunks=5]]")
    expect(messages.last).to_have_text("1")
    page.get_by_role("button", name="Stop").click()
    history = f"vercel/{page.url.partition('#')[2]}"
    client = react_server.client(user)
    wait_until(lambda: client.get(history).json()[-1]["metadata"].get("status") == "cancelled")
    expect(messages.last).to_contain_text("This answer was stopped.")
    page.reload()
    expect(messages.last).to_contain_text("This answer was stopped.")


def test_a_refused_message_comes_back_with_its_files(visit, react_server, user):
    chat = visit(react_server, "/static/react/index.html")
    chat.allow_failed_requests(403, 404)
    page, client = chat.page, react_server.client(user)
    page.get_by_label("Attach").set_input_files([PICTURE, NOTES])
    expect(page.get_by_role("listitem")).to_contain_text(["red.png ready", "notes.txt ready"])
    (gone,) = (file for file in client.get("attachments").json() if file["name"] == "red.png")
    client.delete(f"attachments/{gone['mediaId']}").raise_for_status()

    send(page, "What are these?")
    expect(page.get_by_role("listitem")).to_contain_text(["red.png failed", "notes.txt ready"])
    expect(page.get_by_label("Message")).to_have_value("What are these?")
    expect(page.get_by_role("article")).to_have_count(0)

    page.get_by_role("button", name="Remove").first.click()
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_role("article")).to_have_text(["notes.txtWhat are these?", "This is the answer."])


def test_a_send_that_fails_on_the_network_comes_back_and_is_taken_once(visit, react_server, provider):
    chat = visit(react_server, "/static/react/index.html")
    chat.allow_failed_requests("net::", 502)
    page = chat.page

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    failures = {
        "could not be reached": lose_the_answer,
        "not answering just now": lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"),
    }
    page.get_by_label("Message").fill("Is it lost?")
    for words, fail in failures.items():
        page.route("**/agent/vercel", fail, times=1)
        page.get_by_role("button", name="Send").click()
        expect(chat.alert).to_contain_text(words)
        expect(page.get_by_label("Message")).to_have_value("Is it lost?")
        expect(page.get_by_role("article")).to_have_count(0)

    page.get_by_role("button", name="Send").click()
    expect(page.get_by_role("article")).to_have_text(["Is it lost?", "This is the answer."])
    expect(chat.alert).to_have_count(0)
    assert len(provider.requests) == 1


def test_a_cut_answer_is_marked_and_can_be_caught_up_with(visit, react_server, provider):
    with Relay(react_server) as relay:
        chat = visit(react_server, "/static/react/index.html", through=relay)
        chat.allow_failed_requests("net::")
        page, messages = chat.page, chat.page.get_by_role("article")
        provider.hold()
        send(page, "Hello")
        expect(messages.last).to_have_text("This")
        relay.go_down()
        expect(messages.last).to_contain_text("This answer broke off.")
        expect(chat.alert).to_contain_text("The connection was lost.")

        relay.come_back()
        provider.release()
        chat.button("Load the chat again").click()
        expect(messages).to_have_text(["Hello", "This is the answer."])

        send(page, "[[chunks=5 cut=2]]")
        expect(messages.last).to_contain_text(re.compile("This answer (broke off|was cut short)"))


def test_an_approval_is_not_offered_once_the_chat_has_gone_on(visit, react_server):
    chat = visit(react_server, "/static/react/index.html")
    send(chat.page, "[[call=refund arg_number=7]]")
    expect(chat.button("Approve")).to_be_visible()
    send(chat.page, "Never mind")
    expect(chat.page.get_by_role("article").nth(1)).to_contain_text("not run")
    expect(chat.button("Approve")).to_have_count(0)
