"""The example project's agent, over HTTP: on each provider's SDK, and on each runner."""

import json

import pytest

from tests.support import sse
from tests.support.provider import WIRES


def frames_of(response):
    return list(sse.parse([response.raise_for_status().content]))


def first(frames, kind):
    return next(frame.data for frame in frames if frame.kind == kind)


@pytest.mark.parametrize("runner", ["local", "celery"])
def test_it_reads_asks_and_makes_a_file_and_an_approval_outlives_a_restart(
    runner, request, make_site, provider
):
    agent = {
        "AGENT": "example_project.agent.agent",
        "MODELS": {wire: provider.model(wire) for wire in WIRES},
        "ATTACHMENTS": {},
        "RUNNER": runner,
    }
    options = {"redis_url": request.getfixturevalue("redis_url")} if runner == "celery" else {}
    site = make_site(agent, settings_code="DEMO_DIR = BASE_DIR", **options)
    worker = site.worker(wait=False) if runner == "celery" else None
    server = site.serve()
    client, waiting = server.client(), {}

    def send(wire, steering, thread=None):
        response = client.post("chat", json={"message": f"[[{steering}]]", "model": wire, "threadId": thread})
        return response.headers["X-Agent-Thread-Id"], frames_of(response)

    for wire in WIRES:
        thread, frames = send(wire, f"call=save_note arg_title={wire} arg_text=Hello")
        assert client.get(f"attachments/{first(frames, 'attachment')['mediaId']}/content").text == "Hello"
        _, frames = send(wire, "call=list_my_files", thread)
        assert first(frames, "tool-output")["output"][0] == {"name": f"{wire}.txt", "bytes": 5}
        _, frames = send(wire, f"call=send_feedback arg_text={wire}", thread)
        waiting[wire] = {"toolCallId": first(frames, "approval-required")["id"]}

    inbox = site.folder / "feedback.jsonl"
    assert not inbox.exists()
    (worker or server).kill()
    (worker or server).start()
    client = server.client()
    for call in waiting.values():
        run_id = client.post("tool-call/approve", json=call).json()["runId"]
        assert sse.answer_text(frames_of(client.get(f"chat/{run_id}/stream"))) == "This is the answer."
        assert client.post("tool-call/approve", json=call).status_code == 409
    assert [json.loads(line)["text"] for line in inbox.read_text().splitlines()] == list(WIRES)
    assert {request.status for request in provider.requests} == {200}
