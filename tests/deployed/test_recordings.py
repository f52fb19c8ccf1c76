"""Speech and OCR on PostgreSQL, S3 and Celery."""

from tests.deployed.streams import Stream
from tests.support import drawn
from tests.support.processes import wait_until
from tests.support.recordings import recording

OCR = """
def read(image):
    return "Stamped and signed"
"""


def test_a_worker_transcribes_and_reads_a_scan_once_and_deleting_leaves_nothing(
    make_site, provider, postgres_url, redis_url, s3_options
):
    agent = {
        "MODEL": provider.model() | {"ACCEPTS": []},
        "RUNNER": "celery",
        "TRANSCRIBER": provider.transcriber("gpt-transcribe"),
        "ATTACHMENTS": {"OCR": "site_ocr.read"},
    }
    services = {"database_url": postgres_url, "redis_url": redis_url, "s3_options": s3_options}
    site = make_site(agent, files={"site_ocr.py": OCR}, **services)
    site.worker(wait=False)
    server = site.serve()
    alice, bob, heard = server.client("alice"), server.client("bob"), provider.transcriptions
    files = {"a.wav": recording("wav", {1: "apple", 40: "bridge"}, 45), "a.pdf": drawn.scanned_pdf(2)}
    ids = [alice.post("attachments", files={"file": file}).json()["mediaId"] for file in files.items()]

    heard.fails_after = 0
    turn = Stream.send(alice, "Listen", attachments=[{"mediaId": each} for each in ids]).read_to_end()
    assert (turn.kinds[-1], "Stamped and signed" in provider.last.text) == ("done", True)
    assert "could not be transcribed" in provider.last.text

    heard.fails_after = 100
    for _ in range(2):
        Stream.send(alice, "And now?", threadId=turn.thread_id).read_to_end()
        assert ("I say apple" in provider.last.text, "I say bridge" in provider.last.text) == (True, True)
    paid = "select actor_id from agora_agent_usage where purpose = 'transcription' and outcome = 'completed'"
    assert (len(heard.files), site.sql(paid)) == (2, [(site.actor_id("alice"),)] * 2)
    text = f"attachments/{ids[0]}/content?variant=text"
    assert "I say bridge" in alice.get(text, follow_redirects=True).text
    assert bob.get(text).status_code == 404

    alice.delete(f"threads/{turn.thread_id}").raise_for_status()
    for media_id in ids:
        alice.delete(f"attachments/{media_id}").raise_for_status()
    wait_until(lambda: site.sql("select count(*) from agora_agent_rendition") == [(0,)])
    listing = (
        "from django.core.files.storage import default_storage as s; print(list(s.bucket.objects.all()))"
    )
    assert site.run(listing) == "[]"
