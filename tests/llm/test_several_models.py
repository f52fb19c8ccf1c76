"""An agent that falls back to another model, or selects one. What holds is what the answering model needs."""

import json

import pytest
from pydantic_ai import Agent
from pydantic_ai.capabilities import ModelFallback, SelectModel
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.models.fallback import FallbackModel

from agora_agent.chat import ask
from agora_agent.conf.model import model as parse_model
from agora_agent.llm.providers.chat_model import chat_model
from agora_agent.models import Usage
from agora_agent.testing import ScriptedModel
from tests.llm.helpers import answer_in


@pytest.fixture(params=["FallbackModel", "ModelFallback"])
def fall_back(request, host, provider):
    """`fall_back(wire)` gives an agent whose first model is down. It returns the second's name."""
    held = []

    def to(wire):
        held.append(chat_model(parse_model(provider.model(wire), "MODEL")))
        down, second = ScriptedModel(ModelHTTPError(503, "down"))(), held[-1].model
        if request.param == "FallbackModel":
            host.agent(MODEL=None, AGENT=Agent(FallbackModel(down, second)))
        else:
            host.agent(MODEL=None, AGENT=Agent(down, capabilities=[ModelFallback(second)]))
        return second.model_name

    return to


def test_a_fallbacks_dropped_stream_is_truncated_and_booked_to_it(fall_back, provider, alice):
    name = fall_back("anthropic")
    provider.reply, provider.ending = "The dose is 1", ""
    answer = answer_in(alice, alice.send())
    assert (answer["status"], answer["model"]) == ("truncated", name)
    assert Usage.objects.get(output_tokens__gt=0).model == name
    assert "cache_control" in json.dumps(provider.last.body)


def test_a_fallback_is_told_to_keep_no_copy(fall_back, provider, alice):
    fall_back("openai")
    assert "status" not in answer_in(alice, alice.send())
    assert provider.last.body["store"] is False


def test_an_agent_selects_its_model_unless_the_settings_name_one(host, alice):
    selecting = SelectModel(lambda context: ScriptedModel("Selected.")())
    host.agent(AGENT=Agent(ScriptedModel("Its own.")(), capabilities=[selecting]))
    assert alice.send().text == "This is the answer."
    host.agent(MODEL=None)
    assert alice.send().text == "Selected."
    assert ask(alice.actor, "Hello") == "Its own."
