"""Whether a file goes by URL or inline, and where its bytes come from."""

import logging
import socket
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agora_agent.chat import drain
from agora_agent.llm.delivery import loader, media
from agora_agent.stores.backends.s3 import S3Backend
from tests.llm.helpers import codes, opened, upload_pictures
from tests.support import drawn
from tests.support.provider import Provider
from tests.support.stores import TwoMethodStore, break_storage

PNG, PDF, CSV = "image/png", "application/pdf", "text/csv"
FILES = {PNG: drawn.png(), PDF: drawn.pdf(["Revenue rose."]), CSV: b"city,size\nOslo,3\n"}
FETCHED = {
    "openai": [PNG, PDF, CSV],
    "vertex": [PNG, PDF, CSV],
    "anthropic": [PNG, PDF],
    "openai-chat": [PNG],
    "google": [],
    "bedrock": [],
    "ollama": [],
}


def upload_all(person):
    return [person.upload(data, f"file.{kind.partition('/')[2]}") for kind, data in FILES.items()]


@pytest.fixture
def bucket_reads(bucket, monkeypatch):
    keys, real_open = [], S3Backend._open
    monkeypatch.setattr(S3Backend, "_open", lambda self, key: keys.append(key) or real_open(self, key))
    return keys


def test_the_provider_fetches_signed_urls_and_the_app_fetches_nothing_twice(
    use, wire, bucket_reads, s3_options, provider, alice
):
    use(wire, DELIVERY="url")
    thread = alice.send("Look", *upload_all(alice)).thread_id
    bucket_reads.clear()
    alice.send("And then?", thread=thread)

    _, request = provider.requests
    assert [part.data for part in request.media if part.url] == [FILES[kind] for kind in FETCHED[wire]]
    assert all(url.startswith(s3_options["endpoint_url"]) and "Signature=" in url for url in request.urls)
    assert bucket_reads == []
    assert ("Oslo,3" in request.text) == (CSV not in FETCHED[wire])
    assert all(name in request.text for name in ("file.png", "file.pdf", "file.csv"))


def test_vertex_gets_only_ten_images_by_url(use, bucket, provider, alice):
    use("vertex", DELIVERY="url")
    thread = alice.send("One", alice.upload()).thread_id
    assert alice.send("Ten more", *upload_pictures(alice, range(10)), thread=thread).notices == []
    assert [bool(part.url) for part in provider.last.images] == [False] + [True] * 10


def test_the_url_is_that_of_the_copy_made_for_the_model(use, bucket_reads, provider, alice):
    use(DELIVERY="url")
    alice.send("Look", alice.upload(drawn.jpeg((2400, 1200), orientation=6, gps=True), "phone.jpg"))
    (part,) = provider.last.images
    image = opened(part.data)
    assert (bool(part.url), image.size, dict(image.getexif()), bucket_reads) == (True, (2000, 1000), {}, [])


@pytest.mark.parametrize(
    "data",
    ["prix;ville\n3;Genève, café, crème brûlée\n".encode("cp1252"), b"a,b\n" * 1001],
    ids=["cp1252", "long"],
)
def test_a_csv_that_the_provider_would_misread_goes_as_text(use, bucket, data, provider, alice):
    use("openai", DELIVERY="url")
    alice.send("Look", alice.upload(data, "table.csv"))
    assert provider.last.media == []
    assert data.decode("cp1252") in provider.last.text


@pytest.mark.parametrize("delivery", ["inline", "auto"])
def test_a_bucket_on_a_private_address_goes_inline(use, delivery, bucket, provider, alice):
    use("openai", DELIVERY=delivery)
    alice.send("Look", *upload_all(alice))
    assert [(part.url, part.data) for part in provider.last.media] == [(None, FILES[PNG]), (None, FILES[PDF])]
    assert "Oslo,3" in provider.last.text


