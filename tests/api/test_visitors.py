"""Anonymous visitors: what they cost before they write, their quota, and their end."""

import json
import os
import time
from datetime import timedelta
from importlib import import_module
from io import StringIO
from unittest import mock

import pytest
from django.apps import apps
from django.contrib.auth.decorators import login_not_required
from django.contrib.sessions.models import Session
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.db import connection
from django.http import HttpResponse
from django.test import Client
from django.urls import include, path
from django.utils import timezone

from agora_agent import Actor
from agora_agent.actors import session_actor
from agora_agent.attachments import stage_attachment
from agora_agent.models import Media, Thread, Visitor
from tests.support.client import Turn, refusal
from tests.support.stores import TwoMethodStore

BACKENDS = ["db", "cached_db", "cache", "file", "signed_cookies"]
DAY = 86400


@login_not_required
def browse(request):
    request.session["seen"] = str(timezone.now())
    if "remember" in request.GET:
        request.session.set_expiry(100 * DAY)
    if "cycle" in request.GET:
        request.session.cycle_key()
    return HttpResponse()


@login_not_required
def who(request):
    return HttpResponse(session_actor(request).id)


urlpatterns = [path("agent/", include("agora_agent.urls")), path("browse", browse), path("who", who)]


@pytest.fixture(autouse=True)
def open_site(host, tmp_path):
    host.agent(ACTOR_RESOLVER="agora_agent.actors.session_actor")
    host.settings.ROOT_URLCONF = __name__
    host.settings.SESSION_FILE_PATH = str(tmp_path)


@pytest.fixture(params=BACKENDS)
def backend(request, host):
    host.settings.SESSION_ENGINE = f"django.contrib.sessions.backends.{request.param}"
    return request.param


@pytest.fixture
def wait_days(tmp_path):
    """Moves the clocks that sessions and the sweep read. The cache's and the files' ages follow."""

    ahead, now, seconds = [0], timezone.now, time.time

    def wait(days):
        ahead[0] += days * DAY

    def dated(save):
        def wrapper(session, *args, **kwargs):
            save(session, *args, **kwargs)
            os.utime(session._key_to_file(), (time.time(), time.time()))

        return wrapper

    files = import_module("django.contrib.sessions.backends.file").SessionStore
    with (
        mock.patch("django.utils.timezone.now", side_effect=lambda: now() + timedelta(seconds=ahead[0])),
        mock.patch("time.time", side_effect=lambda: seconds() + ahead[0]),
        mock.patch.object(files, "save", dated(files.save)),
    ):
        yield wait


def upload(browser, size=10, **environ):
    return browser.post("/agent/attachments", {"file": SimpleUploadedFile("a.txt", b"a" * size)}, **environ)


def visit():
    """A browser with one chat, which holds one file."""
    browser = Client()
    browser.get("/agent/config")
    body = {"message": "Hi", "attachments": [{"mediaId": upload(browser).json()["mediaId"]}]}
    assert Turn(browser.post("/agent/chat", body, "application/json")).kinds[-1] == "done"
    return browser


def upgrade_from_the_first_release():
    """That left an id in the session, and no row of ours."""
    Visitor.objects.all().delete()
    migration = import_module("agora_agent.migrations.0006_convert_released_data")
    migration.record_visitors(apps, connection.schema_editor())


def visit_before_the_upgrade(settings):
    browser = visit()
    upgrade_from_the_first_release()
    assert settings.SESSION_COOKIE_NAME in browser.cookies
    return browser


def sweep(*options, older_than="0s"):
    call_command(
        "sweep_attachments", f"--older-than={older_than}", "--json", *options, stdout=(out := StringIO())
    )
    return json.loads(out.getvalue())


def chats(browser):
    return len(browser.get("/agent/threads").json())


def stored():
    return Thread.objects.count(), Media.objects.count()


def test_reading_without_a_cookie_stores_nothing():
    for route in ("config", "threads", "attachments", "models", "threads/x"):
        Client().get(f"/agent/{route}")
    assert refusal(upload(Client(enforce_csrf_checks=True))) == (403, "forbidden")
    assert (Session.objects.count(), Visitor.objects.count()) == (0, 0)


def test_a_forged_post_sets_no_cookie():
    assert not upload(Client(enforce_csrf_checks=True)).cookies


def test_first_uploads_that_leave_together_are_one_visitors(backend):
    page = Client()
    page.get("/agent/config")
    for _ in range(3):
        parallel = Client()
        parallel.cookies.load({name: cookie.value for name, cookie in page.cookies.items()})
        assert upload(parallel).status_code == 201
    assert len(parallel.get("/agent/attachments").json()) == 3


