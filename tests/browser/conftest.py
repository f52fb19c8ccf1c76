"""One browser and one site for the package. Playwright's event loop ends with it, before other tests run."""

import contextlib
import os
import shutil
import uuid

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.chat import Chat
from tests.browser.relay import Relay
from tests.browser.sites import page_with, running_site
from tests.support.fixtures import show_logs_on_failure
from tests.support.provider import Provider

MAX_BYTES = 5 * 1024 * 1024
PATIENCE_MS = int(os.environ.get("AGORA_TEST_PATIENCE_MS", "45000"))
_CHROMIUM_SWITCHES = [
    # An emulated GPU, and the address bar of each window, take more CPU than the tests do.
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,"
    # This switch replaces Playwright's own. Of its list, these drop early input or call out.
    "PaintHolding,AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,"
    "AimEnabled,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch",
]


@pytest.fixture(scope="package")
def browser():
    path = shutil.which(os.environ.get("AGORA_TEST_CHROMIUM", "chromium"))
    if path is None:
        pytest.skip("Chromium is not installed. Install `chromium`, or name it with AGORA_TEST_CHROMIUM.")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=_CHROMIUM_SWITCHES)
        yield chromium
        chromium.close()


@pytest.fixture(scope="package")
def shared_provider():
    with Provider() as running:
        yield running


@pytest.fixture
def provider(shared_provider):
    shared_provider.requests.clear()
    yield shared_provider
    shared_provider.release()
    shared_provider.reset()


@pytest.fixture(scope="package")
def server(browser, shared_provider, tmp_path_factory):
    """Resumable uploads, and two models."""
    agent = {
        "MODEL": shared_provider.model(LABEL="Sees files"),
        "MODELS": {"plain": shared_provider.model(NAME="openai-chat:plain", LABEL="Text only", ACCEPTS=[])},
        "TRANSCRIBER": shared_provider.transcriber(),
        "ATTACHMENTS": {"RESUMABLE": True, "MAX_BYTES": MAX_BYTES, "MAX_PER_MESSAGE": 4},
    }
    files = {
        "templates/fixed.html": page_with(
            "{% agora_chat thread=request.GET.id sidebar=False theme='dark' %}"
        ),
        "templates/context.html": page_with("{% agora_chat page_context=request.GET.dict %}"),
    }
    with running_site(tmp_path_factory.mktemp("site"), agent, files=files) as running:
        yield running


@pytest.fixture
def relay(server):
    with Relay(server) as running:
        yield running


@pytest.fixture
def user():
    return uuid.uuid4().hex


@pytest.fixture
def visit(request, browser, provider, user):
    """`visit(server, path, **context_options)` gives a `Chat`, whose console must stay clean."""
    chats = []

    def open_page(server, path="/page/chat", *, through=None, signed_in=True, **options):
        show_logs_on_failure(request, server.site)
        options = {"base_url": (through or server).url, "reduced_motion": "reduce", **options}
        context = contexts.enter_context(contextlib.closing(browser.new_context(**options)))
        context.set_default_timeout(PATIENCE_MS)
        if signed_in:
            context.request.get(f"/sign-in/{user}")
        chats.append(Chat(context.new_page()))
        chats[-1].page.goto(path)
        return chats[-1]

    with contextlib.ExitStack() as contexts:
        yield open_page
        complaints = [complaint for chat in chats for complaint in chat.complaints]
    assert complaints == []


@pytest.fixture
def second_tab(chat):
    """`second_tab()` opens the chat again in the same browser."""
    tabs = []

    def open_tab():
        tabs.append(Chat(chat.page.context.new_page()))
        tabs[-1].page.goto("/page/chat")
        return tabs[-1]

    yield open_tab
    assert [complaint for tab in tabs for complaint in tab.complaints] == []


@pytest.fixture
def chat(visit, server):
    return visit(server)
