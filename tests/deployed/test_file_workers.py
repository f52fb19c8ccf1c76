"""Parsers get their own processes under servers that fork, and in Celery's daemonic children."""

from tests.deployed.streams import Stream
from tests.support import drawn, drawn_office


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
