"""The route that AG-UI's `HttpAgent` posts to."""

from importlib.util import find_spec
from typing import Any

from django.http.response import HttpResponseBase
from rest_framework.request import Request

from agora_agent.api.protocols.histories import posted_history
from agora_agent.api.protocols.posts import Post, PostedFile, nothing_new
from agora_agent.api.protocols.requests import AGUIFile, AGUIMessage, AGUIRun, Decision, TurnOptions
from agora_agent.api.protocols.translated import TranslatedViewSet, inside, text_in
from agora_agent.api.rates import count_request
from agora_agent.errors import AgentError
from agora_agent.schemas.parsing import invalid


class AGUIViewSet(TranslatedViewSet):
    def create(self, request: Request) -> HttpResponseBase:
        if find_spec("ag_ui") is None:
            raise AgentError("not_found", 'This route needs the "ag-ui" extra of django-agora-agent.')
        count_request("chat", request, self.actor)
        with posted_history(request) as body:
            asked = AGUIRun.parse(body)
            thread_id, run_id = asked.thread_id, asked.run_id
            decisions = [_decision(entry) for entry in asked.resume]
            options = TurnOptions.parse(inside(body, "forwardedProps"))
            run = self.act_on(f"ag-ui:{thread_id}", decisions or _post(asked.messages, run_id, options))
        from agora_agent.llm.ui.ag_ui import AGUITranslator

        return self.translated(
            run, AGUITranslator(thread_id, run_id, knows_cancelled="protocolVersion" in body)
        )


def _decision(entry: dict[str, Any]) -> Decision:
    payload = inside(entry, "payload")
    if entry.get("status") == "cancelled":
        payload = payload | {"approved": False}
    if payload.get("editedArgs") is not None:
        raise invalid("A call's arguments cannot be edited. Reject it, and say what to change.")
    if "approved" not in payload:
        raise invalid('An interrupt is resolved with the payload {"approved": true} or {"approved": false}.')
    return Decision.parse(payload | {"id": entry.get("interruptId")})


def _post(messages: list[dict[str, Any]], run_id: str, options: TurnOptions) -> Post:
    # Some clients add their instructions last.
    turns = [message for message in messages if message.get("role") not in ("system", "developer")]
    if not turns or turns[-1].get("role") != "user":
        raise nothing_new()
    last = AGUIMessage.parse(turns[-1])
    files = [_file(part) for part in last.content if part.get("type") != "text"]
    return Post(last.id, text_in(last.content), files, options, "rewrite", attempt=run_id)


def _file(part: dict[str, Any]) -> PostedFile:
    if part.get("type") == "binary":
        # The form before AG-UI 1.0.
        kind = "data" if part.get("data") else "url" if part.get("url") else "file"
        given = part | {"type": kind, "value": part.get("id" if kind == "file" else kind)}
    else:
        names = inside(part, "metadata")
        given = inside(part, "source") | {"filename": names.get("filename") or names.get("name")}
    file = AGUIFile.parse(given)
    if file.type == "file" and isinstance(file.value, str):
        return PostedFile(media_id=file.value)
    return PostedFile(
        inline=file.value,
        is_url=file.type == "url",
        name=file.filename,
        content_type=file.mime_type,
    )
