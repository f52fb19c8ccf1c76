"""What reaches a provider besides the conversation: keys, and what it is asked to keep."""

import json

import pytest
from django.core.exceptions import ImproperlyConfigured
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from agora_agent.conf.model import model as parse_model
from agora_agent.llm import concurrency
from agora_agent.llm.providers import clients, endpoints
from agora_agent.llm.providers.chat_model import chat_model
from agora_agent.models import Trace
from tests.support import drawn
from tests.support.client import refusal

KEY_VARIABLES = [
    *("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY", "OLLAMA_API_KEY"),
    *("AZURE_OPENAI_API_KEY", "DEEPSEEK_API_KEY", "AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID"),
    "AWS_SESSION_TOKEN",
]


@pytest.fixture
def keys_in_environment(monkeypatch):
    for variable in KEY_VARIABLES:
        monkeypatch.setenv(variable, "the-hosts-secret")


def built(**keys):
    """Building a model makes no request."""
    return chat_model(parse_model(keys, "MODEL"))


def test_the_environments_key_never_goes_to_another_server(use, provider, alice, wire, keys_in_environment):
    use(wire, API_KEY=None)
    alice.send()
    assert "the-hosts-secret" not in repr(provider.last.headers)


@pytest.mark.parametrize(
    ("name", "url", "is_own"),
    [
        ("openai:gpt-5", "https://api.openai.com/v1", True),
        ("openai-chat:gpt-5", "https://eu.api.openai.com/v1", True),
        ("openai:gpt-5", "http://api.openai.com/v1", False),
        ("openai:gpt-5", "https://api.openai.com.example.org/v1", False),
        ("openai:gpt-5", "https://api.openai.com@example.org/v1", False),
        ("openai:gpt-5", "https://api.anthropic.com/v1", False),
        ("anthropic:claude-sonnet-4-5", "https://api.anthropic.com", True),
        ("deepseek:deepseek-chat", "https://api.deepseek.com/beta", True),
        ("deepseek:deepseek-chat", "https://example.org/v1", False),
        ("azure:gpt-5", "https://acme.openai.azure.com/openai/v1", True),
        ("azure:gpt-5", "https://acme.westeurope.cloudapp.azure.com/openai/v1", False),
        ("ollama:llava", "https://ollama.com/v1", True),
    ],
)
def test_the_environments_key_goes_to_the_providers_own_address(host, keys_in_environment, name, url, is_own):
    assert (built(NAME=name, BASE_URL=url).model.client.api_key == "the-hosts-secret") == is_own


@pytest.mark.parametrize(
    ("name", "wire"), [("azure", "openai-chat"), ("azure-responses", "openai"), ("litellm", "openai-chat")]
)
def test_providers_that_have_another_word_for_base_url(use, provider, alice, name, wire):
    use(wire, NAME=f"{name}:gpt-5")
    assert alice.send().text
    assert len(provider.requests) == 1


def test_a_provider_that_takes_no_address_says_so(host):
    with pytest.raises(ImproperlyConfigured, match=r'"API_KEY"\. Build the model in a "FACTORY"'):
        built(NAME="openai-codex:gpt-5", API_KEY="key")


def test_azure_gets_pdfs_only_on_the_api_that_takes_them(host):
    def accepts(name):
        url = "https://acme.openai.azure.com/openai/v1"
        return built(NAME=name, BASE_URL=url, API_KEY="key").target.profile.accepts

    assert accepts("azure:gpt-5") == {"image/png", "image/jpeg", "image/gif", "image/webp"}
    assert "application/pdf" in accepts("azure-responses:gpt-5")


def test_openai_is_told_to_keep_no_copy(use, provider, alice):
    use("openai")
    alice.send("Look", alice.upload(drawn.png()))
    assert provider.last.body["store"] is False


@pytest.mark.parametrize(
    ("url", "store"), [("https://api.openai.com/v1", False), ("https://a.example/v1", None)]
)
def test_chat_completions_are_not_stored_either_and_only_openai_is_told(host, url, store):
    model = built(NAME="openai-chat:gpt-5", BASE_URL=url, API_KEY="key").model
    assert endpoints.default_settings(model).get("openai_store") is store


def test_a_host_can_have_openai_keep_requests(host, use, provider, alice):
    use("openai", SETTINGS={"openai_store": True})
    alice.send()
    server = OpenAIProvider(base_url=provider.model("openai")["BASE_URL"], api_key="test")
    own = OpenAIResponsesModel("gpt-5", provider=server, settings={"openai_store": True})
    host.agent(MODEL={"FACTORY": lambda: own})
    alice.send()
    concurrency.submit(server.client.close()).result()
    assert [request.body["store"] for request in provider.requests] == [True, True]


