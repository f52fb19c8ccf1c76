"""One mix, from an empty site to the end of its audit."""

import threading
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.soak.actor import Actor
from benchmarks.soak.audit import audit
from benchmarks.soak.deployment import Deployment, deployed
from benchmarks.soak.faults import break_things
from benchmarks.soak.files import KINDS
from benchmarks.soak.watch import Kind, Watch
from tests.support.processes import wait_until

# A run in which one of these never happened has not shown what it claims.
_MUST_HAPPEN = (
    *("answers read to the end", "messages queued", "turns cancelled", "streams rejoined", "forks"),
    *("threads truncated", "threads deleted", "files deleted", "files swept"),
    *("calls approved", "calls rejected", "answers with calls regenerated", "effects audited"),
    *(f"{kind} files" for kind in KINDS),
    *("tables queried", "scans read from FILES", "versions shown"),
    *("tries with another actor's id", "messages audited", "files compared after the last sweep"),
)


@dataclass(frozen=True)
class Mix:
    cluster: bool
    actors: int
    seconds: float
    # The mean of an actor's pauses, in seconds.
    pause: float


MIXES = {
    "cluster": Mix(cluster=True, actors=50, seconds=240, pause=1.5),
    "default": Mix(cluster=False, actors=20, seconds=60, pause=0.25),
}


def soak(mix: Mix, folder: Path, seed: int) -> Watch:
    with deployed(folder, cluster=mix.cluster, actors=mix.actors) as deployment:
        sessions = [deployment.session(number, seed) for number in range(mix.actors)]
        deployment.start_sweeping()
        stop = threading.Event()
        with ThreadPoolExecutor(mix.actors + 1) as pool:
            actors = [Actor(session, sessions, deployment.ways_to_upload) for session in sessions]
            jobs = [pool.submit(actor.act_until, stop, mix.pause) for actor in actors]
            try:
                _wait_for_first_answers(deployment.watch, mix.actors)
                if mix.cluster:
                    jobs.append(pool.submit(break_things, deployment, stop, seed))
                wait(jobs, mix.seconds, FIRST_EXCEPTION)
            finally:
                stop.set()
        for job in jobs:
            job.result()
        audit(deployment, sessions)
        _require_coverage(deployment)
    return deployment.watch


def _wait_for_first_answers(watch: Watch, count: int) -> None:
    """Each process imports the model's SDK on its first turn. On a busy machine that could take the run."""
    with suppress(TimeoutError):
        wait_until(lambda: watch.counts["answers read to the end"] >= count, timeout=90)


def _require_coverage(deployment: Deployment) -> None:
    wanted = [*_MUST_HAPPEN, *(f"{way} uploads" for way in deployment.ways_to_upload)]
    if deployment.services:
        wanted += [f"faults of {target.name}" for target in deployment.fault_targets]
    for what in wanted:
        if not deployment.watch.counts[what]:
            deployment.watch.find(Kind.UNTRIED, "the run", f"no {what}")
