"""Frees threads whose turn lost its process, and cancels turns from any process."""

from datetime import timedelta
from logging import getLogger
from typing import Any

from django.utils import timezone

from agora_agent.chat import runners
from agora_agent.chat.runs import end_run
from agora_agent.models import Run
from agora_agent.runs.buffer import Ending, Frame
from agora_agent.runs.live import LEASE, live_runs
from agora_agent.runs.logs import surviving_frames

logger = getLogger("agora_agent")

# How long a run may wait for a worker.
_START_WITHIN = timedelta(minutes=2)
_PROCESS_LOST = "The answer was interrupted on the server. Your message is saved; try again."


def reap(**scope: Any) -> bool:
    """Deals with the expired leases among the runs in `scope`. True if there were any."""
    now = timezone.now()
    expired = list(Run.objects.filter(ended_at=None, lease_expires_at__lt=now, **scope))
    for run in expired:
        unchanged = {"claimed": run.claimed, "lease_expires_at__lt": now}
        if run.claimed:
            logger.warning("Run %s lost its process.", run.id)
            _end_from_outside(run, Ending.failure(_PROCESS_LOST), surviving_frames(run.id), None, unchanged)
        elif now - run.created_at > _START_WITHIN:
            logger.error("No worker took run %s.", run.id)
            _end_from_outside(run, Ending.failure(runners.RUNNER_UNAVAILABLE), [], 0, unchanged)
        elif Run.objects.filter(pk=run.pk, **unchanged).update(lease_expires_at=now + LEASE):
            # Its task may have been lost. A second one does no harm.
            runners.start(run)
    return bool(expired)


def act_on_stop(run: Run) -> None:
    """Call once `stop` is committed. A run in another process sees it there within a moment."""
    if live := live_runs().get(run.id):
        live.stop()
    else:
        _end_from_outside(run, Ending(Run.Outcome.CANCELLED), [], 0, {"claimed": False})


def _end_from_outside(
    run: Run, ending: Ending, frames: list[Frame], logged_id: int | None, conditions: dict[str, Any]
) -> None:
    if ended := end_run(run.id, run.thread_id, ending, frames, logged_id=logged_id, **conditions):
        if ended.next_run:
            runners.start(ended.next_run)
        ended.announce()
