"""What runs inside the site: `fill` under the released code, `go_on` under today's, and `read` under both."""

import hashlib
import io
import json
import os
import zipfile

from django.apps import apps
from django.conf import settings
from django.contrib.auth import get_user_model
from django.test import Client

from agora_agent.chat import drain
from tests.support import drawn
from tests.support.client import Person, body_of
from tests.support.processes import wait_until
from tests.upgrade.host import FolderStore, alice_again, model, remember, remembered, text_only

_HAS_OWN_STORE = "BACKEND" in settings.AGORA_AGENT["ATTACHMENTS"]
_HALF = b"first half, "
_REST = b"second half"
_TUS = {"Tus-Resumable": "1.0.0"}


def _patch(person, media_id, offset, data):
    headers = _TUS | {"Upload-Offset": str(offset)}
    response = person.client.patch(
        f"/agent/uploads/{media_id}", data, "application/offset+octet-stream", headers=headers
    )
    assert response.status_code == 204, response.content


def fill():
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

    summarized = alice.send("Long ago " + "word " * 1200 + "Which?", model="small").thread_id
    alice.send("Lately " + "word " * 1200 + "Which?", thread=summarized, model="small")
    assert "otters" in model.requests[-1].text

    paused = alice.start("Take your time", model="slow")
    paused.until("text")
    assert alice.try_send("Waiting in line", ids[0], thread=paused.thread_id).status_code == 202
    alice.post(f"chat/{paused.run_id}/cancel")
    drain()

    if not _HAS_OWN_STORE:
        opened = alice.post(
            "attachments/uploads", {"filename": "half.txt", "size": len(_HALF + _REST)}
        ).json()
        _patch(alice, opened["mediaId"], 0, _HALF)
        remember(upload=opened["mediaId"])

    visitor = Client()
    sent = visitor.post("/agent/chat", {"message": "Just visiting"}, "application/json")
    body_of(sent)
    drain()
    remember(
        full=full, summarized=summarized, paused=paused.thread_id, session=visitor.cookies["sessionid"].value
    )


def crash():
    """Dies in the middle of an answer, once its first word could be seen from another process."""
    turn = alice_again().start("Cut off", model="slow")
    turn.until("text")
    remember(crashed=turn.thread_id)
    batches = apps.get_model("agora_agent", "FrameBatch").objects.filter(run_id=turn.run_id)
    wait_until(lambda: "One" in str(list(batches.values())), what="the first word")
    os._exit(0)


def read():
    """Prints all that the API shows, but for the two threads that a read or the upgrade mends."""
    from agora_agent.models import Thread, Trace

    alice, names = alice_again(), remembered()
    visitor = Client()
    visitor.cookies["sessionid"] = names["session"]
    changed = [names[name] for name in ("crashed", "doubled") if name in names]
    own = Thread.objects.exclude(pk__in=changed).exclude(owner_id__startswith="anon:").order_by("pk")
    files = alice.get("attachments").json()

    def digest(media_id, variant):
        response = alice.get(f"attachments/{media_id}/content?download=1&variant={variant}")
        if _HAS_OWN_STORE:
            # 0.1.0 sends the browser to the store.
            is_redirect = response.get("Location") == f"/library/{media_id}"
            data = (FolderStore.folder / media_id).read_bytes() if is_redirect else body_of(response)
            return hashlib.sha256(data).hexdigest()
        assert response.status_code == 200
        return response["Content-Type"], hashlib.sha256(body_of(response)).hexdigest()

    seen = {
        "threads": [alice.thread(thread_id) for thread_id in own.values_list("pk", flat=True)],
        "visitor": visitor.get("/agent/threads").json(),
        "files": files,
        "bytes": {
            f"{file['name']} {file['mediaId']} {variant}": digest(file["mediaId"], variant)
            for file in files
            for variant in (("",) if _HAS_OWN_STORE else ("", "model", "thumbnail", "original"))
        },
        "traces": list(Trace.objects.order_by("pk").values_list("event", flat=True)),
    }
    print(json.dumps(seen), flush=True)


def go_on():
    alice, names = alice_again(), remembered()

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

    assert alice.contents(names["crashed"]) == ["Cut off", "One "]

    if not _HAS_OWN_STORE:
        _patch(alice, names["upload"], len(_HALF), _REST)
        assert alice.post(f"attachments/uploads/{names['upload']}/complete").status_code == 200
        assert body_of(alice.get(f"attachments/{names['upload']}/content")) == _HALF + _REST
    drain()


def look_over():
    """Every row opens in the admin, and every file is in the export."""
    from agora_agent.actors import export_actor

    staff = Client()
    staff.force_login(get_user_model().objects.create_superuser("boss"))
    for name in ("thread", "trace", "media", "usage"):
        for pk in apps.get_model("agora_agent", name).objects.values_list("pk", flat=True):
            assert staff.get(f"/admin/agora_agent/{name}/{pk}/change/").status_code == 200, (name, pk)

    export_actor(alice_again().actor, archive := io.BytesIO())
    index = json.loads(zipfile.ZipFile(archive).read("index.json"))
    assert len([file for file in index["files"] if "path" in file]) == len(
        alice_again().get("attachments").json()
    )
