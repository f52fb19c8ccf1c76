"""Where frames wait for readers in other processes: the database, or Redis Streams."""

import json
import re
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import cache, reduce
from operator import or_
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.db.models.functions import Now

from agora_agent._internal.batches import in_batches
from agora_agent._internal.database import write_transaction
from agora_agent._internal.logs import logger
from agora_agent.conf import agent_settings
from agora_agent.models import FrameBatch, Run
from agora_agent.runs.frames import Frame, FrameBuffer, dump, load

KEPT_AFTER_END = timedelta(minutes=10)
# SQLite refuses an expression that is a thousand terms deep.
_RUNS_PER_QUERY = 200
_SWEEP_EVERY_SECONDS = 60
_last_swept = time.monotonic()


class FrameLog(ABC):
    flush_seconds: float
    poll_seconds: float
    # If it is not, all of a run's frames are also stored with its answer.
    durable: bool

    @abstractmethod
    def append(self, batches: Mapping[UUID, Sequence[Frame]]) -> set[UUID]:
        """One write for all of a process's runs. A batch may come again after a failure.

        Returns the runs whose earlier frames it has lost. Those must be appended from the start.
        """

    @abstractmethod
    def read(self, cursors: Mapping[UUID, int]) -> Mapping[UUID, list[Frame]]:
        """At least the frames after each cursor, in order."""

    @abstractmethod
    def keep_for(self, run_ids: Sequence[UUID], duration: timedelta) -> None:
        """Clears these runs' frames after `duration`, or now if it is zero."""


class DatabaseLog(FrameLog):
    flush_seconds = 0.5
    poll_seconds = 0.1
    durable = True

    def append(self, batches: Mapping[UUID, Sequence[Frame]]) -> set[UUID]:
        with write_transaction():
            FrameBatch.objects.bulk_create(
                FrameBatch(run_id=run_id, last_frame_id=frames[-1][0], frames=dump(frames))
                for run_id, frames in batches.items()
            )
        return set()

    def read(self, cursors: Mapping[UUID, int]) -> Mapping[UUID, list[Frame]]:
        found: dict[UUID, list[Frame]] = defaultdict(list)
        wanted = [Q(run_id=run_id, last_frame_id__gt=cursor) for run_id, cursor in cursors.items()]
        for some in in_batches(wanted, _RUNS_PER_QUERY):
            batches = FrameBatch.objects.filter(reduce(or_, some))
            for run_id, frames in batches.order_by("last_frame_id").values_list("run_id", "frames"):
                found[run_id] += load(frames)
        return found

    def keep_for(self, run_ids: Sequence[UUID], duration: timedelta) -> None:
        # Otherwise they go when their run's row is cleared.
        if not duration:
            FrameBatch.objects.filter(run_id__in=run_ids).delete()


class RedisLog(FrameLog):
    flush_seconds = 0.03
    poll_seconds = 0.03
    durable = False
    _PREFIX = "agora_agent:events:"

    def __init__(self, url: str) -> None:
        import redis

        # Celery's URLs spell these as the ssl module does, which redis-py refuses.
        url = re.sub(r"(?<=[?&]ssl_cert_reqs=)CERT_(\w+)", lambda found: found[1].lower(), url)
        self._redis: Any = redis.Redis.from_url(url, socket_timeout=2, socket_connect_timeout=2, retry=None)

    def append(self, batches: Mapping[UUID, Sequence[Frame]]) -> set[UUID]:
        with self._redis.pipeline(transaction=False) as pipeline:
            for run_id, frames in batches.items():
                key, first_id, last_id = f"{self._PREFIX}{run_id}", frames[0][0], frames[-1][0]
                pipeline.xadd(
                    key, {"frames": json.dumps(dump(frames))}, id=f"{last_id}-0", nomkstream=first_id > 1
                )
                pipeline.expire(key, KEPT_AFTER_END)
            results = pipeline.execute(raise_on_error=False)
        for result in results:
            if isinstance(result, Exception) and "equal or smaller" not in str(result):
                raise result
        return {run_id for run_id, entry_id in zip(batches, results[::2], strict=True) if entry_id is None}

    def read(self, cursors: Mapping[UUID, int]) -> Mapping[UUID, list[Frame]]:
        with self._redis.pipeline(transaction=False) as pipeline:
            for run_id, cursor in cursors.items():
                pipeline.xrange(f"{self._PREFIX}{run_id}", min=f"{cursor + 1}-0")
            streams = pipeline.execute()
        return {
            run_id: [frame for _, fields in entries for frame in load(json.loads(fields[b"frames"]))]
            for run_id, entries in zip(cursors, streams, strict=True)
        }

    def keep_for(self, run_ids: Sequence[UUID], duration: timedelta) -> None:
        for run_id in run_ids:
            self._redis.expire(f"{self._PREFIX}{run_id}", duration)


@cache
def _log_at(redis_url: str | None) -> FrameLog:
    return RedisLog(redis_url) if redis_url else DatabaseLog()


def frame_log() -> FrameLog:
    return _log_at(agent_settings().redis_url)


def surviving_frames(run_id: UUID) -> list[Frame]:
    """What the log has of a run. Waiting for Redis to return would keep a thread or a reader stuck."""
    log, buffer = frame_log(), FrameBuffer()
    try:
        buffer.add(log.read({run_id: 0}).get(run_id, []))
    except Exception as error:
        if log.durable:
            raise
        logger.error("The partial answer of run %s could not be read: %s", run_id, error)
    return buffer.after(0)[0]


def expire_frames(run_ids: Sequence[UUID], *, after: timedelta = timedelta(0)) -> None:
    try:
        frame_log().keep_for(run_ids, after)
    except Exception as error:
        logger.warning("Some frames are left to expire, or for the sweep: %s", error)


def sweep_if_due() -> None:
    """Turns clear up after one another, so that a site needs no scheduled job for it."""
    global _last_swept
    if time.monotonic() - _last_swept >= _SWEEP_EVERY_SECONDS:
        _last_swept = time.monotonic()
        sweep_ended_runs()


def sweep_ended_runs() -> None:
    Run.objects.filter(ended_at__lt=Now() - KEPT_AFTER_END).delete()
    FrameBatch.objects.exclude(run_id__in=Run.objects.values("pk")).delete()
