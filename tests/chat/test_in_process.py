"""`send_message`, `manage.py agent_chat`, and a host's own TestCase."""

import io
from contextlib import contextmanager

import pytest
from celery import Celery, current_app
from celery.signals import before_task_publish
from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.test import TestCase, override_settings

from agora_agent import Actor
from agora_agent.attachments import stage_attachment
from agora_agent.chat import TurnFailed, send_message
from agora_agent.errors import AgentError
from agora_agent.models import Run, Thread
from agora_agent.testing import ScriptedModel
from tests.support import drawn
from tests.support.client import Person


def test_send_message_answers_and_continues_a_thread(host, alice):
    host.agent(RUNNER="celery")
    photo, pieces = stage_attachment(alice.actor, drawn.png(), name="a.png"), []
    answer = send_message(alice.actor, "Look", media_ids=[photo.media_id], on_text=pieces.append)
    assert answer.content == "".join(pieces) == "This is the answer."
    assert alice.messages(answer.thread_id)[1]["id"] == answer.message_id
    send_message(alice.actor, "Again", thread_id=answer.thread_id)
    assert host.model.requests[1].files[0].data == drawn.png()


def test_send_message_raises_for_refusals_and_failures(gate, alice, bob):
    busy = alice.start("wait")
    for actor, code in ((alice.actor, "run_active"), (bob.actor, "not_found")):
        with pytest.raises(AgentError) as refused:
            send_message(actor, "Hi", thread_id=busy.thread_id)
        assert refused.value.code == code
    with pytest.raises(TurnFailed) as failed:
        send_message(alice.actor, "fail")
    assert alice.contents(failed.value.thread_id) == ["fail"]


def test_send_message_will_not_hold_a_transaction_open(alice):
    with pytest.raises(RuntimeError, match="outside any transaction"), transaction.atomic():
        send_message(alice.actor, "Hi")
    assert not Thread.objects.exists()


def test_the_command_attaches_files_and_prints_only_text(host, tmp_path):
    host.script("Red\x1b[2J square.")
    path, output = tmp_path / "red.png", io.StringIO()
    path.write_bytes(drawn.png())
    call_command("agent_chat", "--attach", str(path), "What is it?", stdout=output, stderr=io.StringIO())
    assert output.getvalue() == "Red[2J square.\n"
    assert host.model.requests[0].text == "What is it?\n[image: red.png]"
    with pytest.raises(CommandError, match=r"missing\.png"):
        call_command("agent_chat", "--attach", str(tmp_path / "missing.png"), "Hi")


@override_settings(
    AGORA_AGENT={
        "MODEL": {"FACTORY": ScriptedModel("Red.")},
        "ATTACHMENTS": {"BACKEND": "agora_agent.stores.MemoryStore"},
    }
)
class InsideATestTransaction(TestCase):
    def test_python(self):
        photo = stage_attachment(Actor("a"), drawn.png())
        assert send_message(Actor("a"), "Look", media_ids=[photo.media_id]).content == "Red."

    def test_http(self):
        person = Person("alice")
        turn = person.send("Look", person.upload())
        assert person.contents(turn.thread_id) == ["Look", "Red."]

    def test_celery_whose_workers_cannot_see_the_data(self):
        person = Person("alice")
        with (
            self.settings(AGORA_AGENT=settings.AGORA_AGENT | {"RUNNER": "celery"}),
            celery(broker_url="memory://"),
        ):
            assert person.send().text == "Red."


@contextmanager
def celery(**options):
    previous = current_app._get_current_object()
    with Celery(changes=options):
        try:
            yield
        finally:
            previous.set_current()


def test_eager_celery_runs_turns_in_process(host, alice):
    host.agent(RUNNER="celery")
    with celery(task_always_eager=True, broker_url="memory://"):
        assert alice.send().text == "This is the answer."


def test_a_task_is_published_only_once_its_run_is_committed(host, alice):
    committed = []

    def on_publish(body, **kwargs):
        committed.append(not connection.in_atomic_block and Run.objects.filter(pk=body[0][0]).exists())

    host.agent(RUNNER="celery")
    before_task_publish.connect(on_publish)
    try:
        with celery(broker_url="memory://"):
            run_id = alice.try_send(mode="queue").json()["runId"]
    finally:
        before_task_publish.disconnect(on_publish)
    assert committed == [True]
    assert alice.post(f"chat/{run_id}/cancel").json() == {"aborted": True}
