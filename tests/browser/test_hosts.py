"""The chat in sites that are set up in other ways."""

import json
import struct

import pytest
from playwright.sync_api import expect

from tests.browser.chat import file
from tests.browser.relay import Relay
from tests.browser.sites import NONCE_POLICY, running_site
from tests.support import drawn

pytestmark = pytest.mark.site

HASHED_IMPORTS = """
    from django.contrib.staticfiles.storage import ManifestStaticFilesStorage

    class StaticStorage(ManifestStaticFilesStorage):
        support_js_module_import_aggregation = True
        max_post_process_passes = 10
"""


def catalog(translations):
    """A compiled gettext file, since msgfmt may not be installed."""
    pairs = sorted(({"": "Content-Type: text/plain; charset=UTF-8\n"} | translations).items())
    texts = [text.encode() for column in zip(*pairs, strict=True) for text in column]
    table, position = b"", 28 + 8 * len(texts)
    for text in texts:
        table += struct.pack("<II", len(text), position)
        position += len(text) + 1
    header = struct.pack("<7I", 0x950412DE, 0, len(pairs), 28, 28 + 8 * len(pairs), 0, 0)
    return header + table + b"\0".join(texts) + b"\0"


@pytest.fixture(scope="module")
def other_server(browser, shared_provider, tmp_path_factory):
    """ASGI, anonymous visitors, multipart uploads, one model, nonces, and a second language."""
    folder = tmp_path_factory.mktemp("other")
    messages = folder / "locale/ar/LC_MESSAGES"
    messages.mkdir(parents=True)
    (messages / "django.mo").write_bytes(catalog({"Attach files": "إرفاق", "Remove {name}": "إزالة {name}"}))
    agent = {
        "MODEL": shared_provider.model(),
        "ACTOR_RESOLVER": "agora_agent.actors.session_actor",
        "ATTACHMENTS": {},
    }
    with running_site(
        folder,
        agent,
        kind="uvicorn",
        policy=NONCE_POLICY,
        storage="hashed.StaticStorage",
        files={"hashed.py": HASHED_IMPORTS},
        settings={"LOCALE_PATHS": [str(folder / "locale")]},
        middleware=["django.middleware.locale.LocaleMiddleware"],
    ) as running:
        yield running


def test_an_anonymous_visitor_chats_under_nonces_with_only_hashed_files(visit, other_server, provider):
    chat = visit(other_server, signed_in=False)

    chat.attach(file("red.png", drawn.png(), "image/png"))
    chat.ask("What is this?")
    chat.page.reload()

    expect(chat.answer).to_have_text("This is the answer.")
    assert len(provider.last.images) == 1
    assert chat.methods_sent_to("attachments$") == ["POST"]
    expect(chat.picker).to_be_hidden()
    assert (
        len(chat.methods_sent_to(r"/static/.*\.\w{12}\.(js|css)$"))
        == len(chat.methods_sent_to("/static/"))
        > 20
    )


def test_a_multipart_upload_starts_again_after_a_dropped_connection(visit, other_server):
    with Relay(other_server) as relay:
        chat = visit(other_server, through=relay)
        chat.allow_failed_requests("net::")
        expect(chat.page.get_by_text("Your chats will be listed here.")).to_be_visible()
        relay.go_down_after(200_000)
        chat.attach(file("photo.jpg", drawn.noisy_photo(1_000_000), "image/jpeg"), wait=False)
        expect(chat.uploads).to_contain_text("Reconnecting")

        relay.come_back()

        chat.wait_until_attached("photo.jpg")


def test_the_words_and_their_direction_follow_the_sites_language(visit, other_server):
    chat = visit(other_server, locale="ar")
    expect(chat.button("إرفاق")).to_be_visible()

    chat.page.locator("input[type=file]").set_input_files(file("a.txt", b"text", "text/plain"))

    expect(chat.button("إزالة a.txt")).to_be_visible()
    assert (
        chat.page.get_by_role("navigation").bounding_box()["x"]
        > chat.page.locator("textarea").bounding_box()["x"]
    )


