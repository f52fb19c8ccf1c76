"""The app's answers against its schema. AGORA_TEST_EXAMPLES makes the generated run longer."""

import os
import threading
from contextlib import closing

import pytest
import schemathesis
from django.core.wsgi import get_wsgi_application
from hypothesis import HealthCheck, given, seed
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from agora_agent import urls
from agora_agent.chat import drain
from agora_agent.models import Message
from agora_agent.testing import ScriptedCall
from tests.chat import shop
from tests.openapi.documents import closed, generate
from tests.support import drawn

EXAMPLES = int(os.environ.get("AGORA_TEST_EXAMPLES", "12"))
CHECKS = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
PICTURE = drawn.png()
CHUNK_TYPE = "application/offset+octet-stream"
HANDLERS = [
    getattr(url.callback.cls, name) for url in urls.urlpatterns for name in url.callback.actions.values()
]
OPERATIONS = sorted({handler.operation.name for handler in HANDLERS if hasattr(handler, "operation")})

schemathesis.serializer.alias(CHUNK_TYPE, "application/octet-stream")


@pytest.fixture(scope="module")
def schema():
    # 3.1 can say what is inside an event's `data`.
    document = generate(OAS_VERSION="3.1.0")
    loaded = schemathesis.openapi.from_dict(document | {"components": closed(document["components"])})
    application = get_wsgi_application()

    def buffered(environ, start_response):
        """Schemathesis's WSGI client neither unzips nor closes an answer."""
        with closing(application(environ | {"HTTP_ACCEPT_ENCODING": ""}, start_response)) as response:
            return list(response)

    loaded.app = buffered
    loaded.config.generation.update(with_security_parameters=False)
    return loaded


class Caller:
    """Makes alice's requests, and checks each answer against the schema."""

    def __init__(self, schema, alice):
        self.schema, self.alice = schema, alice

    def operation(self, name):
        return self.schema.find_operation_by_id(f"agora_{name}")

    def send(self, case, *more_checks, token=None):
        token = token or f"Token {self.alice.user.auth_token.key}"
        response = case.call(headers={"Authorization": token})
        case.validate_response(response, checks=[*CHECKS, *more_checks])
        return response

    def __call__(self, name, status, token=None, **parts):
        media_type = "application/json" if "body" in parts else None
        response = self.send(self.operation(name).Case(media_type=media_type, **parts), token=token)
        assert response.status_code == status, response.text
        return response


@pytest.fixture
def call(host, schema, alice, settings):
    settings.ALLOWED_HOSTS = ["localhost", "testserver"]
    host.attachments(RESUMABLE=True)
    host.agent(RATE_LIMITS=None)
    # So that answers carry notices.
    host.script("An *answer*.", ACCEPTS=[])
    return Caller(schema, alice)


def real_ids(name, host, alice):
    """Makes what the operation acts on."""
    if "tool_call" in name:
        host.agent(AGENT=shop.agent)
        host.script(ScriptedCall("refund", {"order": "7"}), "Done.")
        asked = next(frame for frame in alice.send().frames if frame.kind == "approval-required")
        return {"media_id": "", "call_id": asked.data["id"]}
    if "upload" in name or "tus" in name:
        opened = alice.post("attachments/uploads", {"filename": "a.png", "size": len(PICTURE)}).json()
        if name == "complete_upload":
            headers = {"Tus-Resumable": "1.0.0", "Upload-Offset": "0"}
            alice.client.patch(opened["location"], PICTURE, CHUNK_TYPE, headers=headers)
        return {"media_id": opened["mediaId"]}
    ids = {"media_id": alice.upload()}
    if "attachment" in name:
        return ids
    turn = alice.send("Look", ids["media_id"])
    waiting = Message.objects.create(thread_id=turn.thread_id, role="user", content="Next", queue_position=1)
    message_id = str(waiting.pk) if "queued" in name else alice.messages(turn.thread_id)[0]["id"]
    return ids | {"thread_id": turn.thread_id, "run_id": turn.run_id, "message_id": message_id}


def make_real(case, ids):
    """Puts in what cannot be guessed, and leaves the rest as it was generated."""
    case.path_parameters = {name: ids[name] for name in case.path_parameters or {}}
    if "Upload-Offset" in (case.headers or {}):
        case.headers["Upload-Offset"] = "0"
    if "Upload-Length" in (case.headers or {}):
        case.headers["Upload-Length"] = str(len(PICTURE))
    if not isinstance(case.body, dict):
        return
    known = {
        "threadId": ids.get("thread_id"),
        "messageId": ids.get("message_id"),
        "index": 0,
        "replaceFrom": ids.get("message_id"),
        "attachments": [{"mediaId": ids["media_id"]}],
        "model": "default",
        "toolCallId": ids.get("call_id"),
        "file": PICTURE,
    }
    case.body |= {key: value for key, value in known.items() if key in case.body}


