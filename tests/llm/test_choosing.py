"""`MODELS`, a send's `model`, `GET models`, `SYSTEM_PROMPT`, and when pydantic-ai is loaded."""

import subprocess
import sys
from dataclasses import dataclass, field

import pytest
from django.contrib.auth import get_user_model
from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart
from pydantic_ai.models import Model
from pydantic_ai.models.function import FunctionModel

from agora_agent.testing import ScriptedModel
from tests.support.client import refusal
from tests.support.processes import ROOT


def test_a_send_picks_its_model_for_that_turn_only(host, alice):
    host.agent(MODELS={"quick": {"FACTORY": ScriptedModel("Quick.")}})
    thread = alice.send("One", model="quick").thread_id
    alice.send("Two", thread=thread)
    assert alice.contents(thread) == ["One", "Quick.", "Two", "This is the answer."]
    assert refusal(alice.try_send("Three", thread=thread, model="slow")) == (400, "model_not_allowed")


def test_the_list_of_models(host, provider, alice, caplog):
    claude = provider.model("anthropic", LABEL="Claude", API_KEY="secret-key")
    host.agent(
        MODEL=claude, MODELS={"best": claude, "keyless": "openai:gpt-5", "own": {"FACTORY": host.model}}
    )

    def group(name, label, key, model_label, available):
        return {
            "id": name,
            "label": label,
            "models": [{"id": key, "label": model_label, "available": available}],
        }

    assert alice.get("models").json() == {
        "providers": [
            group("anthropic", "Anthropic", "best", "Claude", True),
            group("openai", "OpenAI", "keyless", "gpt-5", False),
            group("custom", "Custom", "own", "own", True),
        ],
        "default": "best",
    }
    assert "OPENAI_API_KEY" in caplog.text


def test_the_default_that_the_list_names_can_be_picked(host, alice):
    host.agent(MODELS={"quick": {"FACTORY": ScriptedModel("Quick.")}})
    assert alice.send(model=alice.get("models").json()["default"]).text == "This is the answer."


def test_the_system_prompt_can_depend_on_the_actor_and_use_the_database(host, alice):
    host.agent(SYSTEM_PROMPT={"FACTORY": lambda actor: f"Help {get_user_model().objects.get(pk=actor.id)}."})
    alice.send(thread=alice.send().thread_id)
    assert host.model.requests[-1].text == "Help alice.\nHello\nThis is the answer.\nHello"


def test_a_factory_that_returns_no_model_is_named_in_the_log(host, alice, caplog):
    host.agent(MODEL={"FACTORY": lambda: "openai:gpt-5"})
    assert alice.start().frames[-1].data["code"] == "run_failed"
    assert 'AGORA_AGENT["MODEL"]["FACTORY"] must return a pydantic-ai Model' in caplog.text


class Unstreamed(FunctionModel):
    request_stream = Model.request_stream


@pytest.mark.parametrize("model", [FunctionModel, Unstreamed])
def test_a_model_that_cannot_stream_answers_all_at_once(host, alice, model):
    whole = ModelResponse(parts=[ThinkingPart("Hm."), TextPart("All at once.")])
    host.agent(MODEL={"FACTORY": lambda: model(lambda messages, info: whole)})
    turn = alice.send("Look", alice.upload())
    assert (turn.text, turn.notices, "reasoning" in turn.kinds) == ("All at once.", [], True)


def test_an_unhashable_factory_is_called_once(host, alice):
    @dataclass
    class Factory:
        made: list = field(default_factory=list)

        def __call__(self):
            self.made.append(host.model())
            return self.made[-1]

    host.agent(MODEL={"FACTORY": (factory := Factory())})
    alice.send(thread=alice.send().thread_id)
    assert len(factory.made) == 1


def test_a_server_of_ones_own_is_available_without_a_key(host, provider, alice):
    host.agent(MODEL=provider.model(API_KEY=None))
    assert alice.get("models").json()["providers"][0]["models"][0]["available"]


_MIGRATE = """
import sys, django
from django.conf import settings
from django.core.management import call_command
from tests import settings as base

options = {name: value for name, value in vars(base).items() if name.isupper()}
options["DATABASES"] = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
options["AGORA_AGENT"] = {"MODEL": "openai:gpt-5", "ATTACHMENTS": {}, "TRACING": {}}
settings.configure(**options)
django.setup()
call_command("migrate", verbosity=0, skip_checks=False)
import agora_agent.urls, agora_agent.chat, agora_agent.tasks
from agora_agent.llm import openai_content, pydantic_ai_content
from agora_agent.llm.providers.catalog import catalog
print(len(catalog(agora_agent.Actor("1"))["providers"]), {"pydantic_ai", "openai"} & set(sys.modules))
"""


def test_importing_the_app_migrating_and_listing_models_do_not_load_pydantic_ai():
    assert subprocess.check_output([sys.executable, "-c", _MIGRATE], cwd=ROOT, text=True) == "1 set()\n"
