"""One person: a weighted choice of things to do, with a pause between them."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from benchmarks.soak import files, threads, tools, turns
from benchmarks.soak.model import question, takes_long, tool_for
from benchmarks.soak.session import NoAnswer, Session
from benchmarks.soak.watch import Kind

_MOST_THREADS = 4


class Actor:
    def __init__(self, session: Session, everyone: Sequence[Session], ways: Sequence[str]) -> None:
        self._session, self._random, self._ledger = session, session.random, session.ledger
        self._others = [other for other in everyone if other is not session]
        self._ways = ways

    def act_until(self, stop: threading.Event, mean_pause: float) -> None:
        weights: dict[Callable[[], object], int] = {
            self.chat: 8,
            self.queue_up: 3,
            self.cancel: 1,
            lambda: tools.use_a_tool(self._session, self._thread()): 4,
            self.upload: 2,
            self.download: 2,
            self.delete_file: 2,
            self.try_anothers_ids: 1,
            self.fork: 2,
            lambda: files.abandon_upload(self._session): 1,
            lambda: self._on_a_thread(threads.tend_queue): 3,
            lambda: self._on_a_thread(threads.truncate): 1,
            lambda: self._on_a_thread(threads.delete): 1,
        }
        while not stop.wait(self._random.uniform(0, 2 * mean_pause)):
            with suppress(NoAnswer):
                self._random.choices(list(weights), list(weights.values()))[0]()

    def upload(self) -> str:
        return files.upload(self._session, self._random.choice(self._ways))

    def download(self) -> None:
        for media_id in self._some_files(1):
            files.check_file(self._session, media_id)

    def delete_file(self) -> None:
        for media_id in [self.upload()] if self._random.random() < 0.5 else self._some_files(1):
            files.delete_file(self._session, media_id)

    def chat(self) -> None:
        """One time in four, the connection drops in mid-answer."""
        leave_after = self._random.choice([3, 1000, 1000, 1000])
        if turn := turns.send(self._session, self._thread(), self._attachments(), leave_after=leave_after):
            turns.follow(self._session, turn)

    def queue_up(self) -> None:
        """Sends more while the first is being answered, and reads the thread while its queue moves."""
        later = [self._attachments() for _ in range(self._random.randint(1, 2))]
        if turn := turns.send(self._session, self._thread(), leave_after=0):
            for media_ids in later:
                mode = self._random.choice(["queue", "queue", "interrupt"])
                turns.send(self._session, turn.thread_id, media_ids, mode=mode, leave_after=0)
            threads.tend_queue(self._session, turn.thread_id)
            turns.follow(self._session, turn)
            threads.read(self._session, turn.thread_id)

    def cancel(self) -> None:
        """Of a long answer, since on a busy machine a short one is over before the cancel arrives."""
        while (
            not takes_long(asked := question(self._session.name, self._session.questions + 1))
            or tool_for(asked) == "pay"
        ):
            self._session.questions += 1
        if turn := turns.send(self._session, self._thread(), leave_after=self._random.randint(0, 4)):
            if self._random.random() < 0.5:
                turns.send(self._session, turn.thread_id, mode="queue")
            aborted = self._session.ask("POST", f"chat/{turn.run_id}/cancel", 200).json()["aborted"]
            self._session.watch.count("turns cancelled", aborted)
            turns.follow(self._session, turn)

    def fork(self) -> None:
        self._on_a_thread(threads.fork)
        if len(self._ledger.live_threads()) > _MOST_THREADS:
            self._on_a_thread(threads.delete)

    def try_anothers_ids(self) -> None:
        session, theirs = self._session, self._random.choice(self._others).ledger
        session.ask("GET", self._random.choice(["threads", "attachments"]), 200)
        tries = [("GET", f"threads/{key}", None) for key in theirs.live_threads()[-1:]]
        for key in theirs.live_files()[-1:]:
            send = {"message": "", "attachments": [{"mediaId": key}]}
            tries += [("GET", f"attachments/{key}/content", None), ("POST", "chat", send)]
        for method, path, body in tries:
            with session.open(method, path, 200, 403, 404, json=body) as response:
                if response.is_success:
                    session.find(Kind.LEAK, f"{method} {path} took another actor's id")
            session.watch.count("tries with another actor's id")

    def _on_a_thread(self, action: Callable[[Session, str], None]) -> None:
        if live := self._ledger.live_threads():
            action(self._session, self._random.choice(live))

    def _thread(self) -> str | None:
        """None starts a new one."""
        live = self._ledger.live_threads()
        return self._random.choice(live if len(live) >= _MOST_THREADS else [*live, None])

    def _some_files(self, count: int) -> list[str]:
        """Some are just old enough for a sweep, which the request then races."""
        ledger = self._ledger
        likely = [
            key
            for key in ledger.live_files()
            if ledger.files[key].age < ledger.sweep_age * 1.1 or ledger.must_have(key)
        ]
        return self._random.sample(likely, min(count, len(likely)))

    def _attachments(self) -> list[str]:
        earlier = self._some_files(self._random.choice([0, 0, 1, 2]))
        return earlier + [self.upload() for _ in range(self._random.choice([0, 1, 1]))]
