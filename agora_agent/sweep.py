"""The scheduled job, as the command and the Celery task both run it."""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from agora_agent.attachments import SweepReport, sweep_attachments
from agora_agent.chat.erasure import erase, forecast
from agora_agent.conf import agent_settings
from agora_agent.errors import AttachmentInventoryError
from agora_agent.runs.remote import sweep_runs
from agora_agent.values import Actor
from agora_agent.visitors.sessions import ended_visitors

_AGE = re.compile(r"([0-9]{1,9})([smhdw])")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def cutoff_for(age: str) -> datetime:
    """The moment that was `age` ago, as in "7d"."""
    found = _AGE.fullmatch(str(age))
    if found is None:
        raise ValueError(f"{age!r} is not an age. Give a number and one of s, m, h, d or w, as in 7d.")
    try:
        return timezone.now() - timedelta(**{_UNITS[found[2]]: int(found[1])})
    except OverflowError:
        raise ValueError(f"{age} is too long ago.") from None


@dataclass
class Swept(SweepReport):
    """The counts of files include those of the visitors."""

    visitors: int = 0


def run_sweep(
    older_than: str,
    *,
    actor_id: str | None,
    dry_run: bool,
    orphans: bool,
    on_progress: Callable[[SweepReport], None] | None = None,
) -> Swept:
    cutoff, actor = cutoff_for(older_than), None if actor_id is None else Actor(actor_id)
    if not dry_run:
        sweep_runs()
    swept, refusal = Swept(dry_run=dry_run), None
    if agent_settings().attachments is not None:
        try:
            files = sweep_attachments(
                older_than=cutoff, actor=actor, dry_run=dry_run, orphans=orphans, on_progress=on_progress
            )
            swept = Swept(**asdict(files))
        except AttachmentInventoryError as error:
            # Visitors' chats go even where the store cannot be swept.
            refusal = error
    for visitor in ended_visitors(cutoff):
        if actor in (None, visitor):
            _sweep_visitor(visitor, swept)
    if refusal:
        raise refusal
    return swept


def _sweep_visitor(visitor: Actor, swept: Swept) -> None:
    # Their unsent files are counted already.
    report = forecast(visitor, sent_only=True) if swept.dry_run else erase(visitor)
    swept.visitors += bool(report.threads or report.files)
    swept.deleted += report.files
    swept.bytes += report.bytes
    swept.failed += sum(file.reason == "storage_failed" for file in report.kept)


def report_json(report: Swept) -> dict[str, Any]:
    counts = {
        "deleted": report.deleted,
        "bytes": report.bytes,
        "failed": report.failed,
        "dryRun": report.dry_run,
    }
    optional = {"kept": report.kept, "visitors": report.visitors}
    return counts | {name: count for name, count in optional.items() if count}
