"""Hands each model call's event to the sinks."""

from collections import defaultdict
from collections.abc import Mapping
from copy import deepcopy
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