@pytest.mark.parametrize("name", OPERATIONS)
def test_generated_requests(host, call, alice, name):
    operation, ids, statuses = call.operation(name), real_ids(name, host, alice), set()

    def run(mode, real, examples, number=1):
        @seed(number)
        @hypothesis_settings(
            max_examples=examples, deadline=None, database=None, suppress_health_check=list(HealthCheck)
        )
        @given(operation.as_strategy(mode), real)
        def request(case, is_real):
            if is_real:
                make_real(case, ids)
            status = call.send(case, not_a_server_error).status_code
            statuses.add(status)
            assert drain(timeout=60)
            if status < 300 and case.method != "GET" and case.path_parameters:
                ids.update(real_ids(name, host, alice))

        request()

    has_input = bool(operation.query or operation.body)
    # A schema cannot say which fields exclude each other, so a whole round of valid bodies may be refused.
    for number in range(1, 21):
        run(GenerationMode.POSITIVE, st.just(True), EXAMPLES if has_input else 1, number)
        if min(statuses) < 300:
            break
    assert min(statuses) < 300, "No request got as far as the operation."
    if operation.path_parameters:
        run(GenerationMode.POSITIVE, st.just(False), EXAMPLES // 2)
    if has_input:
        run(GenerationMode.NEGATIVE, st.booleans(), EXAMPLES)


def test_answers_that_chance_does_not_reach(host, call, alice):
    media_id = alice.upload()
    content = {"path_parameters": {"media_id": media_id}}
    etag = call("get_attachment_content", 206, headers={"Range": "bytes=0-3"}, **content).headers["etag"][0]
    call("get_attachment_content", 304, headers={"If-None-Match": etag}, **content)
    call("get_attachment_content", 412, headers={"If-Match": '"other"'}, **content)
    call("get_attachment_content", 416, headers={"Range": "bytes=999999-"}, **content)
    call("get_config", 401, token="Token wrong")

    send = {"body": {"message": "Look", "attachments": [{"mediaId": media_id}]}, "query": {"html": "1"}}
    whole = {"headers": {"Accept": "application/json"}}
    assert "event: html" in call("send_message", 200, **send).text
    assert {"html", "notices"} <= set(call("send_message", 200, **send, **whole).json()["message"])
    call("delete_attachment", 409, **content)

    host.script(RuntimeError("The provider fell over."))
    assert "event: error" in call("send_message", 200, **send).text
    call("send_message", 502, **send, **whole)

    host.agent(RATE_LIMITS={"chat": "1/min"}, ATTACHMENTS=None, MODEL=None)
    call("send_message", 501, **send)
    call("send_message", 429, **send)
    assert call("get_config", 200).json()["attachments"]["upload"] is None
    assert call("list_models", 200).json()["default"] is None


def test_a_busy_thread(host, call, alice):
    release = threading.Event()
    host.script(lambda request: release.wait(60) and "Late.")
    turn = alice.start("First")
    thread, run = (
        {"path_parameters": ids} for ids in ({"thread_id": turn.thread_id}, {"run_id": turn.run_id})
    )
    try:
        next_one = {
            "message": "Next",
            "threadId": turn.thread_id,
            "attachments": [{"mediaId": alice.upload()}],
        }
        call("send_message", 202, body=next_one)
        call("send_message", 409, body=next_one | {"regenerate": True})
        assert call("get_thread", 200, **thread).json()["activeRunId"]
        call("cancel_run", 200, **run)
        assert turn.kinds[-3:] == ["queue", "cancelled", "done"]
        call("stream_run", 200, **run)
        assert call("get_queue", 200, **thread).json()["paused"]

        resumed = call("resume_queue", 200, **thread).json()["runId"]
        assert (
            call("send_message", 202, body=next_one | {"mode": "interrupt"}).json()["interrupting"] == resumed
        )
        assert '"started"' in call("stream_run", 200, path_parameters={"run_id": resumed}).text
    finally:
        release.set()


def test_a_turn_with_tools(host, call, alice):
    host.agent(AGENT=shop.agent)
    calls = [ScriptedCall(name, {"order": "7"}) for name in ("look_up", "refund")]
    host.script([*calls, ScriptedCall("export", {})], "Done.")
    turn = alice.send(clientMessageId="first")
    thread = {"path_parameters": {"thread_id": turn.thread_id}, "query": {"limit": 5}}
    assert '"attachment"' in call("stream_run", 200, path_parameters={"run_id": turn.run_id}).text
    waiting = call("get_thread", 200, **thread).json()["messages"][-1]["toolCalls"][1]

    run_id = call("reject_tool_call", 200, body={"toolCallId": waiting["id"]}).json()["runId"]
    assert '"rejected"' in call("stream_run", 200, path_parameters={"run_id": run_id}).text
    call("approve_tool_call", 409, body={"toolCallId": waiting["id"]})
    call("get_thread", 200, **thread)
    host.agent(TOKEN_QUOTA="1/day")
    assert call("send_message", 429, body={"message": "More"}).json()["resetsAt"]


def test_a_bucket(host, s3_options, call, alice):
    host.bucket(s3_options)
    host.attachments(DIRECT=True)
    assert "direct" in call("open_upload", 201, body={"filename": "a.png", "size": 9, "direct": True}).json()
    call("get_attachment_content", 302, path_parameters={"media_id": alice.upload()})


def test_the_checks_notice_an_undescribed_field_in_a_frame(call, monkeypatch):
    monkeypatch.setattr(
        "agora_agent.api.protocols.native.omit_empty", lambda frame, *keys: frame | {"extra": 1}
    )
    with pytest.raises(FailureGroup):
        call("send_message", 200, body={"message": "Hello"})


def test_a_long_file_is_read_as_an_overview(call, alice):
    long_file = {"media_id": alice.upload(b"A line of the log.\n" * 100_000, "long.txt")}
    assert call("get_attachment_reading", 200, path_parameters=long_file).json()["sentAs"] == "overview"
