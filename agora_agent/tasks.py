"""Celery tasks, found by `app.autodiscover_tasks()`."""

from typing import Any
from uuid import UUID

from celery import shared_task

from agora_agent.attachments.preparation import prepare_here
from agora_agent.attachments.renditions import PREPARE_TASK
from agora_agent.errors import AgentError
from agora_agent.execution.executors import CeleryExecutor
from agora_agent.runs.runner import RUN_TURN_TASK, run_delivered
from agora_agent.sweep import report_json, run_sweep


@shared_task(name="agora_agent.tasks.sweep_attachments")  # type: ignore[untyped-decorator]
def sweep_attachments(
    older_than: str, actor: str | None = None, dry_run: bool = False, orphans: bool = False
) -> dict[str, Any]:
    """The `sweep_attachments` command as a task. It fails if any file could not be deleted."""
    report = run_sweep(older_than, actor_id=actor, dry_run=dry_run, orphans=orphans)
    if report.failed:
        raise AgentError(
            "storage_unavailable", f"{report.failed} files could not be deleted. The next sweep retries."
        )
    return report_json(report)


@shared_task(name=RUN_TURN_TASK, ignore_result=True)  # type: ignore[untyped-decorator]
def run_turn(run_id: str) -> None:
    run_delivered(UUID(run_id))


@shared_task(name=PREPARE_TASK, ignore_result=True)  # type: ignore[untyped-decorator]
def prepare_file(media_id: str, *later: str) -> None:
    try:
        prepare_here(media_id)
    finally:
        if later:
            CeleryExecutor().enqueue(PREPARE_TASK, *later)
