"""What a host's drf-spectacular makes of the app."""

import json
import re

import pytest
from django.urls import include, path, resolve
from drf_spectacular.openapi import AutoSchema
from rest_framework import generics, serializers
from rest_framework.schemas import openapi as drf_openapi

from agora_agent import urls
from agora_agent.api.thread_views import ThreadViewSet
from agora_agent.errors import STATUS_BY_CODE
from agora_agent.schemas import frames, requests, responses
from scripts import generate_types
from tests.openapi.documents import generate, operations


def mounted(prefix, **options):
    return path(prefix, include("agora_agent.urls", **options))


def test_every_route_is_described():
    # drf-spectacular leaves out HEAD and OPTIONS. Other protocols have their own specifications.
    routes = {
        (pattern.name, method.upper())
        for pattern in urls.urlpatterns
        for method in pattern.callback.actions
        if method != "head" and not pattern.name.startswith(("vercel-", "ag-ui-"))
    }
    described = operations(generate())
    assert {(resolve(re.sub(r"\{\w+\}", "1", url)).url_name, method) for method, url in described} == routes
    assert all(operation["operationId"].startswith("agora_") for operation in described.values())


def test_every_error_code_is_on_some_route():
    responses = [answer for each in operations(generate()).values() for answer in each["responses"].values()]
    named = {code for answer in responses for code in re.findall(r"`(\w+)`", answer["description"])}
    assert set(STATUS_BY_CODE) - named == {"method_not_allowed", "attachment_unread"}


@pytest.mark.parametrize("prefix", ["", "agent/", "api/v1.2/chat-bot/"])
def test_any_prefix_gives_the_same_operations(prefix):
    described = operations(generate([mounted(prefix)]))
    assert ("POST", f"/{prefix}threads/{{thread_id}}/fork-from/{{message_id}}") in described
    assert list(described.values()) == list(operations(generate()).values())


def test_mounted_twice_each_operation_has_its_own_id():
    described = operations(generate([mounted("a/"), mounted("b/", namespace="b")]))
    assert described["POST", "/a/chat"]["operationId"] == "agora_send_message"
    assert described["POST", "/b/chat"]["operationId"] == "agora_send_message_2"


@pytest.mark.parametrize(
    ("version", "key"), [("3.0.3", "schema"), ("3.1.0", "schema"), ("3.2.0", "itemSchema")]
)
def test_each_version_of_openapi(version, key):
    document = generate(OAS_VERSION=version, CAMELIZE_NAMES=True, COMPONENT_SPLIT_REQUEST=True)
    stream = operations(document)["GET", "/agent/chat/{runId}/stream"]["responses"]["200"]["content"]
    assert stream == {"text/event-stream": {key: {"$ref": "#/components/schemas/AgoraStreamEvent"}}}
    text = json.dumps(document)
    assert ('"nullable"' in text) == (version == "3.0.3")
    assert set(re.findall(r"#/components/schemas/(\w+)", text)) == set(document["components"]["schemas"])


def test_the_hosts_defaults_change_nothing(settings):
    before = generate()
    settings.REST_FRAMEWORK = settings.REST_FRAMEWORK | {
        "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
        "DEFAULT_VERSIONING_CLASS": "rest_framework.versioning.NamespaceVersioning",
        "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.CursorPagination",
        "DEFAULT_FILTER_BACKENDS": ["rest_framework.filters.SearchFilter"],
    }
    assert generate() == before


class MessageSerializer(serializers.Serializer):
    status = serializers.ChoiceField(["draft", "sent"])
    role = serializers.ChoiceField(["user", "assistant"])
    kind = serializers.ChoiceField(["memo"])
    code = serializers.ChoiceField(["a", "b"])


class HostMessages(generics.ListAPIView):
    serializer_class = MessageSerializer
    schema = AutoSchema()


def test_the_hosts_components_keep_their_names():
    own = path("messages/", HostMessages.as_view())
    alone = generate([own])["components"]["schemas"]
    together = generate([own, mounted("agent/")])["components"]["schemas"]
    assert {"Message", "StatusEnum"} <= set(alone)
    assert {name: schema for name, schema in together.items() if not name.startswith("Agora")} == alone


def test_security_follows_the_hosts_authentication(settings):
    def security(url):
        return operations(generate())["GET", f"/agent/{url}"]["security"]

    signed_in = [{"tokenAuth": []}, {"cookieAuth": []}]
    assert security("threads") == signed_in
    assert security("attachments/{media_id}/content") == [*signed_in, {}]
    settings.AGORA_AGENT = {"ACTOR_RESOLVER": "agora_agent.actors.session_actor"}
    assert security("threads") == [*signed_in, {}]


def test_another_generator_gets_the_hosts_inspector():
    assert type(ThreadViewSet().schema) is drf_openapi.AutoSchema


def test_nothing_is_imported_until_a_schema_is_asked_for(make_site):
    source = """
        import sys
        from django.core.management import call_command
        from django.urls import resolve

        def loaded(*prefixes):
            return [name for name in sys.modules if name.startswith(prefixes)]

        call_command("migrate", skip_checks=False, verbosity=0)
        resolve("/agent/config")
        print(loaded("drf_spectacular", "agora_agent.api.openapi."))

        from drf_spectacular.management.commands.spectacular import Command
        call_command(Command(), "--validate", "--fail-on-warn", "--file", "schema.yml")
        print(loaded("pydantic_ai"))
    """
    site = make_site({"ATTACHMENTS": {}})
    assert site.run(source).splitlines() == ["[]", "[]"]
    assert "operationId: agora_send_message" in (site.folder / "schema.yml").read_text()


def test_the_typescript_types_are_those_of_the_schema():
    assert generate_types.TARGET.read_text() == generate_types.typescript(generate()), "Run `make types`."


def test_no_two_shapes_share_a_components_name():
    modules = (frames, requests, responses)
    classes = {value for module in modules for value in vars(module).values() if isinstance(value, type)}
    names = [shape.__name__ for shape in classes]
    assert len(names) == len(set(names))
