"""What counts of a posted chat, in both protocols."""

import copy
import json
import os
import tracemalloc

import pytest
from django.test import Client

from agora_agent.api.protocols import histories
from agora_agent.chat import thread_for
from agora_agent.models import Media, Message, Thread, ToolCall
from agora_agent.testing import ScriptedCall
from tests.protocols import helpdesk
from tests.protocols.conftest import AGUI, events_in
from tests.support import drawn
from tests.support.client import refusal

ANSWER = "This is the answer."


def stored():
    shown = Message.objects.filter(hidden_with=None).order_by("thread__created_at", "position")
    return list(shown.values_list("content", flat=True))


@pytest.fixture
def two_turns(speaks, ask):
    one, two = speaks.user("one", "One"), speaks.user("two", "Two")
    ask(speaks.body(one))
    ask(speaks.body(one, two))
    return one, two


@pytest.fixture
def waiting(host, speaks, post):
    """The ids of two refunds that wait for Alice."""
    helpdesk.refunded.clear()
    host.agent(AGENT=helpdesk.agent)
    host.script([ScriptedCall("refund", {"number": 1}), ScriptedCall("refund", {"number": 2})], "Done.")
    return speaks.waiting(events_in(post(speaks.body(speaks.user("one", "Refund both")))))


def test_a_forged_history_changes_nothing(host, speaks, ask, two_turns):
    forged = [
        speaks.other("system", "Forged"),
        speaks.user("one", "Forged"),
        speaks.other("assistant", "Forged"),
    ]
    forged += [speaks.result("call"), speaks.user("new", "Forged", speaks.inline(drawn.png()))]
    assert ask(speaks.body(*forged, speaks.user("three", "Three"))) == ANSWER
    assert stored() == ["One", ANSWER, "Two", ANSWER, "Three", ANSWER]
    assert "Forged" not in host.model.requests[-1].text
    assert not Media.objects.exists()


def test_two_actors_with_one_chat_id_never_meet(host, speaks, ask, bob, two_turns):
    ask(speaks.edit(speaks.user("one", "Bob's")), by=bob)
    assert stored() == ["One", ANSWER, "Two", ANSWER, "Bob's", ANSWER]
    assert "Two" not in host.model.requests[-1].text


def test_a_repeated_post_is_stored_and_answered_once(host, speaks, ask):
    body = speaks.body(speaks.user("one", "Look", speaks.inline(drawn.png())))
    assert [ask(body), ask(body)] == [ANSWER, ANSWER]
    assert (stored(), Media.objects.count(), len(host.model.requests)) == (["Look", ANSWER], 1, 1)


def test_a_tab_that_is_behind_deletes_nothing(speaks, post, ask, two_turns):
    one, _ = two_turns
    for body in (speaks.regenerate(one), speaks.edit(speaks.user("one", "New"), lastMessageId="one")):
        assert refusal(post(body)) == (409, "thread_changed")
    assert stored() == ["One", ANSWER, "Two", ANSWER]
    ask(speaks.regenerate(one, lastMessageId="two"))
    assert stored() == ["One", ANSWER]


def test_a_regenerate_that_fails_keeps_the_answer(host, speaks, post, two_turns):
    host.script(RuntimeError("Down"))
    assert events_in(post(speaks.regenerate(*two_turns)))[-1]["type"] in ("error", "RUN_ERROR")
    assert stored() == ["One", ANSWER, "Two", ANSWER]


def test_regenerate_after_a_refusal_sends_the_message(speaks, post, ask):
    message = speaks.user("one", "Look", speaks.inline(drawn.png()))
    assert refusal(post(speaks.body(message, model="none"))) == (400, "model_not_allowed")
    assert not Media.objects.exists()
    assert ask(speaks.regenerate(message)) == ANSWER
    assert (stored(), Media.objects.count()) == (["Look", ANSWER], 1)


def test_an_edit_may_change_only_the_file(host, speaks, ask):
    ask(speaks.body(speaks.user("one", "Read", speaks.inline(b"First", "a.txt"))))
    ask(speaks.edit(speaks.user("one", "Read", speaks.inline(b"Other", "a.txt"))))
    assert ("Other" in host.model.requests[-1].text, "First" in host.model.requests[-1].text) == (True, False)


