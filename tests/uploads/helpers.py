"""A tus client on Django's test client, and views of what a storage holds."""

import base64
import contextlib
import hashlib
import io
from datetime import timedelta

import boto3
import httpx
import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, storages
from django.utils import timezone

from agora_agent.attachments import open_attachment, sweep_attachments
from agora_agent.models import Media, Rendition
from agora_agent.stores.backends import backend_for
from tests.uploads.network import CHUNK_TYPE, TUS

EVERY_STORAGE = pytest.mark.parametrize("storage", ["disk", "other", "renaming", "s3"], indirect=True)
KIB, MIB = 1024, 1024 * 1024


def text(size, seed="a"):
    """Plain text in which no stretch repeats, so that a misplaced byte changes its hash."""
    return base64.encodebytes(hashlib.shake_128(seed.encode()).digest(size))[:size]


def metadata(**values):
    return ",".join(f"{key} {base64.b64encode(value.encode()).decode()}" for key, value in values.items())


def checksum(data, algorithm="sha1"):
    return {
        "Upload-Checksum": f"{algorithm} {base64.b64encode(hashlib.new(algorithm, data).digest()).decode()}"
    }


def expire(*media_ids):
    Media.objects.filter(pk__in=media_ids).update(expires_at=timezone.now() - timedelta(seconds=1))


def sweep(**options):
    """With a cutoff that spares every finished file."""
    return sweep_attachments(older_than=timezone.now() - timedelta(days=7), **options)


def read_object(key):
    with storages["default"].open(key) as file:
        return file.read()


def keys_in_rows():
    ready = Media.objects.ready()
    rows = [*ready, *Rendition.objects.filter(media__in=ready)]
    return {row.key for row in rows if row.key}


class Killed(BaseException):
    """Passes every handler of errors, as the death of the process would."""


@contextlib.contextmanager
def killed_in_save():
    """The next object is written, and nothing after it happens."""
    objects = backend_for("default")
    save = objects.save

    def save_then_die(*args):
        save(*args)
        raise Killed

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(objects, "save", save_then_die)
        with pytest.raises(Killed):
            yield


class Arriving(io.RawIOBase):
    """A body that comes in parts. A callable among them runs at that point, and an exception is raised."""

    def __init__(self, *parts):
        self._parts = list(parts)

    def read(self, size=-1):
        while self._parts:
            part = self._parts.pop(0)
            if isinstance(part, Exception):
                raise part
            if not callable(part):
                self._parts[:0] = [part[size:]] if len(part) > size else []
                return part[:size]
            try:
                part()
            except Exception as error:
                # The app would take an ordinary exception for a broken connection.
                pytest.fail(repr(error))
        return b""


class Uploader:
    def __init__(self, person):
        self.person = person

    def request(self, method, path, data=b"", headers=None, **environ):
        """A header given as None is left out."""
        headers = {name: str(value) for name, value in (TUS | (headers or {})).items() if value is not None}
        content_type = headers.pop("Content-Type", CHUNK_TYPE if data or method == "PATCH" else "")
        return self.person.client.generic(
            method, f"/agent/{path}", data, headers=headers, CONTENT_TYPE=content_type, **environ
        )

    def try_open(self, size, name="notes.txt", content_type="text/plain", **fields):
        body = {"filename": name, "contentType": content_type, "size": size, **fields}
        return self.person.post("attachments/uploads", body)

    def open(self, size, *args, **fields):
        response = self.try_open(size, *args, **fields)
        assert response.status_code == 201, response.content
        return response.json()["mediaId"]

    def create(self, size, data=b"", headers=None):
        return self.request("POST", "uploads", data, {"Upload-Length": size} | (headers or {}))

    def head(self, media_id):
        return self.request("HEAD", f"uploads/{media_id}")

    def offset(self, media_id):
        return int(self.head(media_id)["Upload-Offset"])

    def patch(self, media_id, offset, data, headers=None, **environ):
        headers = {"Upload-Offset": offset} | (headers or {})
        return self.request("PATCH", f"uploads/{media_id}", data, headers, **environ)

    def stream(self, media_id, offset, length, *parts, headers=None):
        """A PATCH that announces `length`, or is chunked if that is None."""
        environ = {"wsgi.input": Arriving(*parts), "wsgi.input_terminated": True}
        framing = {"CONTENT_LENGTH": str(length)} if length else {"HTTP_TRANSFER_ENCODING": "chunked"}
        return self.patch(media_id, offset, b"", headers, **environ, **framing)

    def filled(self, data, *args, **fields):
        """The id of an upload that lacks only Complete."""
        media_id = self.open(len(data), *args, **fields)
        assert self.patch(media_id, 0, data).status_code == 204
        return media_id

    def complete(self, media_id):
        return self.person.post(f"attachments/uploads/{media_id}/complete")

    def drop(self, media_id):
        return self.person.delete(f"attachments/uploads/{media_id}")

    def stored(self, media_id):
        """Completes the upload, and reads the file back."""
        response = self.complete(media_id)
        assert response.status_code == 200, response.content
        with open_attachment(self.person.actor, media_id) as file:
            return file.read()


def open_direct(uploader, size, *args):
    """The id, and a function that puts bytes in the bucket as a browser would."""
    opened = uploader.try_open(size, *args, direct=True).json()

    def put(data, headers=None):
        url, signed = opened["direct"]["url"], opened["direct"]["headers"]
        return httpx.put(url, content=data, headers=signed | (headers or {}), trust_env=False, verify=False)

    return opened["mediaId"], put


class ReversingStorage(FileSystemStorage):
    """A host's own storage. Like one that encrypts, its files cannot be appended to."""

    def _save(self, name, content):
        return super()._save(name, ContentFile(b"".join(content.chunks())[::-1]))

    def _open(self, name, mode="rb"):
        with super()._open(name, mode) as file:
            return ContentFile(file.read()[::-1])


class RenamingStorage(FileSystemStorage):
    """One that chooses the names itself."""

    def _save(self, name, content):
        folder = name.rpartition("/")[0]
        return super()._save(f"{folder}/{hashlib.sha1(name.encode()).hexdigest()}", content)


class Folder:
    def __init__(self, path):
        self.path = path

    def keys(self):
        return {str(file.relative_to(self.path)) for file in self.path.rglob("*") if file.is_file()}


class Bucket:
    def __init__(self, options):
        self.name = options["bucket_name"]
        self.client = boto3.client(
            "s3",
            endpoint_url=options["endpoint_url"],
            aws_access_key_id=options["access_key"],
            aws_secret_access_key=options["secret_key"],
            region_name="us-east-1",
        )

    def keys(self):
        """Multipart uploads count too, since the bucket keeps their parts."""
        objects = self.client.list_objects_v2(Bucket=self.name).get("Contents", [])
        started = self.client.list_multipart_uploads(Bucket=self.name).get("Uploads", [])
        return {entry["Key"] for entry in objects} | {f"multipart {entry['Key']}" for entry in started}
