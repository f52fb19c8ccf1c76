"""Loopback servers for the clouds' real SDKs to talk to."""

import base64
import contextlib
import json
import threading
from dataclasses import dataclass
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import google_crc32c


@dataclass
class Asked:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes


class Bucket:
    """Keeps objects in `objects`, and every request in `asked`. `hangs(asked)` picks requests to hold."""

    def __init__(self):
        self.objects, self.asked, self.hangs = {}, [], lambda asked: False
        self.released = threading.Event()

    def __enter__(self):
        bucket = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def handle_any(self):
                url, body = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
                asked = Asked(
                    self.command, unquote(url.path), dict(parse_qsl(url.query, True)), self.headers, body
                )
                bucket.asked.append(asked)
                when = bucket.hangs(asked)
                if when is True:
                    bucket.released.wait()
                status, headers, body = bucket.answer(asked)
                self.send_response(status)
                for name, value in {"Content-Length": len(body), "Connection": "close", **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                if when == "in the body":
                    bucket.released.wait()
                with contextlib.suppress(OSError):
                    self.wfile.write(b"" if self.command == "HEAD" else body)

            do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_any

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()


class S3(Bucket):
    region = "eu-north-1"

    @property
    def options(self):
        return {"bucket_name": "files", "endpoint_url": self.url, "region_name": self.region}

    def answer(self, asked):
        key = asked.path.removeprefix("/files").lstrip("/")
        if not key and asked.method == "HEAD":
            # As Amazon answers credentials that may not list the bucket.
            return 403, {"x-amz-bucket-region": self.region}, b""
        if not key:
            if "delete" in asked.query:
                self.objects = {k: v for k, v in self.objects.items() if k.encode() not in asked.body}
            return 200, {}, b"<Result/>"
        if asked.method == "PUT":
            self.objects[key] = asked.body
            return 200, {}, b""
        if asked.method == "DELETE":
            self.objects.pop(key, None)
            return 204, {}, b""
        if key not in self.objects:
            return 404, {}, b"<Error><Code>NoSuchKey</Code></Error>"
        start = int(asked.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        return 200, {"ETag": f'"{hash(self.objects[key])}"'}, self.objects[key][start:]


class Azure(Bucket):
    @property
    def options(self):
        key = base64.b64encode(b"key").decode()
        connection = f"AccountName=test;AccountKey={key};BlobEndpoint={self.url}/test"
        return {"connection_string": connection, "azure_container": "files"}

    def answer(self, asked):
        key, long_ago = asked.path.removeprefix("/test/files/"), formatdate(0, usegmt=True)
        if asked.query.get("comp") == "list":
            blobs = "".join(
                f"<Blob><Name>{name}</Name><Properties><Last-Modified>{long_ago}</Last-Modified>"
                f"<Content-Length>{len(data)}</Content-Length><BlobType>BlockBlob</BlobType></Properties></Blob>"
                for name, data in self.objects.items()
                if name.startswith(asked.query["prefix"])
            )
            listing = f"<EnumerationResults><Blobs>{blobs}</Blobs><NextMarker/></EnumerationResults>"
            return 200, {"Content-Type": "application/xml"}, listing.encode()
        if asked.method == "PUT":
            self.objects[key] = asked.body
            return 201, {}, b""
        if key not in self.objects:
            return 404, {"x-ms-error-code": "BlobNotFound"}, b""
        if asked.method == "DELETE":
            del self.objects[key]
            return 202, {}, b""
        size = len(self.objects[key])
        headers = {"x-ms-blob-type": "BlockBlob", "Content-Range": f"bytes 0-{size - 1}/{size}"}
        return 206 if asked.method == "GET" else 200, headers, self.objects[key]


class Google(Bucket):
    """For an SDK that has STORAGE_EMULATOR_HOST set to `url`."""

    def answer(self, asked):
        key = asked.path.partition("/b/files/o")[2].lstrip("/")
        if asked.method == "POST":
            boundary = asked.body.partition(b"\r\n")[0]
            about, data = (part.partition(b"\r\n\r\n")[2][:-2] for part in asked.body.split(boundary)[1:3])
            key = json.loads(about)["name"]
            self.objects[key] = data
        elif "prefix" in asked.query:
            names = [name for name in self.objects if name.startswith(asked.query["prefix"])]
            return 200, {}, json.dumps({"items": list(map(self._described, names))}).encode()
        if key not in self.objects:
            return 404, {}, b"{}"
        if asked.method == "DELETE":
            del self.objects[key]
            return 204, {}, b""
        if asked.query.get("alt") == "media":
            size = len(self.objects[key])
            return 206, {"Content-Range": f"bytes 0-{size - 1}/{size}"}, self.objects[key]
        return 200, {}, json.dumps(self._described(key)).encode()

    def _described(self, key):
        data = self.objects[key]
        checksum = base64.b64encode(google_crc32c.Checksum(data).digest()).decode()
        return {"name": key, "size": len(data), "crc32c": checksum, "updated": "2020-01-01T00:00:00.000Z"}
