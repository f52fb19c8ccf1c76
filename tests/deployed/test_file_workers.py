"""Parsers get their own processes under servers that fork, and in Celery's daemonic children."""

from concurrent.futures import ThreadPoolExecutor

import redis

from tests.deployed.streams import Stream
from tests.support import drawn, drawn_office
from tests.support.processes import wait_until


def test_a_preloaded_server_and_a_prefork_worker_read_documents(redis_url, make_site, provider):
    model = provider.model() | {"ACCEPTS": ["image/jpeg"]}
    site = make_site({"MODEL": model, "RUNNER": "celery", "ATTACHMENTS": {}}, redis_url=redis_url)
    site.worker(pool="prefork", concurrency=1, wait=False)
    client = site.serve(args=["--preload"]).client()
    # Only the turn knows that this model needs the scan drawn.
    files = [("terms.docx", drawn_office.word("The fee is 750.")), ("scan.pdf", drawn.scanned_pdf())]
    uploads = [{"mediaId": client.post("attachments", files={"file": f}).json()["mediaId"]} for f in files]

    turn = Stream.send(client, "Read these", attachments=uploads).read_to_end()

    assert turn.kinds[-1] == "done"
    assert ("The fee is 750." in provider.last.text, len(provider.last.images)) == (True, 1)


def test_with_the_celery_runner_uploads_are_read_there(redis_url, make_site, provider):
    agent = {"MODEL": provider.model(), "RUNNER": "celery", "ATTACHMENTS": {}}
    site = make_site(agent, redis_url=redis_url)
    client = site.serve().client()
    media_id = client.post("attachments", files={"file": ("a.pdf", drawn.pdf(["Hello"]))}).json()["mediaId"]

    wait_until(lambda: redis.Redis.from_url(redis_url).llen("celery"), what="the task")
    assert site.sql("select kind from agora_agent_rendition") == []
    site.worker(concurrency=1, wait=False)
    wait_until(lambda: site.sql("select state from agora_agent_rendition") == [("ready",)], 90, "the text")
    assert "Hello" in client.get(f"attachments/{media_id}/content?variant=text").text


PREPARE = """
from agora_agent import Actor
from agora_agent.attachments import prepare_files, stage_attachment
ids = [stage_attachment(Actor("a"), b"Rule %d" % n, name="a.txt").media_id for n in range(9)]
print(prepare_files(ids).pending, flush=True)
print(prepare_files(ids, on_progress=lambda report: None).ready)
"""


def test_prepare_files_hands_its_files_to_celery_and_can_follow_them(redis_url, make_site):
    site = make_site({"RUNNER": "celery", "ATTACHMENTS": {}}, redis_url=redis_url)
    with ThreadPoolExecutor(1) as thread:
        output = thread.submit(site.run, PREPARE)
        wait_until(lambda: redis.Redis.from_url(redis_url).llen("celery") == 6, 90, "two sets of three tasks")
        site.worker(concurrency=1, wait=False)
        assert output.result().split() == ["9", "9"]
