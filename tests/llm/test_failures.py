"""Which failures are a file's fault, and what the log says of the others."""

import socket
from typing import get_args

import pytest
from openai.types.responses import ResponseError
from pydantic_ai.exceptions import ModelAPIError, ModelHTTPError
from pydantic_ai.models import download_item
from pydantic_ai.models.function import FunctionModel

from tests.llm.helpers import codes, picture, upload_pictures
from tests.support import drawn

IMAGE_CODES = [code for code in get_args(ResponseError.model_fields["code"].annotation) if "image" in code]


def failing(error, when=lambda file: True):
    def reply(request):
        if any(map(when, request.files)):
            raise error
        return "Fine."

    return reply


def in_stream(code):
    """As pydantic-ai raises a Responses stream's `response.failed`."""
    return ModelAPIError("m", f"{code}: It failed.", provider_error_code=code, in_stream=True)


@pytest.mark.parametrize(
    ("status", "message"),
    [(404, "No endpoints found that support image input"), (500, "image input is not supported")],
)
def test_a_text_only_server_that_refuses_with_another_status(use, status, message, provider, alice):
    use()
    provider.refuse(lambda request: request.images, message, status)
    turn = alice.send("Look", *upload_pictures(alice, [1, 2]))
    provider.requests.clear()
    later = alice.send("And then?", thread=turn.thread_id)
    assert (codes(turn), later.notices) == ({"1.png": "refused", "2.png": "refused"}, [])
    assert len(provider.requests) == 1


@pytest.mark.parametrize("code", IMAGE_CODES)
def test_an_image_that_fails_inside_the_stream_is_left_out(host, alice, code):
    host.script(failing(in_stream(code)))
    assert codes(alice.send("Look", alice.upload())) == {"photo.png": "refused"}


@pytest.mark.parametrize(
    "error",
    [
        ModelHTTPError(404, "m", "The model `gpt-image-1` does not exist"),
        ModelHTTPError(404, "m", "File Not Found"),
        ModelHTTPError(500, "m", "Out of memory"),
        ModelHTTPError(503, "m", "image input is not supported"),
        in_stream("server_error"),
        KeyError("A bug"),
    ],
    ids=str,
)
def test_other_failures_degrade_nothing(host, alice, error):
    model = host.script(failing(error))
    turn = alice.start("Look", alice.upload())
    assert (turn.frames[-1].data["code"], len(model.requests)) == ("run_failed", 1)


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("Unsupported binary content type: application/pdf"),
        ValueError("Unknown media type: application/pdf"),
        ValueError("Unknown document media type: application/pdf"),
    ],
    ids=str,
)
def test_a_type_that_pydantic_ai_cannot_send_costs_only_that_type(host, alice, error):
    model = host.script(failing(error, lambda file: file.content_type == "application/pdf"))
    pdfs = [alice.upload(drawn.pdf([name]), name) for name in ("a.pdf", "b.pdf")]
    assert codes(alice.send("Look", *pdfs, alice.upload())) == {"a.pdf": "refused", "b.pdf": "refused"}
    assert [len(request.files) for request in model.requests] == [3, 3, 1]


@pytest.mark.parametrize(
    "error",
    [ValueError("A bug"), ModelHTTPError(500, "m", "Out of memory while encoding the image")],
    ids=str,
)
def test_a_failure_that_could_be_a_files_blames_none_until_a_retry_shows_it(host, alice, error):
    model = host.script(error, "Fine.")
    turn = alice.send("Look", alice.upload())
    assert (turn.notices, len(model.requests[-1].files)) == ([], 1)

    model.replies = [error]
    assert alice.start("Again", thread=turn.thread_id).frames[-1].data["code"] == "run_failed"
    model.replies = ["Fine."]
    alice.send("And now?", thread=turn.thread_id)
    assert len(model.requests[-1].files) == 1


def test_a_model_that_fails_to_download_a_url_itself_gets_the_bytes(host, provider, alice):
    async def stream(messages, info):
        file = messages[0].parts[0].content[-1]
        if file.kind == "image-url":
            await download_item(file)
        yield file.kind

    host.attachments(RESOLVE_URL=lambda record, storage: f"{provider.url}/private.png")
    host.agent(MODEL={"FACTORY": lambda: FunctionModel(stream_function=stream), "DELIVERY": "url"})
    turn = alice.send("Look", alice.upload())
    assert (turn.text, turn.notices) == ("binary", [])


@pytest.mark.parametrize("key", ["default", "same"])
def test_what_a_model_accepted_counts_under_each_of_its_keys(host, alice, key):
    model = host.script(failing(ModelHTTPError(400, "m", "Bad."), lambda file: file.data == picture(2)))
    host.agent(MODELS={"same": {"FACTORY": model}})
    thread = alice.send("First", *upload_pictures(alice, [1])).thread_id
    turn = alice.send("More", *upload_pictures(alice, [2, 3]), thread=thread, model=key)
    assert codes(turn) == {"2.png": "refused"}


@pytest.mark.parametrize(
    ("wire", "status", "hint"),
    [
        ("openai-chat", 401, 'Check the key in AGORA_AGENT["MODEL"]["API_KEY"].'),
        ("anthropic", 401, 'Check the key in AGORA_AGENT["MODEL"]["API_KEY"].'),
        ("openai", 404, 'use "openai-chat:".'),
    ],
)
def test_the_cause_names_the_setting(use, wire, status, hint, host, provider, alice, caplog):
    host.settings.DEBUG = True
    use(wire)
    provider.refuse(lambda request: True, "No.", status)
    assert alice.start().frames[-1].data["message"].endswith(hint)
    assert hint in caplog.text


def test_a_key_from_the_environment_is_named_by_its_variable(use, provider, alice, caplog, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "stale")
    use(API_KEY=None)
    provider.fail(401)
    assert "key" not in alice.start().frames[-1].data["message"]
    assert "Check the key in OPENAI_API_KEY or" in caplog.text


def test_a_server_that_is_down_is_named_by_its_address(use, alice, caplog):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{not_listening.getsockname()[1]}/v1"
        use(BASE_URL=f"http://user:hunter2@{address}")
        assert alice.start().frames[-1].data["code"] == "run_failed"
    assert (f"Check that http://{address}" in caplog.text, "hunter2" in caplog.text) == (True, False)
