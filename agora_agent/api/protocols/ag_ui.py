"""The route that AG-UI's `HttpAgent` posts to."""

from importlib.util import find_spec
from typing import Any

from django.http.response import HttpResponseBase
from rest_framework.request import Request

from agora_agent.api.bodies import field, invalid
from agora_agent.api.protocols.histories import posted_history
from agora_agent.api.protocols.posts import Decision, Post, PostedFile, nothing_new
from agora_agent.api.protocols.translated import TranslatedViewSet, client_id, inside, objects, options_in
from agora_agent.api.rates import count_request
from agora_agent.errors import AgentError


class AGUIViewSet(TranslatedViewSet):
    def create(self, request: Request) -> HttpResponseBase:
        if find_spec("ag_ui") is None:
            raise AgentError("not_found", 'This route needs the "ag-ui" extra of django-agora-agent.')
        count_request("chat", request, self.actor)
        with posted_history(request) as body:
            thread_id, run_id = (client_id(body.get(name), f"`{name}`") for name in ("threadId", "runId"))
            decisions = [_decision(entry) for entry in objects(body, "resume")]
            run = self.act_on(f"ag-ui:{thread_id}", decisions or _post(body, run_id))
        from agora_agent.llm.ui.ag_ui import AGUITranslator

        return self.translated(
            run, AGUITranslator(thread_id, run_id, knows_cancelled="protocolVersion" in body)
        )


def _decision(entry: dict[str, Any]) -> Decision:
    call_id, payload = field(entry, "interruptId", str) or "", inside(entry, "payload")
    approved = False if entry.get("status") == "cancelled" else field(payload, "approved", bool)
    if approved is None:
        raise invalid('An interrupt is resolved with the payload {"approved": true} or {"approved": false}.')
    if payload.get("editedArgs") is not None:
        raise invalid("A call's arguments cannot be edited. Reject it, and say what to change.")
    return Decision(call_id, approved, field(payload, "reason", str) or "")


def _post(body: dict[str, Any], run_id: str) -> Post:
    # Some clients add their instructions last.
    said = [
        message for message in objects(body, "messages") if message.get("role") not in ("system", "developer")
    ]
    if not said or (last := said[-1]).get("role") != "user":
        raise nothing_new()
    content = last.get("content")
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else objects(last, "content")
    return Post(
        client_id(last.get("id"), "A message's id"),
        "\n\n".join(field(part, "text", str) or "" for part in parts if part.get("type") == "text"),
        [_file(part) for part in parts if part.get("type") != "text"],
        "rewrite",
        attempt=run_id,
        options=options_in(inside(body, "forwardedProps")),
    )


def _file(part: dict[str, Any]) -> PostedFile:
    if part.get("type") == "binary":
        # The form before AG-UI 1.0.
        kind = "data" if part.get("data") else "url" if part.get("url") else "file"
        value = part.get("id" if kind == "file" else kind)
        source, names = {"type": kind, "value": value, "mimeType": part.get("mimeType")}, part
    else:
        source, names = inside(part, "source"), inside(part, "metadata")
    return PostedFile(
        (field(source, "value", str) or "") if source.get("type") == "file" else "",
        source.get("value"),
        is_url=source.get("type") == "url",
        name=field(names, "filename", str) or field(names, "name", str) or "",
        content_type=field(source, "mimeType", str) or "",
    )
