"""Upload a file, chat about it, read the thread, sweep what was never sent."""

import io
import json

from django.core.management import call_command
from django.test import Client

from tests.support import drawn
from tests.support.client import body_of


def test_from_upload_to_sweep(host, alice):
    picture = drawn.png()
    uploaded = alice.try_upload(picture, "red.png").json()
    assert list(uploaded) == ["mediaId", "url", "contentType", "name"]
    never_sent = alice.upload()

    turn = alice.send("What is this?", uploaded["mediaId"])
    assert turn.kinds == ["meta", "step-start", "title", *["text"] * 4, "step-finish", "done"]
    assert [frame.id for frame in turn.frames[1:-1]] == [str(number) for number in range(1, 8)]
    assert turn.frames[0].data == {"runId": turn.run_id, "threadId": turn.thread_id}
    (request,) = host.model.requests
    assert request.text == "What is this?\n[image: red.png]"
    assert [(file.content_type, file.data) for file in request.files] == [("image/png", picture)]

    output = io.StringIO()
    call_command("sweep_attachments", "--older-than", "0s", "--json", stdout=output)
    assert json.loads(output.getvalue()) == {
        "deleted": 1,
        "bytes": len(picture),
        "failed": 0,
        "dryRun": False,
    }
    assert alice.get(f"attachments/{never_sent}").status_code == 404

    thread = alice.thread(turn.thread_id)
    assert (thread["title"], thread["activeRunId"]) == ("What is this?", None)
    assert thread["queue"] == {"items": [], "paused": None}
    question, answer = thread["messages"]
    assert set(question) == {"id", "role", "content", "createdAt", "attachments"}
    assert set(answer) == {"id", "role", "content", "createdAt", "usage", "model", "sources"}
    assert answer["content"] == turn.text == "This is the answer."
    assert body_of(Client().get(question["attachments"][0]["url"])) == picture
