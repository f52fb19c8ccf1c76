"""Each numbered system check."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from django.core import checks
from django.core.exceptions import ImproperlyConfigured

import agora_agent
from agora_agent import checks as our_checks
from agora_agent.stores import MemoryStore

S3 = {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": {"bucket_name": "files"}}
PUBLIC_S3 = S3 | {"OPTIONS": {"bucket_name": "files", "default_acl": "public-read"}}
MEMORY = "agora_agent.stores.MemoryStore"
# The check, words that it must say, AGORA_AGENT, and other settings.
CASES = [
    ("E001", "has no key 'MODLE'. Use MODEL\\.", {"MODLE": "openai:gpt-5"}, {}),
    ("E001", "has no key 'MAXBYTES'", {"ATTACHMENTS": {"MAXBYTES": 1}}, {}),
    ("E001", "Use chat, upload", {"RATE_LIMITS": {"CHAT": "1/s"}}, {}),
    ("E001", "has no key 'PAGES'", {"MODELS": {"a": {"NAME": "openai:a", "LIMITS": {"PAGES": 1}}}}, {}),
    ("E002", "must be a dict", [], {}),
    ("E002", "must be a dict", {"ATTACHMENTS": True}, {}),
    ("E002", "model name such as", {"MODEL": "gpt-5"}, {}),
    ("E002", 'either "NAME" or "FACTORY"', {"MODEL": {"LABEL": "A"}}, {}),
    ("E002", "whole number above 0", {"ATTACHMENTS": {"MAX_BYTES": "20MB"}}, {}),
    ("E002", "one redis://, rediss:// or unix:// URL", {"REDIS_URL": "redis://a;redis://b"}, {}),
    ("E002", "must be a list", {"ATTACHMENTS": {"ALLOWED_CONTENT_TYPES": "image/png"}}, {}),
    ("E002", "folder name", {"ATTACHMENTS": {"COLLECTION": "../up"}}, {}),
    ("E002", "cannot be detected", {"ATTACHMENTS": {"TEXT_ENCODINGS": ["klingon"]}}, {}),
    ("E002", "at least one", {"ATTACHMENTS": {"TEXT_ENCODINGS": []}}, {}),
    ("E002", "cannot be detected", {"ATTACHMENTS": {"TEXT_ENCODINGS": ["punycode"]}}, {}),
    ("E002", "a rate such as", {"RATE_LIMITS": {"chat": "fast"}}, {}),
    ("E002", '"local" or "celery"', {"RUNNER": "rq"}, {}),
    ("E003", "list each one", {"ATTACHMENTS": {"ALLOWED_CONTENT_TYPES": ["image/*"]}}, {}),
    ("E004", "cannot be imported", {"ACTOR_RESOLVER": "nowhere.resolve"}, {}),
    ("E005", "rest_framework", {}, {"INSTALLED_APPS": ["agora_agent"]}),
    ("E007", "`stage` and `resolve`", {"ATTACHMENTS": {"BACKEND": dict}}, {}),
    ("E007", "abstract", {"ATTACHMENTS": {"BACKEND": "agora_agent.stores.AttachmentStore"}}, {}),
    ("E008", "Add that alias", {"ATTACHMENTS": {"STORAGE": "private"}}, {}),
    ("E009", "needs MediaStore", {"ATTACHMENTS": {"BACKEND": MEMORY, "RESUMABLE": True}}, {}),
    ("E010", "an S3 storage", {"ATTACHMENTS": {"RESUMABLE": True, "DIRECT": True}}, {}),
    ("E010", "RESUMABLE", {"ATTACHMENTS": {"DIRECT": True}}, {"STORAGES": {"default": S3}}),
    ("E011", "604800", {"ATTACHMENTS": {"URL_EXPIRES_IN": 10**6}}, {"STORAGES": {"default": S3}}),
    ("E012", "under MEDIA_ROOT", {"ATTACHMENTS": {}}, {"MEDIA_ROOT": "/srv/media", "MEDIA_URL": "/media/"}),
    ("E012", "under STATIC_ROOT", {"ATTACHMENTS": {}}, {"MEDIA_ROOT": "/srv/a/b", "STATIC_ROOT": "/srv/a"}),
    ("W004", "ACTORS_OF_USER", {"ACTOR_RESOLVER": lambda request: None}, {}),
]
NEEDING_AN_EXTRA = [
    ("E006", "redis", {"REDIS_URL": "redis://localhost"}),
    ("W005", "av", {"TRANSCRIBER": "openai:gpt-transcribe"}),
    ("W002", "anthropic", {"MODELS": {"a": "anthropic:claude"}}),
]


def messages(settings, agent, **others):
    for name, value in {"AGORA_AGENT": agent, **others}.items():
        setattr(settings, name, value)
    assert our_checks.check_settings in checks.registry.registry.get_checks()
    return our_checks.check_settings()


@pytest.mark.parametrize(("number", "words", "agent", "others"), CASES, ids=[f"{c[0]} {c[1]}" for c in CASES])
def test_a_check_names_the_fix(settings, number, words, agent, others):
    (message,) = messages(settings, agent, **others)
    assert message.id == f"agora_agent.{number}"
    assert re.search(words, message.msg)


@pytest.mark.parametrize(("number", "extra", "agent"), NEEDING_AN_EXTRA)
def test_a_missing_extra_is_named(settings, monkeypatch, number, extra, agent):
    monkeypatch.setitem(sys.modules, extra, None)
    (message,) = messages(settings, agent)
    extra = {"av": "media"}.get(extra, extra)
    assert (message.id, f'"{extra}" extra' in message.msg) == (f"agora_agent.{number}", True)


def test_every_check_has_a_case():
    source = "".join(path.read_text() for path in Path(agora_agent.__file__).parent.rglob("*.py"))
    assert set(re.findall(r"agora_agent\.([EW]\d{3})", source)) == {c[0] for c in CASES + NEEDING_AN_EXTRA}


def test_sound_settings_pass(settings):
    served = {"MEDIA_ROOT": "/srv/media", "MEDIA_URL": "/media/"}
    assert messages(settings, {}) == []
    assert messages(settings, {"MODEL": "openai:gpt-5", "ATTACHMENTS": {"STORAGE": "default"}}) == []
    assert messages(settings, {"ATTACHMENTS": {"VISIBILITY": "public"}}, **served) == []
    assert messages(settings, {"ATTACHMENTS": {}}, STORAGES={"default": PUBLIC_S3}) == []


def test_a_stores_own_checks_are_run(settings):
    warning = checks.Warning("The vault is sealed.")
    store = type("Store", (MemoryStore,), {"check": lambda self: [warning]})
    assert messages(settings, {"ATTACHMENTS": {"BACKEND": store}}) == [warning]


def test_a_secret_is_not_repeated(settings):
    (message,) = messages(settings, {"REDIS_URL": "valkey://:hunter2@localhost"})
    assert "hunter2" not in message.msg


def test_a_bad_value_raises_on_use(host, alice):
    host.attachments(MAX_BYTES=0)
    with pytest.raises(ImproperlyConfigured, match="MAX_BYTES"):
        alice.get("config")


def test_a_settings_module_can_import_what_it_needs():
    names = "agora_agent, agora_agent.actors, agora_agent.errors, agora_agent.testing, agora_agent.tracing"
    subprocess.run([sys.executable, "-c", f"import {names}"], env={}, check=True)
