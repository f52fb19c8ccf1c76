"""What runs inside the site: `fill` under the released code, `go_on` under today's, and `read` under both."""

import hashlib
import json
from datetime import timedelta
from pathlib import Path

from django.contrib.auth import get_user_model
from django.test import Client
from django.utils import timezone

from agora_agent.chat import drain
from agora_agent.testing import ScriptedModel
from tests.support import drawn
from tests.support.client import Person, body_of

model = ScriptedModel("An answer.")
text_only = ScriptedModel("Words only.")
broken = ScriptedModel(RuntimeError("The provider is down."))
slow = ScriptedModel("One two three four five six seven eight", delay=30)

_HALF = b"first half, "
_REST = b"second half"
_TUS = {"Tus-Resumable": "1.0.0"}


def _alice():
    person = Person.__new__(Person)
    token = get_user_model().objects.get(username="alice").auth_token
    person.client = Client(headers={"Authorization": f"Token {token}"})
    return person


def _patch(person, media_id, offset, data):
    headers = _TUS | {"Upload-Offset": str(offset)}
    response = person.client.patch(
        f"/agent/uploads/{media_id}", data, "application/offset+octet-stream", headers=headers
    )
    assert response.status_code == 204, response.content


def fill():
    from agora_agent.models import FrameBatch, Run, Thread

    alice = Person("alice")
    files = {
        "small.png": drawn.png(),
        "turned.jpg": drawn.jpeg((2600, 1300), orientation=6),
        "phone.heic": drawn.heic(),
        "terms.pdf": drawn.pdf(["The notice period is 45 days.", "Page two."]),
        "scan.pdf": drawn.scanned_pdf(2),
        "names.csv": "name,total\r\nHélène Lefèvre,3\r\nZoë Müller à Genève,4\r\n".encode("cp1252"),
        "notes.txt": "Grüße, 世界".encode(),
    }
    ids = [alice.upload(data, name) for name, data in files.items()]
    alice.upload(drawn.webp(), "unsent.webp")

    full = alice.send("Look at these", *ids).thread_id
    alice.send("And in words?", thread=full, model="text")
    alice.start("This one fails", thread=full, model="broken").frames  # noqa: B018
    alice.post(f"threads/{full}/fork-from/{alice.messages(full)[1]['id']}")

    summarized = alice.send("Long ago").thread_id
    alice.send("Lately", thread=summarized)
    Thread.objects.filter(pk=summarized).update(summary="They spoke of otters.", summary_through=2)

    paused = alice.start("Take your time", model="slow")
    paused.until("text")
    assert alice.try_send("Waiting in line", ids[0], thread=paused.thread_id).status_code == 202
    alice.post(f"chat/{paused.run_id}/cancel")
    drain()

    # As a process that was killed in the middle of an answer leaves it.
    crashed = alice.start("Cut off", model="broken")
    assert crashed.kinds[-1] == "error"
    drain()
    Run.objects.filter(pk=crashed.run_id).delete()
    expired = timezone.now() - timedelta(minutes=1)
    Run.objects.create(id=crashed.run_id, thread_id=crashed.thread_id, claimed=True, lease_expires_at=expired)
    Thread.objects.filter(pk=crashed.thread_id).update(active_run_id=crashed.run_id)
    frames = [[1, {"kind": "step-start"}], [2, {"kind": "text", "text": "Half an ans"}]]
    FrameBatch.objects.filter(run_id=crashed.run_id).delete()
    FrameBatch.objects.create(run_id=crashed.run_id, last_frame_id=2, frames=frames)

    opened = alice.post("attachments/uploads", {"filename": "half.txt", "size": len(_HALF + _REST)}).json()
    _patch(alice, opened["mediaId"], 0, _HALF)

    visitor = Client()
    said = visitor.post("/agent/chat", {"message": "Just visiting"}, "application/json")
    body_of(said)
    drain()
    names = {
        "full": full,
        "summarized": summarized,
        "paused": paused.thread_id,
        "crashed": crashed.thread_id,
        "upload": opened["mediaId"],
        "session": visitor.cookies["sessionid"].value,
    }
    Path("names.json").write_text(json.dumps(names))


def read():
    """Prints all that the API shows, but for the crashed thread, which a read would mend."""
    from agora_agent.models import Thread, Trace

    alice, names = _alice(), json.loads(Path("names.json").read_text())
    visitor = Client()
    visitor.cookies["sessionid"] = names["session"]
    own = Thread.objects.exclude(pk=names["crashed"]).exclude(owner_id__startswith="anon:").order_by("pk")
    files = alice.get("attachments").json()

    def digest(media_id, variant):
        response = alice.get(f"attachments/{media_id}/content{variant and f'?variant={variant}'}")
        return response.status_code, response["Content-Type"], hashlib.sha256(body_of(response)).hexdigest()

    seen = {
        "threads": [alice.thread(thread_id) for thread_id in own.values_list("pk", flat=True)],
        "visitor": visitor.get("/agent/threads").json(),
        "files": files,
        "bytes": {
            f"{file['name']} {variant}": digest(file["mediaId"], variant)
            for file in files
            for variant in ("", "model", "thumbnail", "original")
        },
        "traces": list(Trace.objects.order_by("pk").values_list("event", flat=True)),
    }
    print(json.dumps(seen))


def go_on():
    alice, names = _alice(), json.loads(Path("names.json").read_text())

    turn = alice.send("And now?", thread=names["full"], model="text")
    for words in ("Look at these", "Words only.", "45 days", "Hélène Lefèvre", "Grüße, 世界"):
        assert words in text_only.requests[-1].text, words
    assert turn.text == "Words only."
    alice.send("With pictures", thread=names["full"])
    assert sum(file.content_type.startswith("image/") for file in model.requests[-1].files) >= 3

    alice.send("Remember?", thread=names["summarized"])
    assert "otters" in model.requests[-1].text
    assert "Long ago" not in model.requests[-1].text

    alice.post(f"threads/{names['paused']}/queue/resume")
    drain()
    assert alice.contents(names["paused"])[-2:] == ["Waiting in line", "An answer."]
    assert model.requests[-1].files[0].data == drawn.png()

    assert alice.contents(names["crashed"]) == ["Cut off", "Half an ans"]

    _patch(alice, names["upload"], len(_HALF), _REST)
    assert alice.post(f"attachments/uploads/{names['upload']}/complete").status_code in (200, 201)
    assert body_of(alice.get(f"attachments/{names['upload']}/content")) == _HALF + _REST
    drain()