def test_what_a_session_held_is_out_of_reach_once_it_is_gone(wait_days):
    browser, copy = Client(), Client()
    browser.get("/agent/config")
    copy.cookies.load({name: cookie.value for name, cookie in browser.cookies.items()})
    upload(browser)
    Session.objects.all().delete()
    assert browser.get("/agent/attachments").json() == []
    wait_days(1)
    assert copy.get("/agent/attachments").json() == []


def test_a_hosts_own_view_gets_an_actor_that_lasts():
    browser = Client()
    stage_attachment(Actor(browser.get("/who").text), b"Hello", name="a.txt")
    assert len(browser.get("/agent/attachments").json()) == 1


def test_a_new_cookie_does_not_reset_the_quota(host, alice, wait_days):
    host.attachments(QUOTA_BYTES=1000)
    assert upload(Client(), 600).status_code == 201
    assert refusal(upload(Client(), 600)) == (413, "quota_exceeded")
    assert upload(Client(), 600, REMOTE_ADDR="2001:db8::1").status_code == 201
    assert refusal(upload(Client(), 600, REMOTE_ADDR="2001:db8::2")) == (413, "quota_exceeded")
    assert upload(alice.client, 600).status_code == 201
    assert "127.0.0.1" not in str(list(Visitor.objects.values()))
    wait_days(1.1)
    assert upload(Client(), 600).status_code == 201


def test_the_sweep_erases_a_visitor_once_the_session_has_ended(host, backend, wait_days):
    visit()
    wait_days(13)
    assert "visitors" not in sweep()
    assert stored() == (1, 1)
    wait_days(2)
    expected = {"deleted": 1, "bytes": 10, "failed": 0, "visitors": 1}
    assert sweep("--dry-run") == expected | {"dryRun": True}
    assert "visitors" not in sweep(older_than="30d") | sweep("--actor=somebody")
    assert stored() == (1, 1)
    assert sweep() == expected | {"dryRun": False}
    assert (stored(), host.stored_files(), Visitor.objects.count()) == ((0, 0), [], 0)


@pytest.mark.parametrize("released", [False, True])
def test_a_session_that_other_pages_keep_alive_keeps_its_chats(host, backend, wait_days, released):
    browser = visit_before_the_upgrade(host.settings) if released else visit()
    sweep()
    for query in ("", "?cycle", ""):
        wait_days(10)
        browser.get(f"/browse{query}")
        wait_days(1)
        sweep()
    assert (chats(browser), stored()) == (1, (1, 1))
    wait_days(15)
    sweep()
    assert stored() == (0, 0)


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("backend", BACKENDS[:-1], indirect=True)
def test_a_session_that_was_told_to_last_keeps_its_chats(host, backend, wait_days, released):
    browser = visit()
    browser.get("/browse?remember")
    if released:
        upgrade_from_the_first_release()
    sweep()
    wait_days(90)
    sweep()
    assert chats(browser) == 1


def test_a_visitor_of_the_first_release_who_never_returns_goes_too(host, backend, wait_days):
    visit_before_the_upgrade(host.settings)
    sweep()
    wait_days(401 if backend in ("cache", "file") else 15)
    assert sweep()["visitors"] == 1
    assert stored() == (0, 0)


def test_only_ended_visitors_go(alice):
    stays, leaves = visit(), visit()
    alice.send()
    Thread.objects.create(owner_id="anon:made-by-the-host")
    upgrade_from_the_first_release()
    leaves.session.delete()
    assert sweep()["visitors"] == 1
    assert (chats(stays), stored()) == (1, (3, 1))


def test_a_sweep_with_the_wrong_secret_erases_nobody(host, caplog):
    visit()
    host.settings.SECRET_KEY = "another"
    sweep()
    assert stored() == (1, 1)
    assert "SECRET_KEY" in caplog.text


def test_visitors_are_swept_with_attachments_off(host):
    host.agent(ATTACHMENTS=None)
    assert Turn(Client().post("/agent/chat", {"message": "Hi"}, "application/json")).text
    Session.objects.all().delete()
    assert sweep()["visitors"] == 1
    assert not Thread.objects.exists()


def test_visitors_are_swept_though_the_store_cannot_be(host):
    host.attachments(BACKEND=TwoMethodStore)
    visit()
    Session.objects.all().delete()
    with pytest.raises(CommandError, match="needs a `list` method"):
        sweep()
    assert stored() == (0, 0)
