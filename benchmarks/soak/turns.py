"""Sending a message, and following its answer across disconnections and servers."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import httpx

from benchmarks.soak import library
from benchmarks.soak.ledger import Fate, Message, Thread
from benchmarks.soak.model import answer_to, question, tool_for
from benchmarks.soak.session import NoAnswer, Session
from benchmarks.soak.watch import Kind
from tests.support import sse

# A run that no worker takes fails after two minutes, so every turn ends sooner than this.
_LONGEST_TURN_SECONDS = 160


@dataclass
class Turn:
    asked: str
    began_at: float
    thread_id: str = ""
    run_id: str = ""
    last_frame_id: int = 0
    text: str = ""
    cancelled: bool = False
    degraded: bool = False
    # The call that awaits approval.
    waiting: str = ""
    ending: sse.Frame | None = None


def send(
    session: Session,
    thread_id: str | None,
    media_ids: Sequence[str] = (),
    *,
    mode: str = "auto",
    leave_after: float = math.inf,
    tool: str | None = None,
) -> Turn | None:
    """Reads up to `leave_after` frames. None unless the answer was a stream."""
    ledger, turn = session.ledger, Turn(_next_question(session, tool), time.monotonic())
    message = Message(list(media_ids), Fate.UNSURE)
    thread = ledger.threads[thread_id] if thread_id else Thread()
    thread.messages[turn.asked] = message
    body = {"message": turn.asked, "attachments": [{"mediaId": key} for key in media_ids], "mode": mode}
    body |= {"threadId": thread_id} if thread_id else {}
    statuses = (200, 202, 403) if thread.fate is Fate.KEPT else (200, 202, 403, 404)
    with suppress(NoAnswer), session.open("POST", "chat", *statuses, json=body) as response:
        message.fate = Fate.KEPT if response.is_success else Fate.GONE
        if response.status_code == 200:
            turn.thread_id = response.headers["X-Agent-Thread-Id"]
            turn.run_id = response.headers["X-Agent-Run-Id"]
            ledger.threads[turn.thread_id] = thread
            session.watch.count("messages sent")
            _read(session, turn, response, leave_after)
        elif response.status_code == 202:
            session.inspect(response.read(), "a queued send")
            ledger.threads[response.json()["threadId"]] = thread
            session.watch.count("messages sent" if "runId" in response.json() else "messages queued")
        elif response.status_code == 403 and all(map(ledger.must_have, media_ids)):
            session.find(Kind.LOST, f"a send was refused the files {media_ids}")
    return turn if turn.run_id else None


def _next_question(session: Session, tool: str | None) -> str:
    """One that leads to `tool`. With none, any that needs no approval."""
    while True:
        session.questions += 1
        asked = question(session.name, session.questions)
        if tool_for(asked) in ([tool] if tool else ["note", None]):
            session.ledger.needs_approval |= {asked} if tool == "pay" else set()
            return asked


def follow(session: Session, turn: Turn) -> None:
    """Rejoins until the turn ends, then holds the site to what it said."""
    while turn.ending is None:
        if _is_overdue(turn):
            session.find(Kind.STUCK, f"run {turn.run_id} never ended")
            return
        after = {"Last-Event-ID": str(turn.last_frame_id)}
        try:
            with session.open("GET", f"chat/{turn.run_id}/stream", 200, headers=after) as response:
                session.watch.count("streams rejoined")
                _read(session, turn, response)
        except NoAnswer:
            time.sleep(1)
    whole, finished = answer_to(turn.asked), turn.ending.event == "done" and not turn.cancelled
    finished = finished and not turn.waiting
    if not whole.startswith(turn.text) or (finished and turn.text != whole):
        session.find(Kind.DAMAGED, f"run {turn.run_id} streamed {turn.text!r}")
    if turn.degraded:
        session.watch.failed(session.name, f"run {turn.run_id} could not read a file", since=turn.began_at)
    if turn.ending.event == "error":
        session.watch.count("turns failed")
        session.watch.failed(session.name, f"run {turn.run_id}: {turn.ending.data}", since=turn.began_at)
    elif finished:
        session.ledger.threads[turn.thread_id].messages[whole] = Message()
        session.watch.count("answers read to the end")


def _is_overdue(turn: Turn) -> bool:
    return time.monotonic() - turn.began_at > _LONGEST_TURN_SECONDS


def _read(session: Session, turn: Turn, response: httpx.Response, leave_after: float = math.inf) -> None:
    for frame in sse.parse(response.iter_bytes(), comments=True):
        session.inspect(repr(frame.data).encode(), f"run {turn.run_id}")
        if frame.id:
            if int(frame.id) != turn.last_frame_id + 1:
                session.find(Kind.DAMAGED, f"run {turn.run_id}: frame {frame.id} after {turn.last_frame_id}")
            turn.last_frame_id = int(frame.id)
        turn.text += sse.answer_text([frame])
        turn.cancelled |= frame.kind == "cancelled"
        if frame.kind == "attachment-degraded":
            # A turn does not wait long for an unread file of FILES. A tool that opens it must still get it.
            is_waiting = frame.data["code"] == "not_ready" and frame.data["name"] == library.SCAN
            session.watch.count("scans not ready yet", is_waiting)
            turn.degraded |= not is_waiting
        if frame.kind == "approval-required":
            turn.waiting = frame.data["id"]
        elif frame.kind == "tool-output" and tool_for(turn.asked):
            session.ledger.done.add(turn.asked)
        if frame.event in ("done", "error"):
            turn.ending = frame
        elif turn.last_frame_id >= leave_after or _is_overdue(turn):
            return
