"""Makes a turn's model calls, and traces each one."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from django.utils import timezone

from agora_agent._internal.database import release_connections
from agora_agent._internal.redaction import describe
from agora_agent.chat.shapes import iso
from agora_agent.conf import TracingSettings, agent_settings
from agora_agent.content import message_section
from agora_agent.llm.delivery.parts import Part, SentFile, SentMessage, reference_to
from agora_agent.llm.targets import ChatModel
from agora_agent.runs.history import History
from agora_agent.runs.live import LiveRun, Stopped
from agora_agent.tracing.events import emit, without_payloads

if TYPE_CHECKING:
    from agora_agent.llm.calls import Usage


@dataclass(frozen=True)
class Caller:
    live: LiveRun
    history: History
    model: ChatModel

    def call(
        self, purpose: str, system: str, messages: Sequence[SentMessage], on_delta: Callable[[str, str], None]
    ) -> "Usage":
        from agora_agent.llm import calls

        started_at, started = timezone.now(), time.monotonic()
        result: dict[str, Any] = {}
        output: list[str] = []

        def record(kind: str, text: str) -> None:
            result.setdefault("firstTokenMs", round((time.monotonic() - started) * 1000))
            if kind == "text":
                output.append(text)
            on_delta(kind, text)

        try:
            usage = self.live.wait_for(calls.stream(self.model, system, messages, record))
            result |= {"outcome": "completed", "usage": usage.as_json()}
            return usage
        except Stopped:
            result["outcome"] = "cancelled"
            raise
        except Exception as error:
            result |= {"outcome": "failed", "error": describe(error)}
            raise
        finally:
            if tracing := agent_settings().tracing:
                timing = {
                    "startedAt": iso(started_at),
                    "durationMs": round((time.monotonic() - started) * 1000),
                }
                self._trace(
                    tracing, {"purpose": purpose, **timing, **result}, system, messages, "".join(output)
                )

    def _trace(
        self,
        tracing: TracingSettings,
        facts: dict[str, Any],
        system: str,
        sent: Sequence[SentMessage],
        output: str,
    ) -> None:
        messages = [SentMessage("system", system), *sent] if system else sent
        event = {
            "model": self.model.name,
            "actorId": self.history.actor.id,
            "threadId": str(self.live.thread_id),
            "runId": str(self.live.id),
            **facts,
            "files": [
                _delivery(file) | (_place(file, index, message) if tracing.log_data else {})
                for index, message in enumerate(messages)
                for file in message.files
            ],
        }
        if tracing.log_data:
            event["output"] = output
            event["sections"] = [
                message_section({"role": message.role, "content": [_as_dict(part) for part in message.parts]})
                for message in messages
            ]
        # With no borrowed connection: a few slow sinks would hold them all, and stall every turn.
        emit(event if tracing.payloads else without_payloads(event), tracing)
        release_connections()


def _as_dict(part: Part) -> dict[str, Any]:
    return {"type": "text", "text": part} if isinstance(part, str) else part.as_named_dict()


def _delivery(file: SentFile) -> dict[str, Any]:
    delivery = {"mediaId": file.media.id, "contentType": file.media.content_type, "delivery": file.form}
    return delivery | ({"reason": file.shortfall.reason} if file.shortfall else {})


def _place(file: SentFile, section: int, message: SentMessage) -> dict[str, Any]:
    media = file.media
    if file.form == "placeholder":
        reference = _as_dict(file.parts[0])
    else:
        reference = reference_to(media.id, media.name, media.content_type)
    after_chars = len(message.text) if message.text.strip() else 0
    return {"name": media.name, "section": section, "afterChars": after_chars, "reference": reference}
