"""Turns on threads whose every earlier turn called a tool too."""

import json
import time
import uuid
from functools import partial

from django.test import override_settings
from pydantic_ai import Agent

from agora_agent import Actor
from agora_agent.chat import drain, send_message
from agora_agent.models import Message, Thread, ToolCall
from agora_agent.testing import ScriptedCall, ScriptedModel
from benchmarks.results import in_turn, require

_ACTOR = Actor("long-threads")


def cpu_times(lengths: list[int], rounds: int) -> list[list[float]]:
    """For a thread of each length, the milliseconds of each further turn."""
    agent = Agent()
    agent.tool_plain(name="look_up")(lambda: "Shipped.")
    model = ScriptedModel(lambda request: "Done." if len(model.requests) == 2 else ScriptedCall("look_up"))
    with override_settings(AGORA_AGENT={"AGENT": agent, "MODEL": {"FACTORY": model}}):
        return in_turn(rounds, *(partial(_turn, model, _thread(model, turns), turns) for turns in lengths))


def _thread(model: ScriptedModel, turns: int) -> str:
    """One real turn, and copies of it."""
    model.requests.clear()
    thread_id = send_message(_ACTOR, "Where is it?").thread_id
    question, answer = Message.objects.filter(thread=thread_id).order_by("position")
    call = ToolCall.objects.get(message=answer)
    steps, call_id = json.dumps(answer.steps), answer.steps["messages"][0]["parts"][0]["tool_call_id"]
    for turn in range(1, turns):
        question.position, answer.position = 2 * turn + 1, 2 * turn + 2
        # As a provider's, each call has an id of its own.
        answer.steps = json.loads(steps.replace(call_id, f"call_{uuid.uuid4().hex}"))
        for row in (question, answer, call):
            row.pk, call.message_id = uuid.uuid4(), answer.pk
            row.save(force_insert=True)
    Thread.objects.filter(pk=thread_id).update(last_position=2 * turns)
    return thread_id


def _turn(model: ScriptedModel, thread_id: str, turns: int) -> float:
    model.requests.clear()
    started = time.process_time()
    send_message(_ACTOR, "And now?", thread_id=thread_id)
    drain()
    milliseconds = (time.process_time() - started) * 1000
    require(len(model.requests[-1].results) > turns, "The model was not sent the whole thread.")
    return milliseconds
