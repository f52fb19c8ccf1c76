"""A run is opened under its thread's lock, and claimed once."""

from typing import Any
from uuid import UUID, uuid4, uuid5

from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from agora_agent._internal.times import iso
from agora_agent.execution.leases import Lease
from agora_agent.models import Run, Thread
from agora_agent.runs.transcript import append, queued

# A run that is asked to stop is no longer held, which is how its process hears of that.
RUN_LEASE = Lease(Run, "lease_expires_at", condition=Q(ended_at=None, stop=""), resets={"lapses": 0})


def answer_id_for(run_id: UUID) -> UUID:
    """Known while the run's message is still queued."""
    return uuid5(run_id, "answer")


def open_run(
    thread: Thread, *, run_id: UUID | None = None, draft_id: UUID | None = None, **fields: Any
) -> Run:
    thread.active_run_id = run_id = run_id or uuid4()
    return Run.objects.create(
        id=run_id,
        thread=thread,
        draft_id=draft_id or answer_id_for(run_id),
        created_at=Now(),
        **RUN_LEASE.fresh(),
        **fields,
    )


def open_run_for_head(thread: Thread) -> Run | None:
    head = queued(thread).first()
    if head is None:
        return None
    if head.held:
        pause_queue(thread, "editing")
        return None
    append(thread, head)
    return open_run(thread, run_id=head.id, model_key=head.model_key, origin=head.origin)


def pause_queue(thread: Thread, reason: str, **details: Any) -> None:
    thread.paused = {"reason": reason, **details, "at": iso(timezone.now())}


def claim_run(run_id: UUID) -> bool:
    """True for exactly one caller, however often the run is delivered."""
    waiting = Run.objects.filter(pk=run_id, claimed=False, ended_at=None)
    return bool(waiting.update(claimed=True, lapses=0, **RUN_LEASE.fresh()))