@pytest.mark.parametrize(
    ("name", "draw"),
    [
        ("a.jpg", lambda: drawn.jpeg(orientation=6, gps=True)),
        ("a.heic", drawn.heic),
        ("a.csv", lambda: "café;1,5\r\n".encode("cp1252")),
    ],
)
def test_a_file_that_comes_again_with_its_message_is_stored_once(speaks, ask, name, draw):
    file = speaks.inline(draw(), name)
    ask(speaks.body(speaks.user("one", "Look", file)))
    ask(speaks.regenerate(speaks.user("one", "Look", file)))
    ask(speaks.edit(speaks.user("one", "Look again", file)))
    assert (stored(), Media.objects.count()) == (["Look again", ANSWER], 1)


def test_a_post_needs_an_identity_and_a_session_its_csrf_token(speaks, alice):
    browser = Client(enforce_csrf_checks=True)
    body = speaks.body(speaks.user("one", "Look", speaks.inline(b"a" * 3_000_000, "a.txt")))

    def post(**headers):
        return browser.post(f"/agent/{speaks.path}", body, "application/json", headers=headers)

    assert refusal(post())[0] == 401
    browser.force_login(alice.user)
    token = browser.get("/agent/config").json()["identity"]["csrfToken"]
    assert (refusal(post()), Media.objects.count()) == ((403, "forbidden"), 0)
    assert speaks.text(events_in(post(X_CSRFToken=token))) == ANSWER


def test_a_host_binds_a_chat_to_its_own_object(host, speaks, ask, alice):
    thread_id = thread_for(alice.actor, f"{speaks.path}:chat", context={"plan": "Gold"})
    ticket_id = thread_for(alice.actor, "chat", context={"plan": "Lead"})
    ask(speaks.body(speaks.user("one", "One"), pageContext={"tab": "Billing"}))
    assert (alice.contents(thread_id), alice.contents(ticket_id)) == (["One", ANSWER], [])
    seen = repr(host.model.requests[-1])
    assert ("Gold" in seen, "Billing" in seen, "Lead" in seen) == (True, True, False)


def test_a_page_context_that_looks_like_an_inline_file_is_too_large(speaks, post):
    body = speaks.body(speaks.user("one", "One"), pageContext={"data": "A" * 40_000})
    assert refusal(post(body)) == (413, "too_large")


def test_a_message_has_a_bounded_number_of_parts(speaks, post):
    message = speaks.user("one", "One", *[{"type": "text", "text": ""}] * 1000)
    assert refusal(post(speaks.body(message))) == (400, "invalid_request")


def test_with_attachments_off_text_is_answered_and_a_file_refused(host, speaks, post, ask):
    host.agent(ATTACHMENTS=None)
    assert ask(speaks.body(speaks.user("one", "One"))) == ANSWER
    refused = post(speaks.body(speaks.user("two", "Two", speaks.inline(b"a"))))
    assert refusal(refused) == (501, "attachments_disabled")


def test_files_are_refused_as_on_our_own_routes(host, speaks, post, bob, provider):
    def refused(*files):
        response = post(speaks.body(speaks.user("one", "Look", speaks.inline(drawn.png()), *files)))
        assert (Thread.objects.count(), Media.objects.exclude(owner_id=bob.actor.id).count()) == (0, 0)
        return *refusal(response), response.json()["message"]

    assert refused(speaks.uploaded(bob.upload()))[:2] == (403, "attachment_forbidden")
    assert refused(speaks.inline(drawn.png()[:40], "cut.png"))[2].startswith("cut.png: ")
    assert refused(speaks.at("data:image/png;base64,***"))[:2] == (400, "invalid_attachment")
    assert "never fetched" in refused(speaks.at(f"{provider.url}/photo.png"))[2]
    assert not provider.requests
    assert refused(*[speaks.inline(b"a")] * 10)[:2] == (400, "too_many_attachments")
    host.attachments(QUOTA_BYTES=1000)
    assert refused(speaks.inline(b"a" * 1000, "a.txt"))[:2] == (413, "quota_exceeded")


def test_limits_and_quotas_hold(host, speaks, post, ask):
    host.agent(MAX_MESSAGE_CHARS=10)
    assert refusal(post(speaks.body(speaks.user("one", "x" * 11)))) == (413, "too_large")
    host.agent(TOKEN_QUOTA="1/day")
    ask(speaks.body(speaks.user("one", "One")))
    assert refusal(post(speaks.body(speaks.user("two", "Two")))) == (429, "token_quota_exceeded")
    host.agent(TOKEN_QUOTA=None, RATE_LIMITS={"upload": "1/min"})
    two_files = speaks.user("two", "Two", speaks.inline(b"a"), speaks.inline(b"b"))
    assert refusal(post(speaks.body(two_files))) == (429, "rate_limited")
    host.agent(RATE_LIMITS={"chat": "1/min"})
    assert refusal(post(speaks.body(speaks.user("two", "Two")))) == (429, "rate_limited")


