"""A request and its response as a trace shows them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pydantic_ai import messages as pai

from agora_agent.conf import agent_settings
from agora_agent.content import message_section
from agora_agent.llm.delivery.render import RenderedFile
from agora_agent.llm.job import Job, ModelCall
from agora_agent.llm.messages import references_in, storable, text_of
from agora_agent.llm.user_content import media_part, text_part
from agora_agent.tracing.sinks import emit, without_payloads

if TYPE_CHECKING:
    from agora_agent.llm.agent.metering import Request

_ROLES = {
    "system-prompt": "system",
    "user-prompt": "user",
    "text": "assistant",
    "tool-call": "assistant",
    "tool-return": "tool",
}


def trace(job: Job, request: "Request", call: ModelCall) -> None:
    """Blocks, and runs the host's sinks."""
    if (tracing := agent_settings().tracing) is None:
        return
    event = {
        "model": call.model,
        "actorId": job.turn.actor.id,
        "threadId": job.turn.thread_id,
        "runId": job.run_id,
        "messageId": job.answer_id or None,
        "purpose": call.purpose,
        "outcome": call.outcome,
        **request.facts,
        "files": list(map(delivery_of, request.files)),
    }
    if call.outcome in ("completed", "truncated"):
        event["usage"] = {"inputTokens": call.input_tokens, "outputTokens": call.output_tokens}
    response = request.response or pai.ModelResponse([])
    if response.tool_calls:
        event["toolCalls"] = [
            storable({"name": part.tool_name} | ({"input": part.args_as_dict()} if tracing.log_data else {}))
            for part in response.tool_calls
        ]
    if tracing.log_data:
        event |= {"output": storable(response.text or ""), **_content_of(request)}
    # With no borrowed connection: a few slow sinks would hold them all, and stall every turn.
    emit(event if tracing.payloads else without_payloads(event), tracing)


def delivery_of(file: RenderedFile) -> dict[str, Any]:
    plan = file.plan
    delivery = {"mediaId": file.id, "contentType": plan.file.media.content_type, "delivery": plan.form}
    return delivery | ({"reason": plan.reason} if plan.notices else {})


def _content_of(request: "Request") -> dict[str, Any]:
    """An event's `sections` and `files`. Built from references, so that each file's parts are known."""
    sections, placed = [], []
    for index, (role, words, own) in enumerate(_sections(request)):
        text = storable(words) if words.strip() else ""
        content = [text_part(text)] if text else []
        for file in own:
            parts = [
                text_part(p) if isinstance(p, str) else _media(p.name, p.content_type, p.url, p.data)
                for p in file.parts
            ]
            media = file.plan.file.media
            reference = _media(media.name, media.content_type, f"session-file://{media.id}")
            shown = parts[0] if file.plan.form == "placeholder" else reference
            place = {"name": media.name, "section": index, "afterChars": len(text), "reference": shown}
            placed.append(delivery_of(file) | place)
            content += parts
        sections.append(message_section({"role": role, "content": content}))
    return {"sections": sections, "files": placed}


def _sections(request: "Request") -> Iterator[tuple[str, str, list[RenderedFile]]]:
    """Each one's role, text and files."""
    if instructions := pai.InstructionPart.join(request.parameters.instruction_parts or []):
        yield "system", instructions, []
    files = list(request.files)
    for part in (part for message in request.traced for part in message.parts):
        if role := _ROLES.get(part.part_kind):
            own = [files.pop(0) for key, _ in references_in([part]) if files and files[0].id == key]
            yield role, text_of(part), own
    # Passages that were picked for the question have no reference of their own.
    if files:
        yield "user", "", files


def _media(name: str, content_type: str, url: str, data: bytes = b"") -> dict[str, Any]:
    """With a name, so that the content helpers flatten it to `[image: photo.png]`."""
    part = media_part(name, content_type, url, data)
    return {"type": part["type"], "name": name} | part
