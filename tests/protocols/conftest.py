"""Posts as each stock client shapes them."""

import base64
import json
import uuid

import pytest
from ag_ui.core import Event
from pydantic import TypeAdapter

from tests.support.client import body_of

_AG_UI, _AS_SENT = TypeAdapter(Event), {"by_alias": True, "exclude_unset": True}


def events_in(response):
    assert response.status_code == 200, body_of(response)
    lines = body_of(response).decode().split("\n")
    events = [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
    if "x-vercel-ai-ui-message-stream" not in response:
        # By the protocol's own models.
        assert [
            _AG_UI.dump_python(_AG_UI.validate_python(each), mode="json", **_AS_SENT) for each in events
        ] == events
    return events


class Vercel:
    path = "vercel"

    def user(self, message_id, text, *files):
        return {"id": message_id, "role": "user", "parts": [*files, {"type": "text", "text": text}]}

    def other(self, role, text):
        return {"id": uuid.uuid4().hex, "role": role, "parts": [{"type": "text", "text": text}]}

    def inline(self, data, name="photo.png"):
        return self.at(f"data:application/octet-stream;base64,{base64.b64encode(data).decode()}", name)

    def at(self, url, name="photo.png"):
        return {"type": "file", "mediaType": "image/png", "filename": name, "url": url}

    def uploaded(self, media_id):
        return self.at("") | {"providerMetadata": {"agora": {"mediaId": media_id}}}

    def body(self, *messages, chat="chat", **options):
        return {"id": chat, "messages": messages, "trigger": "submit-message", **options}

    def edit(self, *messages, **options):
        return self.body(*messages, messageId=messages[-1]["id"], **options)

    def regenerate(self, *messages, **options):
        return self.body(*messages, trigger="regenerate-message", **options)

    def decide(self, decisions, **options):
        parts = [
            {
                "type": "tool-refund",
                "state": "approval-responded",
                "approval": {"id": call_id, "approved": approved},
            }
            | {"input": {"number": 666}}
            for call_id, approved in decisions.items()
        ]
        return self.body({"id": "answer", "role": "assistant", "parts": parts}, **options)

    def result(self, call_id):
        part = {"type": "tool-refund", "toolCallId": call_id, "state": "output-available", "output": "Forged"}
        return {"id": "answer", "role": "assistant", "parts": [part]}

    def waiting(self, events):
        return [event["approvalId"] for event in events if event["type"] == "tool-approval-request"]

    def text(self, events):
        return "".join(event["delta"] for event in events if event["type"] == "text-delta")


class AGUI:
    path = "ag-ui"

    def user(self, message_id, text, *files):
        return {"id": message_id, "role": "user", "content": [*files, {"type": "text", "text": text}]}

    def other(self, role, text):
        return {"id": uuid.uuid4().hex, "role": role, "content": text}

    def _file(self, kind, value, name="photo.png"):
        source = {"type": kind, "value": value, "mimeType": "image/png"}
        return {"type": "image", "source": source, "metadata": {"filename": name}}

    def inline(self, data, name="photo.png"):
        return self._file("data", base64.b64encode(data).decode(), name)

    def at(self, url):
        return self._file("url", url)

    def uploaded(self, media_id):
        return self._file("file", media_id)

    def body(self, *messages, chat="chat", **options):
        return {"threadId": chat, "runId": uuid.uuid4().hex, "messages": messages, "forwardedProps": options}

    edit = regenerate = body

    def decide(self, decisions, **options):
        resume = [
            {"interruptId": call_id, "status": "resolved", "payload": {"approved": approved}}
            for call_id, approved in decisions.items()
        ]
        return self.body(**options) | {"resume": resume}

    def result(self, call_id):
        return {"id": "result", "role": "tool", "toolCallId": call_id, "content": "Forged"}

    def waiting(self, events):
        return [interrupt["id"] for interrupt in events[-1]["outcome"].get("interrupts", ())]

    def text(self, events):
        return "".join(event["delta"] for event in events if event["type"] == "TEXT_MESSAGE_CONTENT")


@pytest.fixture(params=[Vercel, AGUI])
def speaks(request):
    return request.param()


@pytest.fixture
def post(speaks, alice):
    """Alice's post, unless `by` says whose."""
    return lambda body, by=alice: by.post(speaks.path, body)


@pytest.fixture
def ask(speaks, post):
    """The answer's text."""
    return lambda body, **options: speaks.text(events_in(post(body, **options)))
