"""What an actor does with threads. Every read is checked against the ledger."""

from collections import Counter
from itertools import pairwise
from typing import Any

from benchmarks.soak.ledger import Fate, Message, Thread, removing
from benchmarks.soak.model import answer_to
from benchmarks.soak.session import Session
from benchmarks.soak.watch import Kind

Json = dict[str, Any]


def read(session: Session, thread_id: str) -> Json | None:
    thread = session.ledger.threads[thread_id]
    response = session.ask("GET", f"threads/{thread_id}", 200, 404)
    if response.status_code == 404:
        if thread.fate is Fate.KEPT:
            session.find(Kind.LOST, f"thread {thread_id}")
        thread.fate = Fate.GONE
        return None
    if thread.fate is Fate.GONE:
        session.find(Kind.UNDELETED, f"thread {thread_id}")
    detail: Json = response.json()
    _check_messages(session, thread, detail)
    _check_answers(session, detail)
    return detail


def fork(session: Session, thread_id: str) -> None:
    if (detail := read(session, thread_id)) and detail["messages"]:
        copied = detail["messages"][: session.random.randint(1, len(detail["messages"]))]
        made = session.ask("POST", f"threads/{thread_id}/fork-from/{copied[-1]['id']}", 201).json()
        # Answers that were cut short are left out, since two of them can have the same text.
        messages = {
            m["content"]: Message(_media_ids(m)) for m in copied if m["content"] and "status" not in m
        }
        session.ledger.threads[made["id"]] = Thread(messages)
        session.watch.count("forks")


def truncate(session: Session, thread_id: str) -> None:
    if (detail := read(session, thread_id)) and detail["messages"] and not detail["activeRunId"]:
        dropped = detail["messages"][session.random.randrange(len(detail["messages"])) :]
        known = session.ledger.threads[thread_id].messages
        with removing(known[message["content"]] for message in dropped if message["content"] in known):
            session.ask("DELETE", f"threads/{thread_id}/from/{dropped[0]['id']}", 200)
        session.watch.count("threads truncated")


def delete(session: Session, thread_id: str) -> None:
    if read(session, thread_id):
        with removing([session.ledger.threads[thread_id]]):
            session.ask("DELETE", f"threads/{thread_id}", 200)
        session.watch.count("threads deleted")


def tend_queue(session: Session, thread_id: str) -> None:
    """Resumes a paused queue, or takes a message out of one that is moving."""
    detail = read(session, thread_id)
    if detail and detail["queue"]["paused"]:
        session.ask("POST", f"threads/{thread_id}/queue/resume", 200)
        session.watch.count("queues resumed")
    elif detail and detail["queue"]["items"]:
        item = session.random.choice(detail["queue"]["items"])
        with removing([session.ledger.threads[thread_id].messages[item["content"]]]) as outcome:
            outcome["refused"] = session.ask("DELETE", f"queue/{item['id']}", 200, 410).status_code == 410


def _media_ids(message: Json) -> list[str]:
    return [attachment["mediaId"] for attachment in message.get("attachments", ())]


def _check_messages(session: Session, thread: Thread, detail: Json) -> None:
    listed = detail["messages"] + detail["queue"]["items"]
    shown = {message["content"]: message for message in listed}
    times = Counter(message["content"] for message in listed)
    for text, owed in thread.messages.items():
        where = f"{text!r} in thread {detail['id']}"
        if text not in shown:
            if owed.fate is Fate.KEPT:
                session.find(Kind.LOST, where)
        elif owed.fate is Fate.GONE:
            session.find(Kind.UNDELETED, where)
        elif times[text] > 1:
            session.find(Kind.DAMAGED, f"{where} is there twice")
        elif [a["mediaId"] for a in shown[text].get("attachments", ()) if a["url"]] != owed.media_ids:
            session.find(Kind.DAMAGED, f"{where} does not have its files")


def _check_answers(session: Session, detail: Json) -> None:
    """Also those that nobody read as they were written."""
    for before, message in pairwise(detail["messages"]):
        if message["role"] == "assistant":
            whole, text = answer_to(before["content"]), message["content"]
            # A new message ends an answer that awaited approval where it stood.
            is_partial = "status" in message or (not text and message.get("toolCalls"))
            if not (whole.startswith(text) if is_partial else text == whole):
                session.find(Kind.DAMAGED, f"{text!r} in thread {detail['id']} follows {before['content']!r}")
