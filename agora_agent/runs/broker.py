"""Hands runs to Celery's broker. A task carries only a run's id."""

from logging import getLogger
from typing import Any

from agora_agent._internal.redaction import describe
from agora_agent.conf import agent_settings
from agora_agent.models import Run

logger = getLogger("agora_agent")

RUN_TURN_TASK = "agora_agent.tasks.run_turn"
_TIMEOUT_SECONDS = 2


def takes_runs() -> bool:
    if agent_settings().runner == "local":
        return False
    from celery import current_app

    return not current_app.conf.task_always_eager


def connect() -> Any:
    """A connection to the first of the host's brokers that answers, or None. Call `release` on it."""
    from celery import current_app

    timeouts = {
        "max_retries": 0,
        "socket_timeout": _TIMEOUT_SECONDS,
        "socket_connect_timeout": _TIMEOUT_SECONDS,
    }
    # Not from Celery's pool, whose connections retry for a long time.
    connection = current_app.connection_for_write(
        connect_timeout=_TIMEOUT_SECONDS, transport_options=timeouts
    )
    try:
        others = max(0, len(connection.alt) - 1)
        return connection.ensure_connection(max_retries=others, interval_start=0, interval_step=0)
    except Exception as error:
        logger.error("No broker answers: %s", describe(error))
        connection.release()
        return None


def publish(connection: Any, run: Run) -> None:
    """For a committed run. If the broker does not take it, it is sent again when its lease expires."""
    from celery import current_app

    try:
        current_app.send_task(
            RUN_TURN_TASK, args=[str(run.id)], connection=connection, retry=False, ignore_result=True
        )
    except Exception as error:
        logger.error("The broker did not take run %s: %s", run.id, describe(error))