def test_the_tags_options_and_the_theme_variables_apply(chat, visit, server):
    chat.ask("Hello")
    thread_id = chat.thread_id
    expect(chat.page.locator("#frame")).to_have_css("background-color", "rgb(255, 255, 255)")

    fixed = visit(server, f"/page/fixed?id={thread_id}")

    expect(fixed.answer).to_have_text("This is the answer.")
    expect(fixed.page.get_by_role("navigation")).to_be_hidden()
    expect(fixed.button("Regenerate")).to_be_visible()
    for way_out in ("New chat", "Fork a new chat from here"):
        expect(fixed.button(way_out)).to_have_count(0)
    expect(fixed.page.locator("#frame")).to_have_css("background-color", "rgb(23, 25, 30)")
    fixed.page.evaluate("document.body.style.setProperty('--agora-background', 'rgb(1, 2, 3)')")
    expect(fixed.page.locator("#frame")).to_have_css("background-color", "rgb(1, 2, 3)")


def test_a_thread_that_is_given_and_empty_is_a_new_chat(chat, provider):
    chat.ask("About the first customer")
    chat.box.fill("A draft about them")

    chat.page.goto("/page/fixed?id=")

    expect(chat.page.get_by_text("How can I help?")).to_be_visible()
    expect(chat.box).to_have_value("")
    chat.ask("About the second")
    assert "first customer" not in provider.last.text


def test_a_given_thread_that_cannot_be_opened_says_so(visit, server):
    sent = server.client("someone-else").post(
        "chat", json={"message": "Private"}, headers={"Accept": "application/json"}
    )

    for thread_id in (sent.json()["threadId"], "not an id"):
        chat = visit(server, f"/page/fixed?id={thread_id}")
        chat.allow_failed_requests(404)

        expect(chat.alert).to_contain_text("That chat could not be opened")
        expect(chat.said).to_have_count(0)
        expect(chat.box).not_to_be_editable()
        chat.page.locator("agora-chat").evaluate("chat => chat.compose({text: 'Hello'})")
        expect(chat.button("Send")).to_be_disabled()
        assert chat.page.locator("agora-chat").evaluate("chat => chat.submit()") is False


def test_the_pages_context_reaches_the_model(visit, server, provider):
    chat = visit(server, "/page/context?ticket=T-77")

    chat.ask("Where am I?")
    assert "T-77" in json.dumps(provider.last.body)
    chat.page.locator("agora-chat").evaluate("chat => chat.pageContext = {tab: 'billing-tab'}")
    chat.ask("And now?")
    assert "billing-tab" in json.dumps(provider.last.body)


def test_a_chat_that_the_page_moves_keeps_its_answer(chat, provider):
    provider.hold(1)
    chat.send("[[chunks=3]]")
    expect(chat.answer).to_have_text("1")

    chat.page.locator("agora-chat").evaluate("chat => document.body.append(chat)")
    provider.release()

    expect(chat.answer).to_have_text("1 2 3")


def test_a_visitor_who_must_sign_in_is_told_so_until_they_have(visit, server, user):
    chat = visit(server, signed_in=False)
    chat.allow_failed_requests(401)

    expect(chat.alert).to_have_text("Sign in to chat.")

    chat.page.request.get(f"/sign-in/{user}")
    chat.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(chat.alert).to_have_count(0)


def test_the_client_module_works_alone_with_a_token(visit, server, provider, user):
    page = visit(server, "/page/blank", signed_in=False).page
    script = """async (token) => {
        const {AgentClient, AgentError} = await import("/static/agora_agent/client/index.js");
        const headers = async () => ({Authorization: `Token ${token}`});
        const client = new AgentClient({baseUrl: "/agent", headers, chunkBytes: 4});
        const progress = [];
        const onProgress = (part) => progress.push(part);
        const attachment = await client.upload(new File(["ten bytes!"], "a.txt"), {onProgress});
        const {frames} = await client.send({message: "[[chunks=3]]", attachments: [attachment]});
        const all = await Array.fromAsync(frames);
        const rejoined = await Array.fromAsync(client.stream(all[0].runId));
        const refusal = await client.upload(new File([], "empty.txt"))
            .catch((error) => error instanceof AgentError && error.code);
        return {progress: [...new Set(progress)], all, rejoined, refusal};
    }"""

    result = page.evaluate(script, server.site.token(user))

    assert result["progress"] == [0.4, 0.8, 1]
    assert "".join(frame.get("text", "") for frame in result["all"]) == "1 2 3 "
    assert result["rejoined"] == result["all"]
    assert result["refusal"] == "empty_file"
    assert "ten bytes!" in provider.last.text
