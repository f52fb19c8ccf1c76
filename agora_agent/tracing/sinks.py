"""Hands each model call's event to the sinks, of which two ship."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from agora_agent._internal.logs import logger
from agora_agent.conf import TracingSettings
from agora_agent.content import message_section


def emit(event: dict[str, Any], settings: TracingSettings) -> None:
    for sink in settings.sinks:
        try:
            # Cheap, since strings are shared.
            sink(deepcopy(event))
        except Exception as error:
            logger.exception("The trace sink %r failed: %s", sink, error)


def without_payloads(event: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with each file's `reference` in place of its bytes, its text or its URL."""
    if "sections" not in event:
        return dict(event)
    files_by_section = defaultdict(list)
    for file in event["files"]:
        files_by_section[file["section"]].append(file)
    sections = list(event["sections"])
    for index, files in files_by_section.items():
        # A message is its own text, then its files.
        text = sections[index]["content"][: files[0]["afterChars"]]
        parts = [{"type": "text", "text": text}] if text else []
        content = parts + [file["reference"] for file in files]
        sections[index] = message_section({"role": sections[index]["role"], "content": content})
    return {**event, "sections": sections}


def database_sink(event: dict[str, Any]) -> None:
    """Stores the event with its thread, for the admin. Files are always stored as references."""
    # Imported here, so that a settings module can import this package.
    from django.db import IntegrityError

    from agora_agent._internal.database import borrowed_connection
    from agora_agent.models import Trace

    # A call with no thread, as from `ask`, would have nothing to be deleted with.
    if event["threadId"] is None:
        return
    # The thread may have been deleted during the call, and its traces go with it.
    with suppress(IntegrityError), borrowed_connection():
        Trace.objects.create(
            thread_id=event["threadId"],
            model=event["model"][:255],
            purpose=event["purpose"],
            outcome=event["outcome"],
            duration_ms=event["durationMs"],
            run_id=event.get("runId") or None,
            message_id=event.get("messageId"),
            event=without_payloads(event),
        )


class JsonLinesSink:
    """Appends one line for each event: `"SINKS": [JsonLinesSink("/var/log/app/traces.jsonl")]`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def __repr__(self) -> str:
        return f"JsonLinesSink({str(self.path)!r})"

    def __call__(self, event: dict[str, Any]) -> None:
        # One unbuffered append, so that the lines of several processes do not mix.
        with open(self.path, "ab", buffering=0, opener=_for_owner_only) as file:
            file.write(f"{json.dumps(event)}\n".encode())


def _for_owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
