"""After the run: does the site hold exactly what it acknowledged?"""

import json
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from benchmarks.soak import files, threads, tools, turns
from benchmarks.soak.deployment import SWEEP_FAILED, Deployment
from benchmarks.soak.ledger import Fate, Thread
from benchmarks.soak.session import NoAnswer, Session
from benchmarks.soak.watch import Kind

_KEYS = "select key from agora_agent_media union select key from agora_agent_rendition"
_TRACEBACK_END = re.compile(r"^Traceback .*\n(?: .*\n)+(.*)", re.MULTILINE)


def audit(deployment: Deployment, sessions: Sequence[Session], *, patience: float = 90) -> None:
    """`patience` is the seconds that an actor's threads get to work off their queues."""
    _check_processes_run(deployment)
    for sweeper in deployment.sweepers:
        sweeper.kill()
    deployment.watch.wait_for_recovery()
    _for_each(sessions, _check_files)
    _for_each(sessions, partial(_settle_threads, patience=patience))
    _sweep_everything(deployment)
    for session in sessions:
        session.ledger.sweep_age = 0
    _for_each(sessions, _check_threads)
    _for_each(sessions, partial(_check_files, only_held=True))
    tools.check_effects(deployment.site.folder, deployment.watch, sessions)
    _check_storage(deployment)
    _check_logs(deployment)


def _for_each(sessions: Sequence[Session], check: Callable[[Session], None]) -> None:
    def run(session: Session) -> None:
        # It is already a finding, since nothing is excused any more.
        with suppress(NoAnswer):
            check(session)

    with ThreadPoolExecutor(len(sessions)) as pool:
        list(pool.map(run, sessions))


def _check_files(session: Session, *, only_held: bool = False) -> None:
    # Newest first, while a sweep could not yet have taken them.
    for media_id in reversed(session.ledger.files):
        if not only_held:
            session.watch.count("files compared", files.check_file(session, media_id))
        elif session.ledger.must_have(media_id):
            session.watch.count("files compared after the last sweep", files.check_file(session, media_id))


def _settle_threads(session: Session, patience: float) -> None:
    """Every thread must come to rest with an empty queue. One that does not is left out of what follows."""
    known = session.ledger.threads
    for summary in session.ask("GET", "threads?limit=200", 200).json():
        # Made by a request whose answer never came.
        known.setdefault(summary["id"], Thread())
    give_up_at = time.monotonic() + patience
    for thread_id in list(known):
        while (detail := threads.read(session, thread_id)) and (
            detail["activeRunId"] or detail["queue"]["items"]
        ):
            if time.monotonic() > give_up_at:
                session.find(Kind.STUCK, f"thread {thread_id}: {detail['activeRunId']=}, {detail['queue']}")
                del known[thread_id]
                break
            if detail["queue"]["paused"]:
                session.ask("POST", f"threads/{thread_id}/queue/resume", 200)
            for call in (
                call for message in detail["messages"][-1:] for call in message.get("toolCalls", ())
            ):
                if call["state"] == "awaiting_approval":
                    tools.decide(session, call["input"]["asked"], call["id"], approve=True)
            time.sleep(0.5)


def _check_threads(session: Session) -> None:
    """Each must also answer one more message, with all the files of its history."""
    for thread_id in session.ledger.live_threads():
        if turn := turns.send(session, thread_id):
            turns.follow(session, turn)
        threads.read(session, thread_id)
        owed = session.ledger.threads[thread_id].messages.values()
        session.watch.count("threads audited")
        session.watch.count("messages audited", sum(message.fate is Fate.KEPT for message in owed))


def _sweep_everything(deployment: Deployment) -> None:
    """As if days had passed. Without `--orphans`, which would hide what is being looked for."""
    site, long_ago = deployment.site, "'2000-01-01 00:00:00'"
    site.sql(f"update agora_agent_media set expires_at = {long_ago} where expires_at is not null")
    site.sql(f"update agora_agent_uploadpiece set writable_until = {long_ago}")
    result = site.manage("sweep_attachments", "--older-than", "0s", check=False)
    if result.returncode:
        deployment.watch.find(Kind.UNSWEPT, "the last sweep", result.stderr[-500:])


def _check_storage(deployment: Deployment) -> None:
    site, watch, stored = deployment.site, deployment.watch, deployment.stored_keys()
    named = {key for (key,) in site.sql(_KEYS) if key} | deployment.host_keys
    pieces = {key for (key,) in site.sql("select key from agora_agent_uploadpiece")}
    unused = site.sql(
        "select id, state from agora_agent_media"
        " where origin is null and id not in (select media_id from agora_agent_messagemedia)"
    )
    for key in stored - named - pieces:
        watch.find(Kind.ORPHAN, "the storage", f"{key} has no row")
    for key in named - stored:
        watch.find(Kind.LOST, "the storage", f"{key} has a row and no object")
    for leftover in [*unused, *pieces]:
        watch.find(Kind.UNSWEPT, "the database", f"{leftover} outlived the last sweep")
    watch.count("objects audited", len(stored))


def _check_processes_run(deployment: Deployment) -> None:
    for process in [*deployment.site.processes, *deployment.services]:
        if not process.running:
            deployment.watch.find(Kind.CRASH, process.name, "it exited by itself")


def _check_logs(deployment: Deployment) -> None:
    """An exception in mid-stream has no status, and a client would put it down to a fault."""
    watch = deployment.watch
    for server in deployment.servers:
        for error in _TRACEBACK_END.findall(server.log):
            watch.find(Kind.CRASH, server.name, error)
    for process in deployment.site.processes:
        # This also finds the failed turns that nobody was reading.
        for line in re.findall(r".*database (?:table )?is locked.*", process.log):
            watch.find(Kind.UNAVAILABLE, process.name, line)
    for sweeper in deployment.sweepers:
        reports = [json.loads(line) for line in re.findall(r'^\{"deleted".*\}$', sweeper.log, re.MULTILINE)]
        watch.count("sweeps", len(reports))
        watch.count("files swept", sum(report["deleted"] for report in reports))
        for error in re.findall(f"{SWEEP_FAILED}: (.*)", sweeper.log):
            if not (deployment.services and error.startswith(("OperationalError", "CommandError"))):
                watch.find(Kind.CRASH, sweeper.name, error)
