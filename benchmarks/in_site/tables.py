import os
import re
import time
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db.models import Sum
from django.test import override_settings

from agora_agent import Actor
from agora_agent.attachments import stage_attachment
from agora_agent.chat import send_message
from agora_agent.models import Rendition
from agora_agent.testing import ScriptedCall, ScriptedModel

_ACTOR = Actor("reader")


def first_sum(small: str, large: str) -> dict[str, Any]:
    """The small file starts the workers and pays for the imports, which the peer's time leaves out too."""
    _sum_of(Path(small))
    started = time.perf_counter()
    media_id, result = _sum_of(path := Path(large))
    milliseconds = (time.perf_counter() - started) * 1000
    made = Rendition.objects.filter(media_id=media_id).exclude(key="").aggregate(size=Sum("size_bytes"))
    stored = 1 + (made["size"] or 0) / path.stat().st_size
    return {"ms": milliseconds, "result": result, "stored": stored, "peak": max(map(_peak, _workers()))}


def _sum_of(path: Path) -> tuple[str, str]:
    call = ScriptedCall("query_table", {"file": path.name, "sql": "SELECT sum(amount) FROM data"})
    model = ScriptedModel(call, "Done.")
    with override_settings(AGORA_AGENT={**settings.AGORA_AGENT, "MODEL": {"FACTORY": model, "TOOLS": True}}):
        media_id = stage_attachment(_ACTOR, path, name=path.name).media_id
        send_message(_ACTOR, "What is the total?", media_ids=[media_id])
    return media_id, str(model.requests[-1].results[0])


def _workers() -> list[str]:
    statuses = (path.read_text() for path in Path("/proc").glob("[0-9]*/status") if path.exists())
    return [status for status in statuses if f"\nPPid:\t{os.getpid()}\n" in status]


def _peak(status: str) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", status)
    return int(found[1]) / 1024 if found else 0