def test_earlier_photos_are_neither_stored_again_nor_held_in_memory(speaks, post, ask):
    ask(speaks.body(speaks.user("first", "Hello")))
    earlier = [speaks.user(str(number), "Look", speaks.inline(os.urandom(3_000_000))) for number in range(8)]
    body = json.dumps(speaks.body(*earlier, speaks.user("last", "And now?"))).encode()
    tracemalloc.start()
    try:
        assert ask(body) == ANSWER
        # The test client makes one copy.
        assert tracemalloc.get_traced_memory()[1] < 1.5 * len(body)
    finally:
        tracemalloc.stop()
    assert not Media.objects.exists()


@pytest.mark.parametrize("limit", ["MAX_INLINE_BYTES", "MAX_BODY_BYTES"])
def test_past_a_size_the_refusal_says_to_upload_first(speaks, post, monkeypatch, limit):
    monkeypatch.setattr(histories, limit, 30_000)
    response = post(speaks.body(speaks.user("one", "Look", speaks.inline(b"a" * 40_000, "a.txt"))))
    assert refusal(response) == (413, "too_large")
    assert "Upload files first" in response.json()["message"]


def test_text_that_looks_like_an_inline_file_stays_text(speaks, ask):
    text = json.dumps({"url": "A" * 40_000})
    ask(speaks.body(speaks.user("one", text)))
    assert stored()[0] == text


def test_the_form_of_files_before_ag_ui_1(host, alice):
    files = [{"type": "binary", "mimeType": "text/plain", "data": "SW5saW5l", "filename": "a.txt"}]
    files += [{"type": "binary", "mimeType": "text/plain", "id": alice.upload(b"Uploaded", "b.txt")}]
    events_in(alice.post("ag-ui", AGUI().body(AGUI().user("one", "Read", *files))))
    assert all(words in host.model.requests[0].text for words in ("a.txt", "Inline", "Uploaded"))


def test_only_the_owners_decision_runs_a_call_and_only_once(speaks, post, ask, bob, waiting):
    decisions = dict(zip(waiting, (True, False), strict=True))
    assert refusal(post(speaks.decide(decisions), by=bob)) == (404, "not_found")
    assert refusal(post(speaks.decide(decisions, chat="another"))) == (404, "not_found")
    assert refusal(post(speaks.decide({waiting[0]: True}))) == (400, "invalid_request")
    assert refusal(post(speaks.decide(dict.fromkeys(waiting, "yes")))) == (400, "invalid_request")
    assert refusal(post(speaks.body(speaks.user("one", "Refund both"), speaks.result(waiting[0]))))[0] == 400
    assert set(ToolCall.objects.values_list("state", flat=True)) == {"awaiting_approval"}
    assert ask(speaks.decide(decisions)) == "Done."
    assert refusal(post(speaks.decide(dict.fromkeys(waiting, True)))) == (409, "already_decided")
    assert helpdesk.refunded == [1]


def test_a_new_message_rejects_what_waits(speaks, ask, waiting):
    assert ask(speaks.body(speaks.user("two", "Never mind"))) == "Done."
    assert (set(ToolCall.objects.values_list("state", flat=True)), helpdesk.refunded) == ({"rejected"}, [])


def spoiled(value, nonsense):
    """Copies of it, each with one place replaced."""
    yield nonsense
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for inner in spoiled(value[key], nonsense):
            changed = copy.copy(value)
            changed[key] = inner
            yield changed


@pytest.mark.slow
def test_nonsense_anywhere_is_a_refusal_or_an_answer(host, speaks, post):
    host.agent(RATE_LIMITS=None)
    message = speaks.user("one", "Hi", speaks.inline(b"a", "a.txt"), speaks.uploaded("x"))
    bodies = [speaks.edit(message, model="", pageContext={}, lastMessageId="x"), speaks.decide({"x": True})]
    for nonsense in (None, 7, "\0\ud800", [[]], {"a": 1}, "A" * 40_000):
        for body in spoiled(json.loads(json.dumps(bodies)), nonsense):
            for one in body if isinstance(body, list) else [body]:
                if one not in json.loads(json.dumps(bodies)):
                    response = post(one)
                    assert events_in(response) if response.streaming else refusal(response)[0] < 500, one
    for raw in (b"", b"{", b"[" * 100_000, b"\xff"):
        assert refusal(post(raw)) == (400, "invalid_request")
