"""The admin in Chromium, under a policy that allows nothing inline and nothing from elsewhere."""

import pytest
from playwright.sync_api import expect

from tests.browser.sites import running_site
from tests.support import drawn

POLICY = "default-src 'self'"
MARKUP = "<img src=x onerror=alert(1)>"
URLS = """
    from django.conf import settings
    from django.contrib import admin
    from django.views import static
    from tests.support.host.urls import *

    urlpatterns[:0] = [
        path("admin/", admin.site.urls),
        path("static/<path:path>", static.serve, {"document_root": settings.STATIC_ROOT}),
        path("favicon.ico", lambda request: HttpResponse(status=204)),
    ]
"""


@pytest.fixture(scope="module")
def admin_server(browser, shared_provider, tmp_path_factory):
    agent = {
        "MODEL": shared_provider.model(),
        "ATTACHMENTS": {"RESUMABLE": True},
        "TRACING": {"LOG_DATA": True},
    }
    options = {"policy": POLICY, "apps": ["django.contrib.admin"], "files": {"site_urls.py": URLS}}
    folder = tmp_path_factory.mktemp("site")
    with running_site(folder, agent, **options) as running:
        yield running


@pytest.fixture
def open_admin(admin_server, visit, user):
    """After `user` has asked about a picture and a table, and left one file unsent."""
    client = admin_server.client(user)
    files = {f"{MARKUP}.png": drawn.png(), "table.csv": b"a,b\n1,2\n", "unsent.png": drawn.png()}
    ids = [client.post("attachments", files={"file": file}).json()["mediaId"] for file in files.items()]
    body = {"message": f"What is {MARKUP}?", "attachments": [{"mediaId": media_id} for media_id in ids[:2]]}
    assert "event: done" in client.post("chat", json=body).text
    admin_server.site.sql(
        "update auth_user set is_staff = true, is_superuser = true where username = %s", user
    )
    return lambda model, **options: (
        visit(admin_server, f"/admin/agora_agent/{model}/?q={user}", **options).page
    )


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
def test_the_trace_viewer_draws_a_picture_with_its_text(open_admin, width, scheme):
    page = open_admin("trace", viewport={"width": width, "height": 800}, color_scheme=scheme)
    page.locator("#result_list tbody th a").click()

    question = page.get_by_role("article").filter(has=page.get_by_role("heading", name="User"))
    text, picture = question.get_by_text(f"What is {MARKUP}?"), question.get_by_role("img")
    picture.scroll_into_view_if_needed()
    expect(picture).to_have_js_property("naturalWidth", 64)
    expect(question.get_by_role("listitem")).to_contain_text(["Sent inline", "Sent as text"])
    words, image = text.bounding_box(), picture.bounding_box()
    assert (image["x"] >= words["x"] + words["width"]) == (width > 1000)
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    page.locator(".object-tools").get_by_role("link", name="Thread").click()
    expect(page.get_by_role("article")).to_have_count(2)


def test_deleting_a_selection_keeps_what_is_in_use(open_admin):
    page = open_admin("media")
    page.locator("#action-toggle").check()
    page.locator("select[name=action]").select_option("delete_selected")
    page.locator("button[name=index]").click()
    expect(page.locator("#agora-deletable li")).to_contain_text(["unsent.png"])
    expect(page.locator("#agora-kept li")).to_have_count(2)

    page.get_by_role("button", name="Yes, I’m sure").click()
    expect(page.get_by_text("Successfully deleted 1 media.")).to_be_visible()
    expect(page.locator("#result_list .field-file")).to_have_text(["table.csv", f"{MARKUP}.png"])


@pytest.mark.parametrize("model", ["media", "thread", "trace", "usage"])
def test_every_column_is_in_view_on_a_laptop(open_admin, admin_server, user, model):
    unfinished = {"filename": f"{'long' * 20}.png", "contentType": "image/png", "size": 1000}
    admin_server.client(user).post("attachments/uploads", json=unfinished).raise_for_status()
    page = open_admin(model, viewport={"width": 1280, "height": 800})
    expect(page.locator("#result_list")).to_be_visible()
    assert page.locator(".results").evaluate_all(
        "all => all.every(one => one.scrollWidth <= one.clientWidth)"
    )