@pytest.fixture
def idle_provider():
    """Fetches nothing."""
    with Provider(enforce=False) as running:
        yield running


def test_auto_passes_only_https_urls_on_hosts_that_look_public(host, idle_provider, alice):
    provider = idle_provider
    host.agent(MODEL=provider.model("openai"))
    ids = upload_all(alice)
    private = [
        "localhost",
        "minio:9000",
        "files.local",
        "s3.internal.",
        "10.1.2.3",
        "[::1]",
        "b.vpce.example.com",
    ]
    expected = {"https://cdn.example.com": 2, "http://cdn.example.com": 0}
    for origin, count in (expected | {f"https://{name}": 0 for name in private}).items():
        host.attachments(RESOLVE_URL=lambda record, storage, origin=origin: f"{origin}/{record.key}?a=%2F+b")
        alice.send("Look", *ids)
        assert (len(provider.last.urls), len(provider.last.media)) == (count, 2), origin
        assert all(url.startswith(origin) and url.endswith("?a=%2F+b") for url in provider.last.urls)
        assert "Oslo,3" in provider.last.text


def test_a_storage_that_cannot_sign_goes_inline_and_says_so_once(use, provider, alice, caplog):
    media.say_once_that_storage_cannot_sign.cache_clear()
    use(DELIVERY="url")
    for _ in range(2):
        alice.send("Look", alice.upload())
    assert [(part.url, part.data) for part in provider.last.images] == [(None, FILES[PNG])]
    assert caplog.text.count("cannot sign URLs") == 1


def test_a_url_that_cannot_be_minted_goes_inline(use, host, provider, alice):
    use()
    media_id = alice.upload()
    host.attachments(RESOLVE_URL=lambda record, storage: 1 / 0)
    assert alice.send("Look", media_id).notices == []
    assert provider.last.images[0].data == FILES[PNG]


def test_a_storage_outage_costs_only_that_turns_files(use, host, provider, alice):
    use()
    ids = upload_all(alice)
    failing = break_storage(host, "open")
    turn = alice.send("Look", *ids)
    assert list(codes(turn).values()) == ["unreadable"] * 3
    failing.clear()
    assert alice.send("Again", thread=turn.thread_id).notices == []
    assert len(provider.last.media) == 2


@pytest.mark.parametrize("ending", ["deadline", "cancel"])
def test_a_bucket_that_hangs_does_not_hold_a_turn_of_ten_files(ending, bucket, host, alice, monkeypatch):
    ids = upload_pictures(alice, range(5)) + [alice.upload(b"Words", f"{n}.txt") for n in range(5)]
    entered, released = threading.Event(), threading.Event()

    def hang(self, key):
        entered.set()
        released.wait(200)
        raise ConnectionError

    monkeypatch.setattr(S3Backend, "_open", hang)
    if ending == "deadline":
        monkeypatch.setattr(loader, "DEADLINE_SECONDS", 0.3)
    try:
        turn = alice.start("Look", *ids)
        assert entered.wait(30)
        if ending == "cancel":
            alice.post(f"chat/{turn.run_id}/cancel")
        assert list(codes(turn).values()) == ["unreadable"] * 10 * (ending == "deadline")
        assert len(host.model.requests) == (ending == "deadline")
        assert alice.try_send("Again", thread=turn.thread_id).status_code == 200
    finally:
        released.set()


@pytest.mark.parametrize("store", [TwoMethodStore, "agora_agent.stores.MemoryStore"])
def test_data_urls_are_decoded_and_prepared(use, store, host, provider, alice):
    use("openai", DELIVERY="url")
    host.attachments(BACKEND=store)
    alice.send("Look", alice.upload(drawn.jpeg(orientation=6, gps=True), "phone.jpg"), *upload_all(alice))
    photo, *others = provider.last.media
    assert (opened(photo.data).size, dict(opened(photo.data).getexif())) == ((64, 48), {})
    assert [part.data for part in others] == [FILES[PNG], FILES[PDF]]
    assert "Oslo,3" in provider.last.text


