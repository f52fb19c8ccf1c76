"""Approving, rejecting and regenerating, and the check that no tool's effect happened twice."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.soak import turns
from benchmarks.soak.ledger import Fate
from benchmarks.soak.model import EFFECTS_FILE, answer_to
from benchmarks.soak.session import Session
from benchmarks.soak.watch import Kind, Watch, actors_in


def use_a_tool(session: Session, thread_id: str | None) -> None:
    """The model calls it again whenever it can, so only the site stands between it and a second effect."""
    turn = turns.send(session, thread_id, tool=session.random.choice(["note", "pay", "pay"]))
    if turn is None:
        return
    turns.follow(session, turn)
    if turn.waiting:
        approve = session.random.random() < 0.75
        if run_id := decide(session, turn.asked, turn.waiting, approve=approve):
            # As a second tab would, while the first decision is being acted on.
            session.ask("POST", "tool-call/approve", 409, json={"toolCallId": turn.waiting})
            turns.follow(session, turns.Turn(turn.asked, time.monotonic(), turn.thread_id, run_id))
    if session.random.random() < 0.5:
        _regenerate(session, turn)


def decide(session: Session, asked: str, call_id: str, *, approve: bool) -> str | None:
    """The run that goes on."""
    verdict = "approve" if approve else "reject"
    if approve:
        session.ledger.approved.add(asked)
    response = session.ask("POST", f"tool-call/{verdict}", 200, 409, json={"toolCallId": call_id})
    session.watch.count("calls approved" if approve else "calls rejected", response.is_success)
    run_id: str | None = response.json().get("runId")
    return run_id


def _regenerate(session: Session, earlier: turns.Turn) -> None:
    detail = session.ask("GET", f"threads/{earlier.thread_id}", 200).json()
    asked = [message["content"] for message in detail["messages"] if message["role"] == "user"]
    if detail["activeRunId"] or detail["queue"]["items"] or asked[-1] != earlier.asked:
        return
    if answer := session.ledger.threads[earlier.thread_id].messages.get(answer_to(earlier.asked)):
        answer.fate = Fate.UNSURE
    body = {"threadId": earlier.thread_id, "regenerate": True, "message": ""}
    with session.open("POST", "chat", 200, json=body) as response:
        run_id = response.headers["X-Agent-Run-Id"]
    turns.follow(session, turns.Turn(earlier.asked, time.monotonic(), earlier.thread_id, run_id))
    session.watch.count("answers with calls regenerated")
    if (replaced := detail["messages"][-1])["role"] == "assistant":
        _show_again(session, earlier, replaced)


def _show_again(session: Session, earlier: turns.Turn, replaced: dict[str, Any]) -> None:
    """The answer that Regenerate replaced must come back as it was."""
    path = f"threads/{earlier.thread_id}"
    shown = session.ask("GET", path, 200).json()["messages"][-1]
    if shown["id"] == replaced["id"]:
        return
    if "versions" not in shown:
        session.find(Kind.LOST, f"the answer to {earlier.asked!r} that Regenerate replaced")
        return
    if answer := session.ledger.threads[earlier.thread_id].messages.get(answer_to(earlier.asked)):
        answer.fate = Fate.UNSURE
    body = {"messageId": shown["id"], "index": shown["versions"]["index"] - 1}
    again = session.ask("POST", f"{path}/versions", 200, json=body).json()["messages"][-1]
    if (again["id"], again["content"]) != (replaced["id"], replaced["content"]):
        session.find(Kind.DAMAGED, f"the earlier answer to {earlier.asked!r} came back as {again!r}")
    session.watch.count("versions shown")


def check_effects(folder: Path, watch: Watch, sessions: Sequence[Session]) -> None:
    path = folder / EFFECTS_FILE
    effects = Counter(path.read_text().splitlines() if path.exists() else ())
    watch.count("effects audited", len(effects))
    for session in sessions:
        ledger = session.ledger
        for asked, times in effects.items():
            if session.name not in actors_in(asked.encode()):
                continue
            if times > 1:
                session.find(Kind.REPEATED, f"the effect of {asked!r} happened {times} times")
            if asked in ledger.needs_approval - ledger.approved:
                session.find(Kind.UNAPPROVED, f"the effect of {asked!r} happened")
        for asked in ledger.done - effects.keys():
            session.find(Kind.LOST, f"the call for {asked!r} was shown as done, and had no effect")
