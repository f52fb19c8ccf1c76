"""Ends runs from outside: those that lost their process, and those that are cancelled before they start.

After an outage every lease has expired, and a healthy process needs a moment to renew its own. So an expired
lease is first extended a little, several times. Each extension is a write, which proves that the run's
process could have written too.
"""

import time
from datetime import timedelta
from typing import Any

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from agora_agent._internal.database import DATABASE_DOWN, LONGEST_OUTAGE, sqlite_wait
from agora_agent._internal.logs import logger
from agora_agent.llm.job import Outcome
from agora_agent.models import Run
from agora_agent.runs import launch
from agora_agent.runs.create import RUN_LEASE
from agora_agent.runs.event_log import surviving_frames, sweep_ended_runs
from agora_agent.runs.finish import end_run, failure
from agora_agent.runs.live import live_runs

EXTENSIONS = 8
_EXTENSION = timedelta(seconds=0.5)
# How long a run may wait for a worker.
_START_WITHIN = timedelta(minutes=2)
_PROCESS_LOST = "The answer was interrupted on the server. Your message is saved; try again."

EXPIRED = Q(ended_at=None) & RUN_LEASE.expired
_IN_DOUBT = EXPIRED | Q(ended_at=None, claimed=True, lapses__gt=0)


def end_lost_runs(**scope: Any) -> bool:
    """True if a lease in `scope` was in doubt. It then takes some seconds to learn if its run is lost."""
    was_in_doubt = False
    while runs := _elsewhere(Run.objects.filter(_IN_DOUBT, **scope)):
        if was_in_doubt:
            time.sleep(_EXTENSION.total_seconds() / 4)
        was_in_doubt = True
        try:
            for run in runs:
                judge_lease(run)
        except DATABASE_DOWN:
            # While nobody can write, nobody can renew.
            break
    return was_in_doubt


def judge_lease(run: Run) -> None:
    """One step towards ending a run whose lease has expired. It does nothing to any other."""
    unchanged: dict[str, Any] = {"claimed": run.claimed, "lease_expires_at__lt": Now()}
    expired = Run.objects.filter(pk=run.pk, ended_at=None, **unchanged)
    if run.claimed:
        may_return = expired.filter(lapses__lt=EXTENSIONS, lease_expires_at__gt=Now() - LONGEST_OUTAGE)
    else:
        may_return = expired.filter(Q(lapses=0) | Q(created_at__gt=Now() - _START_WITHIN))
    # Briefly, since the caller may only have come to read.
    with sqlite_wait(1):
        extension = RUN_LEASE.fresh(_EXTENSION) if run.claimed else RUN_LEASE.fresh()
        extended = may_return.update(**extension, lapses=F("lapses") + 1)
    if extended:
        if not run.claimed:
            # Its task may have been lost. A second one does no harm.
            launch.start(run)
    elif expired.exists() and not may_return.exists():
        if run.claimed:
            logger.warning("Run %s lost its process.", run.id)
            ended = end_run(
                run, failure(_PROCESS_LOST), surviving_frames(run.id), logged_id=None, **unchanged
            )
        else:
            logger.error("No worker took run %s.", run.id)
            ended = end_run(run, failure(launch.RUNNER_UNAVAILABLE), [], logged_id=0, **unchanged)
        launch.hand_on(ended)


def act_on_stop(run: Run) -> None:
    """Call once `stop` is committed. A run in another process sees it there within a moment."""
    if live := live_runs().get(run.id):
        live.stop.set()
    else:
        launch.hand_on(end_run(run, Outcome("cancelled"), [], logged_id=0, claimed=False))


def sweep_runs() -> None:
    """Frees the threads that nobody has read since their process died, and deletes old runs."""
    # One that has not started, or that would start another, waits for a reader.
    end_lost_runs(claimed=True, stop="")
    sweep_ended_runs()


def _elsewhere(runs: QuerySet[Run]) -> list[Run]:
    return [run for run in runs if live_runs().get(run.id) is None]