@pytest.fixture
def file_server(host, tmp_path):
    """Installs a store without `open` whose URLs lead to a server on loopback. Gives the paths asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *args):
            asked.append(self.path)

        def log_error(self, *args):
            pass

    class ServedStore(TwoMethodStore):
        def stage(self, upload):
            (tmp_path / upload.name).write_bytes(upload.file.read())
            url = f"http://127.0.0.1:{server.server_port}/{upload.name}?signature=secret"
            attachment = replace(super().stage(upload), url=url)
            self.files[attachment.media_id] = (upload.actor, attachment)
            return attachment

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        host.attachments(BACKEND=ServedStore)
        yield asked
        server.shutdown()


def test_a_download_from_a_private_host_is_refused(use, file_server, alice, caplog):
    use()
    assert codes(alice.send("Look", alice.upload())) == {"photo.png": "unreadable"}
    assert file_server == []
    assert "ALLOW_PRIVATE_DOWNLOADS" in caplog.text


def test_private_downloads_can_be_allowed(use, file_server, provider, alice, caplog, tmp_path):
    caplog.set_level(logging.INFO)
    use(ALLOW_PRIVATE_DOWNLOADS=True)
    turn = alice.send("Look", alice.upload())
    assert (turn.notices, provider.last.images[0].data) == ([], FILES[PNG])
    assert file_server == ["/photo.png?signature=secret"]

    (tmp_path / "photo.png").unlink()
    assert codes(alice.send("Again", thread=turn.thread_id)) == {"photo.png": "unavailable"}
    assert "secret" not in caplog.text
    assert logging.getLogger("httpx").filters == logging.getLogger("httpx2").filters == []


def test_a_photo_of_a_hosts_store_goes_without_its_position(use, file_server, provider, alice):
    use(DELIVERY="url", ALLOW_PRIVATE_DOWNLOADS=True)
    alice.send("Look", alice.upload(drawn.jpeg(orientation=6, gps=True), "phone.jpg"))
    assert (provider.last.urls, dict(opened(provider.last.images[0].data).getexif())) == ([], {})


def test_auto_gives_any_model_a_public_url_and_the_bytes_if_it_takes_none(host, alice):
    def reply(request):
        if any(file.url for file in request.files):
            raise NotImplementedError("ImageUrl is not supported")
        return "Fine."

    model = host.script(reply)
    host.attachments(RESOLVE_URL=lambda record, storage: "https://cdn.example.com/a")
    assert alice.send("Look", alice.upload(), alice.upload()).notices == []
    by_url, inline = model.requests
    assert [file.url for file in by_url.files] == ["https://cdn.example.com/a"] * 2
    assert [file.data for file in inline.files] == [FILES[PNG]] * 2


def store_at(url):
    class Store(TwoMethodStore):
        def resolve(self, media_id, actor):
            return replace(super().resolve(media_id, actor), url=url)

    return Store


def test_a_store_with_relative_urls_is_told_that_it_needs_open(host, alice, caplog):
    host.attachments(BACKEND=store_at("/media/photo.png"))
    assert codes(alice.send("Look", alice.upload())) == {"photo.png": "unreadable"}
    assert "store needs an `open` method" in caplog.text


def test_cancelling_interrupts_a_download(host, alice, caplog):
    model = host.script(ALLOW_PRIVATE_DOWNLOADS=True)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(30)
        host.attachments(BACKEND=store_at(f"http://127.0.0.1:{silent.getsockname()[1]}/a.png"))
        turn = alice.start("Look", alice.upload())
        with silent.accept()[0] as asked:
            asked.recv(1)
            alice.post(f"chat/{turn.run_id}/cancel")
            assert drain(timeout=20)
    assert turn.frames
    assert (model.requests, "could not be read" in caplog.text) == ([], False)
