"""The way in: one run of the agent, from stored history to an outcome."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from django.conf import settings as django_settings

from agora_agent._internal.logs import logger
from agora_agent._internal.redaction import describe
from agora_agent.errors import AgentError
from agora_agent.llm.concurrency import Stopped, take_turn
from agora_agent.llm.job import RUN_FAILED, Job, Journal, Outcome

if TYPE_CHECKING:
    from agora_agent.llm.agent.runner import AgentRun


async def answer(job: Job, journal: Journal) -> Outcome:
    """Await it on the shared loop. Whatever goes wrong is an outcome, with what was written until then."""
    run: AgentRun | None = None

    async def work() -> Outcome:
        nonlocal run
        await take_turn()
        run = await job.off_loop(_set_up, job, journal)
        return await run.execute()

    task = asyncio.create_task(work())
    job.stop.on_set(partial(task.get_loop().call_soon_threadsafe, task.cancel))
    try:
        outcome = await task
    except (asyncio.CancelledError, Stopped):
        outcome = Outcome("cancelled")
    except Exception as error:
        outcome = _failure(job, error)
    if run is not None:
        return await run.close(outcome)
    last = job.entries[-1]
    return (
        replace(outcome, text=last.text, steps=last.steps() or None) if last.role == "assistant" else outcome
    )


def _set_up(job: Job, journal: Journal) -> "AgentRun":
    # On a thread: the first import takes seconds.
    from agora_agent.llm.agent.runner import AgentRun

    return AgentRun(job, journal)


def _failure(job: Job, error: Exception) -> Outcome:
    if not (isinstance(error, AgentError) and error.code in ("token_quota_exceeded", "attachment_unread")):
        logger.exception("Run %s failed: %s", job.run_id, error)
    if isinstance(error, AgentError):
        if error.__cause__:
            logger.error("Run %s failed because of %s", job.run_id, error.__cause__)
        return Outcome(
            "failed", error_code=error.code, error_message=error.message, error_details=error.details
        )
    message = describe(error) if django_settings.DEBUG else RUN_FAILED
    return Outcome("failed", error_code="run_failed", error_message=message)
