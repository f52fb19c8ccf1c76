"""What differs from one web server to the next."""

import pytest

from tests.deployed.streams import Stream, contents, counted_to
from tests.support.processes import is_listening, wait_until

# What hosts commonly turn on, and each could hold a stream back or refuse it.
CROWDED_HOST = """
    DATABASES["default"]["ATOMIC_REQUESTS"] = True
    MIDDLEWARE.insert(0, "django.middleware.gzip.GZipMiddleware")
    MIDDLEWARE.append("django.contrib.auth.middleware.LoginRequiredMiddleware")
"""


@pytest.mark.parametrize("crowded", [False, True], ids=["plain", "crowded"])
@pytest.mark.parametrize("kind", ["runserver", "gunicorn", "uvicorn"])
def test_the_first_token_arrives_before_the_model_has_finished(make_site, provider, kind, crowded):
    site = make_site({"MODEL": provider.model()}, settings_code=CROWDED_HOST if crowded else "")
    client = site.serve(kind, wrapper=crowded).client(headers={"Accept-Encoding": "gzip"})

    turn = Stream.send(client, "[[chunks=3 hold=1]]").read_until("1 ")

    assert provider.last.sent == ["1 "]
    provider.release()
    assert turn.read_to_end().text == counted_to(3)
    assert turn.kinds[-1] == "done"


@pytest.mark.parametrize("kind", ["gunicorn", "uvicorn"])
def test_a_graceful_restart_finishes_turns_that_nobody_is_reading(make_site, provider, kind):
    server = make_site({"MODEL": provider.model()}).serve(kind, wrapper=False)
    # An idle connection that is kept alive would hold the server up by itself.
    client = server.client(headers={"Connection": "close"})
    unread = client.post("chat", json={"message": "[[chunks=20 delay=0.05 hold=2]]", "mode": "queue"}).json()
    thread_id = unread["threadId"]
    client.post("chat", json={"threadId": thread_id, "message": "[[say=Next]]"}).raise_for_status()
    provider.wait_for(timeout=90)

    server.ask_to_stop()
    provider.release()
    server.wait_for_exit()
    server.start()

    thread = client.get(f"threads/{thread_id}").json()
    assert contents(thread)[1:] == [counted_to(20), "[[say=Next]]", "Next"]
    assert thread["activeRunId"] is None


def test_a_reader_gets_its_whole_answer_from_a_server_that_is_stopping(make_site, provider):
    site = make_site({"MODEL": provider.model()})
    servers = [site.serve(kind, wait=False) for kind in ("gunicorn", "uvicorn")]
    site.wait_ready()
    turns = [Stream.send(server.client(), "[[chunks=20 delay=0.05 hold=2]]") for server in servers]

    for server, turn in zip(servers, turns, strict=True):
        turn.read_until("2 ")
        server.ask_to_stop()
    wait_until(lambda: not is_listening(servers[1].port), what="uvicorn to stop listening")
    provider.release()

    for turn in turns:
        assert turn.read_to_end().text == counted_to(20)
        assert turn.kinds[-1] == "done"


def test_under_gevent_a_send_is_refused_and_the_site_is_unharmed(make_site, provider):
    server = make_site({"MODEL": provider.model()}).serve(threads=1, args=["--worker-class=gevent"])
    client = server.client()
    refused = client.post("chat", json={"message": "Hi"})
    assert (refused.status_code, "gevent" in refused.json()["message"]) == (503, True)
    assert client.get("threads").json() == []
