"""The audit can fail: each actor's state is damaged in one way, and exactly that is found."""

import uuid

import pytest

from benchmarks.soak import files, threads, tools, turns
from benchmarks.soak.audit import audit
from benchmarks.soak.deployment import deployed
from benchmarks.soak.ledger import Fate
from benchmarks.soak.model import EFFECTS_FILE
from benchmarks.soak.watch import Kind, Watch

pytestmark = pytest.mark.site


class Victim:
    """An actor with one thread: a question that carries a file, and its answer."""

    def __init__(self, deployment, number):
        self.site, self.session = deployment.site, deployment.session(number, seed=1)
        self.media_id = files.upload(self.session, "multipart")
        self.turn = turns.send(self.session, None, [self.media_id], leave_after=0)
        self.thread_key = uuid.UUID(self.turn.thread_id).hex

    def path_of(self, media_id):
        return (
            self.site.media / self.site.sql("select key from agora_agent_media where id = %s", media_id)[0][0]
        )

    def on_thread(self, statement):
        self.site.sql(statement, self.thread_key)


def nothing(victim):
    threads.fork(victim.session, victim.turn.thread_id)
    files.delete_file(victim.session, files.upload(victim.session, "tus"))
    files.abandon_upload(victim.session)
    tools.use_a_tool(victim.session, None)


def unsent_file_is_missing(victim):
    victim.session.ledger.sweep_age = 3600
    victim.path_of(files.upload(victim.session, "tus")).unlink()


def sent_file_is_missing(victim):
    for path in list(victim.site.media.rglob(f"{victim.media_id}*")):
        path.unlink()


def file_has_other_bytes(victim):
    victim.path_of(files.upload(victim.session, "multipart")).write_bytes(b"other")


def answer_is_missing(victim):
    victim.on_thread("delete from agora_agent_message where role = 'assistant' and thread_id = %s")


def thread_is_missing(victim):
    victim.on_thread("update agora_agent_thread set owner_id = 'nobody' where id = %s")


def message_lost_its_file(victim):
    victim.site.sql("delete from agora_agent_messagemedia where media_id = %s", victim.media_id)


def unread_answer_is_cut_short(victim):
    del victim.session.ledger.threads[victim.turn.thread_id].messages[victim.turn.text]
    victim.on_thread("update agora_agent_message set content = 'actor' where position = 2 and thread_id = %s")


def deleted_thread_is_still_there(victim):
    victim.session.ledger.threads[victim.turn.thread_id].fate = Fate.GONE


def thread_is_busy_for_ever(victim):
    victim.on_thread("update agora_agent_thread set active_run_id = id where id = %s")


def title_is_anothers(victim):
    victim.on_thread("update agora_agent_thread set title = 'actor-999 asks 1.' where id = %s")


def row_breaks_the_server(victim):
    victim.on_thread("update agora_agent_thread set active_run_id = 'not an id' where id = %s")


def take_effect(victim, asked):
    with (victim.site.folder / EFFECTS_FILE).open("a") as effects:
        effects.write(f"{asked}\n")


def effect_happened_twice(victim):
    take_effect(victim, turns.send(victim.session, None, tool="note").asked)


def effect_was_not_approved(victim):
    take_effect(victim, turns.send(victim.session, None, tool="pay").asked)


EXPECTED = {
    effect_happened_twice: {Kind.REPEATED},
    effect_was_not_approved: {Kind.UNAPPROVED},
    nothing: set(),
    unsent_file_is_missing: {Kind.LOST},
    sent_file_is_missing: {Kind.LOST, Kind.UNAVAILABLE},
    file_has_other_bytes: {Kind.DAMAGED},
    answer_is_missing: {Kind.LOST},
    thread_is_missing: {Kind.LOST},
    message_lost_its_file: {Kind.DAMAGED, Kind.LOST},
    unread_answer_is_cut_short: {Kind.DAMAGED},
    deleted_thread_is_still_there: {Kind.UNDELETED},
    thread_is_busy_for_ever: {Kind.STUCK},
    title_is_anothers: {Kind.LEAK},
    row_breaks_the_server: {Kind.CRASH},
}


def test_the_audit_finds_each_kind_of_damage(tmp_path):
    with deployed(tmp_path, cluster=False, actors=len(EXPECTED)) as deployment:
        site, watch = deployment.site, deployment.watch
        victims = {damage: Victim(deployment, number) for number, damage in enumerate(EXPECTED)}
        for damage, victim in victims.items():
            turns.follow(victim.session, victim.turn)
            damage(victim)
        assert not watch.findings

        (site.media / "agent-attachments" / "stray.txt").write_text("No row names this.")
        # Out of the sweep's scope, so it stays.
        unswept = files.upload(victims[nothing].session, "multipart")
        del victims[nothing].session.ledger.files[unswept]
        site.sql("update agora_agent_media set owner_type = 'other' where id = %s", unswept)
        with deployment.servers[0].log_path.open("a") as log:
            log.write("OperationalError: database is locked\n")
        audit(deployment, [victim.session for victim in victims.values()], patience=0)

    def kinds_about(*subjects):
        return {finding.kind for finding in watch.findings if finding.subject in subjects}

    found = {damage.__name__: kinds_about(victim.session.name) for damage, victim in victims.items()}
    assert found == {damage.__name__: kinds for damage, kinds in EXPECTED.items()}
    assert kinds_about("the storage") == {Kind.ORPHAN, Kind.LOST}
    assert kinds_about("the database") == {Kind.UNSWEPT}
    assert kinds_about(*(server.name for server in deployment.servers)) == {Kind.CRASH, Kind.UNAVAILABLE}


def test_only_a_fault_excuses_a_failure():
    watch = Watch()
    watch.failed("before", "503", since=0)
    with watch.fault():
        watch.failed("during", "503", since=0)
    watch.failed("long after", "503", since=1e18)
    assert [finding.subject for finding in watch.findings] == ["before", "long after"]
