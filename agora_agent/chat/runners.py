"""Where a turn runs: on a thread of this process, or on a Celery worker."""

import threading
import time
from datetime import timedelta
from functools import partial
from logging import getLogger
from uuid import UUID

from agora_agent._internal.database import (
    DATABASE_DOWN,
    borrowed_connection,
    hidden_from_other_threads,
    release_connections,
)
from agora_agent._internal.redaction import describe
from agora_agent.chat.housekeeping import housekeeping
from agora_agent.chat.runs import claim_run
from agora_agent.conf import agent_settings
from agora_agent.errors import AgentError
from agora_agent.models import Run
from agora_agent.runs.buffer import Ending
from agora_agent.runs.live import LiveRun, live_runs
from agora_agent.runs.logs import frame_log
from agora_agent.runs.turn import run_turn

logger = getLogger("agora_agent")

RUN_TURN_TASK = "agora_agent.tasks.run_turn"
RUNNER_UNAVAILABLE = "Answers cannot be started just now. Nothing was lost; try again."
_BROKER_TIMEOUT_SECONDS = 2
_COMMIT_WAIT_SECONDS = 3


def runs_locally() -> bool:
    if agent_settings().runner == "local":
        return True
    from celery import current_app

    return bool(current_app.conf.task_always_eager)


def publish(run: Run) -> None:
    """Hands the run to the broker. Call before committing, so that a broker that is down stores nothing."""
    from celery import current_app

    timeouts = {"max_retries": 0, "socket_timeout": 2, "socket_connect_timeout": _BROKER_TIMEOUT_SECONDS}
    try:
        # Not from Celery's pool, whose connections retry for a long time.
        with current_app.connection_for_write(
            connect_timeout=_BROKER_TIMEOUT_SECONDS, transport_options=timeouts
        ) as connection:
            current_app.send_task(
                RUN_TURN_TASK, args=[str(run.id)], connection=connection, retry=False, ignore_result=True
            )
    except Exception as error:
        logger.error("The broker did not take run %s: %s", run.id, describe(error))
        raise AgentError("runner_unavailable", RUNNER_UNAVAILABLE) from None


def start(run: Run) -> None:
    """Starts a committed, unclaimed run. If that fails, it is tried again when its lease expires."""
    try:
        if not runs_locally():
            publish(run)
        elif claim_run(run.id):
            start_here(run)
    except (AgentError, *DATABASE_DOWN) as error:
        logger.warning("Run %s has to wait: %s", run.id, describe(error))


def start_here(run: Run) -> LiveRun:
    """Starts a claimed run in this process."""
    live = LiveRun(run.id, run.thread_id)
    if hidden_from_other_threads():
        run_turn(live, run.model_key, start)
    else:
        _register(live)
        turn = partial(_run_registered, live, run.model_key)
        try:
            threading.Thread(target=turn, name="agora-turn", daemon=True).start()
        except RuntimeError:
            # The process is at its limit of threads, or is exiting. The run is claimed, so it must run.
            turn()
    return live


def run_delivered(run_id: UUID) -> None:
    """The body of the Celery task. A run that is delivered twice runs once."""
    # It was published before its transaction committed, and that may have rolled back.
    give_up_at = time.monotonic() + _COMMIT_WAIT_SECONDS
    while not (run := Run.objects.filter(pk=run_id).first()) and time.monotonic() < give_up_at:
        time.sleep(0.02)
    if run and claim_run(run_id):
        release_connections()
        live = LiveRun(run.id, run.thread_id)
        _register(live)
        _run_registered(live, run.model_key)


def drain(timeout: float | None = None) -> bool:
    """Waits for the turns of this process to finish. False if some still run after `timeout` seconds."""
    return live_runs().wait_until_idle(timeout)


def _register(live: LiveRun) -> None:
    housekeeping()
    live_runs().add(live)


def _run_registered(live: LiveRun, model_key: str) -> None:
    try:
        run_turn(live, model_key, start)
        if live.buffer.ending == Ending.of(None):
            _clear_if_deleted(live.id)
    finally:
        live_runs().remove(live)
        housekeeping().note_activity()


def _clear_if_deleted(run_id: UUID) -> None:
    """A turn goes on writing frames for a moment after its thread was deleted and they were cleared."""
    try:
        with borrowed_connection():
            if not Run.objects.filter(pk=run_id).exists():
                frame_log().keep_for([run_id], timedelta(0))
    except Exception as error:
        logger.warning("The frames of a deleted run are left to expire: %s", describe(error))
