"""Every route as another actor, as nobody, and without a CSRF token."""

import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.urls import resolve
from rest_framework.permissions import BasePermission

from agora_agent import Actor, urls
from agora_agent.models import Media, Message, Thread, ToolCall
from tests.support import drawn
from tests.support.client import Turn, refusal

TUS = {"Tus-Resumable": "1.0.0", "Upload-Offset": "0", "Upload-Length": "5"}
OPEN = {"filename": "a.txt", "contentType": "text/plain", "size": 5}
# Routes that name something of the owner's.
OWNED = [
    ("GET", "attachments/{media}", None),
    ("DELETE", "attachments/{media}", None),
    ("GET", "attachments/{media}/content", None),
    ("GET", "attachments/{media}/reading", None),
    ("GET", "threads/{thread}/summary", None),
    ("GET", "threads/{thread}/files/{media}", None),
    ("POST", "tool-call/approve", {"toolCallId": "{call}"}),
    ("POST", "tool-call/reject", {"toolCallId": "{call}"}),
    ("POST", "chat", {"message": "Hi", "threadId": "{thread}"}),
    ("POST", "chat", {"regenerate": True, "threadId": "{thread}"}),
    ("GET", "chat/{run}/stream", None),
    ("POST", "chat/{run}/cancel", None),
    ("GET", "threads/{thread}", None),
    ("PATCH", "threads/{thread}", {"title": "Mine"}),
    ("DELETE", "threads/{thread}", None),
    ("POST", "threads/{thread}/fork-from/{message}", None),
    ("DELETE", "threads/{thread}/from/{message}", None),
    ("POST", "threads/{thread}/versions", {"messageId": "{message}", "index": 0}),
    ("GET", "threads/{thread}/queue", None),
    ("DELETE", "threads/{thread}/queue", None),
    ("POST", "threads/{thread}/queue/resume", None),
    ("PATCH", "queue/{queued}", {"message": "Mine"}),
    ("DELETE", "queue/{queued}", None),
    ("POST", "attachments/uploads/{upload}/complete", None),
    ("DELETE", "attachments/uploads/{upload}", None),
    ("HEAD", "uploads/{upload}", None),
    ("PATCH", "uploads/{upload}", "a"),
    ("DELETE", "uploads/{upload}", None),
]
UNOWNED = [
    ("GET", "config", None),
    ("GET", "models", None),
    ("GET", "attachments", None),
    ("POST", "attachments", None),
    ("POST", "attachments/uploads", OPEN),
    ("POST", "uploads", None),
    ("GET", "threads", None),
    ("POST", "chat", {"message": "Hi"}),
    ("POST", "vercel", {}),
    ("GET", "vercel/chat", None),
    ("GET", "vercel/chat/stream", None),
    ("POST", "ag-ui", {}),
]


@pytest.fixture
def owned(host, alice, provider):
    """Ids of Alice's, with a turn running and a message queued."""
    host.agent(MODEL=provider.model())
    host.attachments(RESUMABLE=True)
    provider.hold()
    turn = alice.start("Look", alice.upload())
    turn.until("text")
    asking = Thread.objects.create(owner_id=alice.actor.id, awaits_approval=True).messages.create(position=1)
    yield {
        "call": str(asking.calls.create(position=0, state="awaiting_approval").pk),
        "media": alice.upload(),
        "upload": alice.post("attachments/uploads", OPEN).json()["mediaId"],
        "thread": turn.thread_id,
        "run": turn.run_id,
        "message": alice.messages(turn.thread_id)[0]["id"],
        "queued": alice.try_send("Next", thread=turn.thread_id).json()["messageId"],
    }
    provider.release()
    assert turn.kinds[-1] == "done"
    assert "cancelled" not in turn.kinds


def call(client, route, ids, **headers):
    method, path, body = route
    text = re.sub(r"\{(\w+)\}", lambda name: ids[name[1]], json.dumps(body)) if body else ""
    path = f"/agent/{path.format(**ids)}"
    content_type = "application/offset+octet-stream" if "/agent/uploads" in path else "application/json"
    headers = {"Accept": "text/event-stream", **TUS, **headers}
    return client.generic(method, path, text, headers=headers, CONTENT_TYPE=content_type)


def outcome(route, response):
    return response.status_code if route[0] == "HEAD" else refusal(response)[0]


def everything():
    return [list(model.objects.order_by("pk").values()) for model in (Media, Thread, Message, ToolCall)]


def test_the_table_has_every_route():
    ids = dict.fromkeys(["media", "thread", "run", "message", "queued", "upload"], "x")
    tried = {(resolve(f"/agent/{path.format(**ids)}").func, method) for method, path, _ in OWNED + UNOWNED}
    for pattern in urls.urlpatterns:
        for method in set(pattern.callback.actions) - {"head", "options"}:
            assert (pattern.callback, method.upper()) in tried, (method, pattern)


def test_another_actor_finds_nothing_and_changes_nothing(owned, bob):
    before = everything()
    for route in OWNED:
        assert outcome(route, call(bob.client, route, owned)) == 404, route
    assert bob.get("attachments").json() == bob.get("threads").json() == []
    assert everything() == before


def test_nobody_is_refused_everywhere(owned):
    before = everything()
    for route in OWNED + UNOWNED:
        for credentials in ({}, {"Authorization": "Token wrong"}):
            response = call(Client(), route, owned, **credentials)
            assert (outcome(route, response), response["WWW-Authenticate"]) == (401, "Token"), route
    assert everything() == before


