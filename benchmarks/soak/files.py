"""What an actor does with files."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import httpx
from PIL import Image, PngImagePlugin

from benchmarks.soak.ledger import Fate, File, removing
from benchmarks.soak.session import NoAnswer, Session
from benchmarks.soak.watch import Kind
from tests.support import drawn, drawn_office

T = TypeVar("T")
KINDS = ("png", "jpg", "pdf", "csv", "docx", "xlsx")
_TUS = {"Tus-Resumable": "1.0.0"}
_ATTEMPTS = 8
_OFFICE = "application/vnd.openxmlformats-officedocument"


def upload(session: Session, way: str) -> str:
    """`way` is multipart, tus or direct. Returns the media id."""
    (name, content_type, data), began = _new_file(session), time.monotonic()
    if way == "multipart":
        done = session.ask("POST", "attachments", 201, files={"file": (name, data, content_type)})
    else:
        wanted = {"filename": name, "contentType": content_type, "size": len(data), "direct": way == "direct"}
        opened = session.ask("POST", "attachments/uploads", 201, json=wanted).json()
        if put := opened.get("direct"):
            _persist(lambda: session.ask("PUT", put["url"], 200, content=data, headers=put["headers"]))
        else:
            _persist(lambda: _send_chunks(session, opened["mediaId"], data))
        done = _complete(session, opened["mediaId"])
    media_id = done.json()["mediaId"]
    session.ledger.files[media_id] = File(hashlib.sha256(data).digest(), began)
    session.watch.count(f"{way} uploads")
    session.watch.count(f"{name.rpartition('.')[2]} files")
    return media_id


def abandon_upload(session: Session) -> None:
    wanted = {"filename": f"{session.name}.txt", "contentType": "text/plain", "size": 2000}
    media_id = session.ask("POST", "attachments/uploads", 201, json=wanted).json()["mediaId"]
    _send_chunks(session, media_id, b"half " * 200)
    if session.random.random() < 0.5:
        session.ask("DELETE", f"attachments/uploads/{media_id}", 204)
    session.watch.count("uploads abandoned")


def delete_file(session: Session, media_id: str) -> None:
    """Also tried on files in use, which must stay."""
    with removing([session.ledger.files[media_id]]) as outcome:
        status = session.ask("DELETE", f"attachments/{media_id}", 204, 404, 409).status_code
        outcome["refused"] = status != 204
    session.watch.count("files deleted", status == 204)


def check_file(session: Session, media_id: str) -> bool:
    """Downloads it. False if it is not there."""
    file = session.ledger.files[media_id]
    response = session.ask("GET", f"attachments/{media_id}/content", 200, 404)
    if response.status_code == 404:
        if session.ledger.must_have(media_id):
            session.find(Kind.LOST, f"file {media_id}")
        return False
    if file.fate is Fate.GONE:
        session.find(Kind.UNDELETED, f"file {media_id}")
    if hashlib.sha256(response.content).digest() != file.digest:
        session.find(Kind.DAMAGED, f"file {media_id} has other bytes")
    return True


def _persist(step: Callable[[], T]) -> T:
    """As a resumable client does."""
    for _ in range(_ATTEMPTS - 1):
        with suppress(NoAnswer):
            return step()
        time.sleep(1.5)
    return step()


def _complete(session: Session, media_id: str) -> httpx.Response:
    first_asked = time.monotonic()
    response = _persist(lambda: session.ask("POST", f"attachments/uploads/{media_id}/complete", 200, 404))
    if response.is_success:
        return response
    # An attempt whose answer was lost may have finished it, long enough ago for a sweep.
    if time.monotonic() - first_asked < session.ledger.sweep_age:
        session.find(Kind.LOST, f"upload {media_id}")
    raise NoAnswer


def _send_chunks(session: Session, media_id: str, data: bytes) -> None:
    path = f"uploads/{media_id}"
    offset = int(session.ask("HEAD", path, 200, headers=_TUS).headers["Upload-Offset"])
    while offset < len(data):
        headers = _TUS | {"Upload-Offset": str(offset), "Content-Type": "application/offset+octet-stream"}
        chunk = data[offset : offset + len(data) // 3 + 1]
        offset = int(session.ask("PATCH", path, 204, content=chunk, headers=headers).headers["Upload-Offset"])


def _new_file(session: Session) -> tuple[str, str, bytes]:
    """No two are alike. The JPEG lies on its side, so it is stored with a copy for the model."""
    random, owner = session.random, session.name
    kind, size = random.choice(KINDS), (random.randint(40, 400), 200)
    noise = Image.frombytes("RGB", size, random.randbytes(size[0] * size[1] * 3))
    if kind == "png":
        note = PngImagePlugin.PngInfo()
        note.add_text("Author", owner)
        content_type, data = "image/png", drawn.saved(noise, "PNG", pnginfo=note, compress_level=0)
    elif kind == "jpg":
        content_type, data = "image/jpeg", drawn.saved(noise, "JPEG", comment=owner, exif=drawn.exif(6))
    elif kind == "pdf":
        content_type, data = "application/pdf", drawn.pdf([f"{owner} {random.random()}"])
    elif kind == "docx":
        content_type = f"{_OFFICE}.wordprocessingml.document"
        data = drawn_office.word(f"{owner} {random.random()}")
    elif kind == "xlsx":
        cells = [["owner", "value"], *([owner, random.random()] for _ in range(size[0] // 10))]
        content_type, data = f"{_OFFICE}.spreadsheetml.sheet", drawn_office.excel({"Values": cells})
    else:
        rows = "".join(f"{owner},{random.random()}\n" for _ in range(size[0] // 10))
        content_type, data = "text/csv", f"owner,value\n{rows}".encode()
    return f"{owner}.{kind}", content_type, data
