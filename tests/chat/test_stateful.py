"""Two actors do anything in any order. A model of who holds what must match the app at every step."""

import shutil
import threading
from itertools import count

import pytest
from django.utils import timezone
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from agora_agent.attachments import sweep_attachments
from agora_agent.chat import drain
from agora_agent.models import Media, Thread
from tests.support.client import body_of

NAMES = st.sampled_from(["alice", "bob"])
PICK = st.integers(0, 99)
PICKS = st.lists(PICK, max_size=2)


def pick(items, number):
    return list(items)[number % len(items)]


class Conversations(RuleBasedStateMachine):
    def __init__(self, host, people, done):
        super().__init__()
        self.host, self.people, self.done = host, people, done
        self.uploader = {}  # By media id, for every file there ever was.
        self.contents = {}  # By media id, for the files that must exist.
        self.owner = {}  # By thread id.
        self.carried = {}  # By thread id: the files of each message.
        self.lent = set()
        self.numbers = count()
        self.free = threading.Event()
        self.free.set()
        host.script(lambda request: "OK" if self.free.wait(60) else "")
        host.attachments(CAN_ACCESS=lambda record, actor, allowed: allowed or record.media_id in self.lent)

    def teardown(self):
        self.free.set()
        assert drain(timeout=30)
        Thread.objects.all().delete()
        Media.objects.all().delete()
        shutil.rmtree(self.host.folder, ignore_errors=True)

    def held(self, by=None):
        threads = [messages for key, messages in self.carried.items() if by in (None, self.owner[key])]
        return {media_id for messages in threads for files in messages for media_id in files}

    def may_use(self, name, media_id):
        is_given = self.uploader[media_id] == name or media_id in self.held(name) | self.lent
        return media_id in self.contents and is_given

    def a_thread(self, number):
        thread_id = pick(self.owner, number)
        return thread_id, self.owner[thread_id], self.people[self.owner[thread_id]]

    def try_send(self, name, picks, **fields):
        """The response and its files, or None where the model says that it must be refused."""
        files = list(dict.fromkeys(pick(self.uploader, number) for number in picks))
        allowed = all(self.may_use(name, media_id) for media_id in files)
        response = self.people[name].try_send("Hi", *files, headers={"Accept": "application/json"}, **fields)
        assert response.status_code in ((200, 202) if allowed else (403,))
        self.done.add("allowed" if allowed else "refused")
        return (response.json(), files) if allowed else None

    @initialize()
    def start(self):
        self.upload("alice")
        self.upload("bob")
        self.send_anew("alice", [0])

    @rule(name=NAMES)
    def upload(self, name):
        data = f"file {next(self.numbers)}".encode()
        media_id = self.people[name].upload(data, "a.txt")
        self.uploader[media_id], self.contents[media_id] = name, data

    @rule(name=NAMES, picks=PICKS)
    def send_anew(self, name, picks):
        if sent := self.try_send(name, picks):
            self.owner[sent[0]["threadId"]], self.carried[sent[0]["threadId"]] = name, [sent[1], []]

    @rule(name=NAMES, number=PICK)
    def send_a_file_that_is_lent_for_a_moment(self, name, number):
        self.lent.add(pick(self.uploader, number))
        self.send_anew(name, [number])
        self.lent.clear()

    @precondition(lambda self: self.owner)
    @rule(number=PICK, picks=PICKS, at=st.none() | PICK)
    def send_or_edit(self, number, picks, at):
        thread_id, name, person = self.a_thread(number)
        messages = self.carried[thread_id]
        keep = len(messages) if at is None or not messages else at % len(messages)
        edit = {"replaceFrom": person.messages(thread_id)[keep]["id"]} if keep < len(messages) else {}
        if sent := self.try_send(name, picks, thread=thread_id, **edit):
            messages[keep:] = [sent[1], []]

    @precondition(lambda self: self.owner)
    @rule(number=PICK, picks=PICKS, withdraw=st.booleans())
    def queue_during_a_sweep(self, number, picks, withdraw):
        thread_id, name, person = self.a_thread(number)
        messages = self.carried[thread_id]
        self.free.clear()
        busy = person.start("Busy", thread=thread_id)
        messages += [[], []]
        if queued := self.try_send(name, picks, thread=thread_id):
            messages += [queued[1], []]
            self.sweep()
            self.done.add("queue")
            if withdraw:
                assert person.delete(f"queue/{queued[0]['messageId']}").status_code == 200
                del messages[-2:]
        self.free.set()
        assert busy.text == "OK"
        assert drain(timeout=30)

    @precondition(lambda self: self.owner)
    @rule(number=PICK, at=PICK, fork=st.booleans())
    def fork_or_truncate(self, number, at, fork):
        thread_id, name, person = self.a_thread(number)
        if not (messages := self.carried[thread_id]):
            return
        index = at % len(messages)
        message_id = person.messages(thread_id)[index]["id"]
        self.done.add("fork" if fork else "truncate")
        if fork:
            fork_id = person.post(f"threads/{thread_id}/fork-from/{message_id}").json()["id"]
            self.owner[fork_id], self.carried[fork_id] = name, messages[: index + 1]
        else:
            assert person.delete(f"threads/{thread_id}/from/{message_id}").status_code == 200
            del messages[index:]

    @precondition(lambda self: self.owner)
    @rule(name=NAMES, number=PICK)
    def delete_a_thread(self, name, number):
        thread_id, owner, _ = self.a_thread(number)
        assert self.people[name].delete(f"threads/{thread_id}").status_code == (200 if name == owner else 404)
        if name == owner:
            del self.owner[thread_id], self.carried[thread_id]

    @rule(name=NAMES, number=PICK)
    def delete_a_file(self, name, number):
        media_id = pick(self.uploader, number)
        is_own = media_id in self.contents and self.uploader[media_id] == name
        expected = (409 if media_id in self.held() else 204) if is_own else 404
        assert self.people[name].delete(f"attachments/{media_id}").status_code == expected
        if expected == 204:
            del self.contents[media_id]

    @rule()
    def sweep(self):
        stale = set(self.contents) - self.held()
        assert sweep_attachments(older_than=timezone.now()).deleted == len(stale)
        for media_id in stale:
            del self.contents[media_id]

    @invariant()
    def exactly_the_expected_files_exist(self):
        assert set(Media.objects.values_list("pk", flat=True)) == set(self.contents)
        assert sorted(path.read_bytes() for path in self.host.stored_files()) == sorted(
            self.contents.values()
        )

    @invariant()
    def each_file_reaches_exactly_the_right_actors(self):
        for name, person in self.people.items():
            for media_id, data in self.contents.items():
                response = person.get(f"attachments/{media_id}/content")
                assert (body_of(response) == data) == self.may_use(name, media_id)


@pytest.mark.slow
def test_files_follow_messages(host, alice, bob):
    host.agent(RATE_LIMITS=None)
    done = set()
    run_state_machine_as_test(
        lambda: Conversations(host, {"alice": alice, "bob": bob}, done),
        settings=settings(
            max_examples=10,
            stateful_step_count=20,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert done == {"allowed", "refused", "queue", "fork", "truncate"}