@pytest.mark.parametrize("known_by", ["login", "anonymous session", "own cookie"])
def test_a_cookie_without_a_csrf_token_changes_nothing(host, alice, owned, known_by):
    browser = Client(enforce_csrf_checks=True)
    if known_by == "login":
        browser.force_login(alice.user)
    elif known_by == "anonymous session":
        host.agent(ACTOR_RESOLVER="agora_agent.actors.session_actor")
    else:
        host.agent(ACTOR_RESOLVER=lambda request: Actor(request.COOKIES["who"]))
        browser.cookies["who"] = alice.actor.id
    token = browser.get("/agent/config").json()["identity"]["csrfToken"]
    before = everything()
    for route in OWNED + UNOWNED:
        if route[0] not in ("GET", "HEAD"):
            assert refusal(call(browser, route, owned)) == (403, "forbidden"), route
    assert everything() == before
    upload = {"file": SimpleUploadedFile("a.png", drawn.png())}
    assert browser.post("/agent/attachments", upload, headers={"X-CSRFToken": token}).status_code == 201


def test_a_configured_permission_guards_every_route(host, alice, owned):
    class Paying(BasePermission):
        message = "Upgrade first."

        def has_permission(self, request, view):
            return request.user.username != "alice"

    host.agent(PERMISSION_CLASSES=[Paying])
    for route in OWNED + UNOWNED:
        assert outcome(route, call(alice.client, route, owned)) == 403, route
    assert alice.get("config").json() == {"code": "forbidden", "message": "Upgrade first."}


def test_ids_in_a_path_that_are_nonsense_are_not_found(alice, owned):
    for nonsense in ("0", "%00", "%ED%A0%80", "x" * 5000, "..%5C"):
        for route in OWNED:
            if "{" in route[1]:
                response = call(alice.client, route, dict.fromkeys(owned, nonsense))
                assert outcome(route, response) == 404, (route, nonsense)


def test_anonymous_browsers_are_separate_actors(host):
    host.agent(ACTOR_RESOLVER="agora_agent.actors.session_actor")
    first, second = Client(), Client()
    assert first.get("/agent/config").json()["identity"]["anonymous"] is True
    turn = Turn(first.post("/agent/chat", {"message": "Hi"}, "application/json"))
    assert turn.text
    assert Thread.objects.get().owner_id.startswith("anon:")
    assert first.get(f"/agent/threads/{turn.thread_id}").status_code == 200
    assert refusal(second.get(f"/agent/threads/{turn.thread_id}")) == (404, "not_found")


def test_a_resolver_separates_tenants(host, alice):
    host.agent(ACTOR_RESOLVER=lambda request: Actor(f"{request.headers['X-Tenant']}:{request.user.pk}"))
    turn = alice.send("Hi", headers={"X-Tenant": "a"})
    assert alice.get(f"threads/{turn.thread_id}", headers={"X-Tenant": "a"}).status_code == 200
    assert alice.get(f"threads/{turn.thread_id}", headers={"X-Tenant": "b"}).status_code == 404


def test_rate_limits_are_per_actor_and_per_kind(host, alice, bob):
    host.agent(RATE_LIMITS={"upload": "1/min", "chat": "2/hour"})
    alice.upload()
    response = alice.try_upload(drawn.png())
    assert refusal(response) == (429, "rate_limited")
    assert 0 < int(response["Retry-After"]) <= 60
    bob.upload()
    thread_id = alice.send().thread_id
    assert (
        alice.post(f"threads/{thread_id}/fork-from/{alice.messages(thread_id)[0]['id']}").status_code == 201
    )
    assert refusal(alice.try_send()) == (429, "rate_limited")
    host.agent(RATE_LIMITS={"chat": None})
    alice.send()


def test_dropping_the_cookie_does_not_lift_an_anonymous_actors_limit(host):
    host.agent(ACTOR_RESOLVER="agora_agent.actors.session_actor", RATE_LIMITS={"upload": "1/min"})

    def upload(**environ):
        return Client().post("/agent/attachments", {"file": SimpleUploadedFile("a.txt", b"a")}, **environ)

    assert upload().status_code == 201
    assert upload(HTTP_X_FORWARDED_FOR="192.0.2.1").status_code == 429
    assert upload(REMOTE_ADDR="192.0.2.1").status_code == 201


def test_a_wrong_method_is_a_json_refusal(alice):
    assert refusal(alice.request("PUT", "threads")) == (405, "method_not_allowed")


def test_the_csrf_token_works_without_the_csrf_middleware(host, alice):
    host.settings.MIDDLEWARE = [name for name in host.settings.MIDDLEWARE if "Csrf" not in name]
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(alice.user)
    token = browser.get("/agent/config").json()["identity"]["csrfToken"]
    upload = {"file": SimpleUploadedFile("a.txt", b"a")}
    assert browser.post("/agent/attachments", upload, headers={"X-CSRFToken": token}).status_code == 201


@pytest.mark.parametrize(("scheme", "status"), [("Bearer", 201), ("Negotiate", 403)])
def test_a_resolvers_own_header_needs_no_token_unless_browsers_send_it(host, scheme, status):
    host.agent(ACTOR_RESOLVER=lambda request: Actor(request.headers["Authorization"]))
    client = Client(enforce_csrf_checks=True, headers={"Authorization": f"{scheme} abc"})
    client.cookies["load-balancer"] = "7"
    assert (
        client.post("/agent/attachments", {"file": SimpleUploadedFile("a.txt", b"a")}).status_code == status
    )