@pytest.mark.parametrize(("wire", "marker"), [("anthropic", "cache_control"), ("bedrock", "cachePoint")])
def test_prompt_caching_is_asked_for_unless_turned_off(use, provider, alice, wire, marker):
    use(wire)
    alice.send()
    use(wire, SETTINGS={"cache": False})
    alice.send()
    assert [marker in json.dumps(request.body) for request in provider.requests] == [True, False]


@pytest.mark.parametrize(
    ("keys", "budget"),
    [
        ({"NAME": "ollama:llama3.2", "BASE_URL": "http://localhost:8080/v1"}, 3072),
        ({"NAME": "openai-chat:llama3.2", "BASE_URL": "http://localhost:11434/v1"}, 3072),
        ({"NAME": "ollama:mine-cloud", "BASE_URL": "http://localhost:11434/v1"}, 100_000),
        ({"NAME": "ollama:llama3.2", "BASE_URL": "http://localhost/v1", "MAX_CONTEXT_TOKENS": 9000}, 9000),
    ],
)
def test_ollama_has_the_budget_of_its_default_window(host, keys, budget):
    assert built(**keys).target.budget == budget


@pytest.fixture
def tenants(host, provider, alice, bob):
    """Each actor's models, which a test may change."""
    models = {
        alice.actor: {"hers": provider.model(API_KEY="key-a"), "big": provider.model(API_KEY="key-big")},
        bob.actor: {"his": provider.model(API_KEY="key-b")},
    }
    host.agent(MODELS={"global": {"FACTORY": host.model}}, MODELS_FOR=lambda actor: models[actor])
    return models


def keys_spent(provider):
    return [request.headers["authorization"].removeprefix("Bearer ") for request in provider.requests]


def test_each_actor_sees_and_spends_only_their_own_models(tenants, provider, alice, bob):
    listed = bob.get("models").json()
    assert (listed["default"], [model["id"] for model in listed["providers"][0]["models"]]) == (
        "his",
        ["his"],
    )
    for key in ("hers", "global"):
        assert refusal(bob.try_send(model=key)) == (400, "model_not_allowed")
    alice.send()
    alice.send(model="big")
    bob.send()
    assert keys_spent(provider) == ["key-a", "key-big", "key-b"]


def test_a_changed_key_is_used_at_once(tenants, provider, bob):
    thread = bob.send().thread_id
    tenants[bob.actor]["his"]["API_KEY"] = "key-new"
    bob.send(thread=thread)
    assert keys_spent(provider) == ["key-b", "key-new"]


@pytest.mark.parametrize("wire", ["openai", "anthropic", "google"])
def test_a_key_that_the_provider_repeats_reaches_no_log_trace_or_person(host, provider, alice, caplog, wire):
    key = "sk-of-the-tenant"
    host.agent(MODELS_FOR=lambda actor: {"own": provider.model(wire, API_KEY=key)}, TRACING={})
    host.settings.DEBUG = True
    provider.refuse(lambda request: True, f"Unknown key {key}.", 401)
    written = f"{alice.start().frames} {Trace.objects.get().event} {caplog.text}"
    assert (written.count("Unknown key") >= 3, key in written) == (True, False)


def test_an_actor_with_no_model_is_refused(tenants, bob):
    tenants[bob.actor] = {}
    assert refusal(bob.try_send()) == (501, "model_not_configured")


def test_turns_past_what_one_connection_pool_holds_get_another(host, monkeypatch):
    monkeypatch.setattr(clients, "MAX_HOLDERS", 2)
    turns = [built(NAME="openai:gpt-5", API_KEY="a") for _ in range(3)]
    assert turns[0].model is turns[1].model is not turns[2].model
    del turns[0]
    assert built(NAME="openai:gpt-5", API_KEY="a").model is turns[0].model


def test_clients_are_reused_and_the_least_recently_used_go(host, monkeypatch):
    monkeypatch.setattr(clients, "MAX_CLIENTS", 2)
    first, second = (built(NAME="openai:gpt-5", API_KEY=key).model for key in "ab")
    assert built(NAME="openai:gpt-5", API_KEY="a").model is first
    built(NAME="openai:gpt-5", API_KEY="c")
    assert built(NAME="openai:gpt-5", API_KEY="a").model is first
    assert built(NAME="openai:gpt-5", API_KEY="b").model is not second
