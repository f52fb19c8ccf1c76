"""Real servers over a bad network: a relay that loses a connection, and requests that are sent by hand."""

import contextlib
import http.client
import itertools
import socket
import socketserver
import struct
import threading
from pathlib import Path

from tests.support.processes import HOST

TUS = {"Tus-Resumable": "1.0.0"}
CHUNK_TYPE = "application/offset+octet-stream"


class Relay(socketserver.ThreadingTCPServer):
    """Gives each connection to the next of `servers`, as a load balancer would.

    Once, when `cut_at` bytes have gone up, it calls `on_cut(hang_up)` and then drops the client.
    """

    daemon_threads = True

    def __init__(self, *servers, cut_at=None, on_cut=None):
        super().__init__((HOST, 0), None)
        self.url = f"http://{HOST}:{self.server_address[1]}"
        self.sent, self.patched, self.failure = 0, [], None
        self._servers, self._cut_at, self._on_cut = itertools.cycle(servers), cut_at, on_cut
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *exc_info):
        self.shutdown()
        super().__exit__(*exc_info)
        if self.failure:
            raise self.failure

    def finish_request(self, client, address):
        server, cutting = next(self._servers), threading.Event()
        with contextlib.suppress(OSError), socket.create_connection((HOST, server.port)) as upstream:
            threading.Thread(target=self._answer, args=[upstream, client, cutting], daemon=True).start()
            while data := client.recv(16384):
                self.patched += [server] * data.startswith(b"PATCH /")
                upstream.sendall(data)
                self.sent += len(data)
                if self._cut_at and self.sent >= self._cut_at:
                    self._cut_at = None
                    cutting.set()
                    try:
                        self._on_cut(lambda: upstream.shutdown(socket.SHUT_WR))
                    except Exception as error:
                        self.failure = error
                    break
            upstream.shutdown(socket.SHUT_RDWR)

    def _answer(self, upstream, client, cutting):
        with contextlib.suppress(OSError):
            while (data := upstream.recv(65536)) and not cutting.is_set():
                client.sendall(data)
            if not cutting.is_set():
                client.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def begun(server, method, path, headers, body=b""):
    """An `HTTPConnection` of alice's on which only the headers and `body` have been sent."""
    with contextlib.closing(http.client.HTTPConnection(HOST, server.port, timeout=60)) as connection:
        connection.putrequest(method, f"/agent/{path}")
        for name, value in (server.client_options()["headers"] | headers).items():
            connection.putheader(name, value)
        connection.endheaders(body)
        yield connection


def begun_patch(server, media_id, offset, length, body=b""):
    framing = {"Content-Length": length} if length else {"Transfer-Encoding": "chunked"}
    headers = TUS | framing | {"Content-Type": CHUNK_TYPE, "Upload-Offset": offset}
    return begun(server, "PATCH", f"uploads/{media_id}", headers, body)


def reset(connection):
    """Ends it with RST instead of FIN."""
    connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def memory_of(server, measure):
    """Bytes, now ("VmRSS") or at the peak ("VmHWM"), of gunicorn's worker or of any other server itself."""
    pid = server.pid
    if server.name.startswith("gunicorn"):
        (pid,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{measure}:")[2].split()[0]) * 1024


class Remote:
    """Alice's uploads on a real server."""

    def __init__(self, server):
        self.http = server.client("alice", headers=TUS | {"Connection": "close"})

    def open(self, size, name="notes.txt", **fields):
        body = {"filename": name, "contentType": "", "size": size, **fields}
        return self.http.post("attachments/uploads", json=body).raise_for_status().json()["mediaId"]

    def offset(self, media_id):
        return int(self.http.head(f"uploads/{media_id}").headers["Upload-Offset"])

    def patch(self, media_id, offset, content, headers=None):
        headers = {"Content-Type": CHUNK_TYPE, "Upload-Offset": str(offset)} | (headers or {})
        return self.http.patch(f"uploads/{media_id}", content=content, headers=headers)

    def complete(self, media_id):
        return self.http.post(f"attachments/uploads/{media_id}/complete")

    def stored(self, media_id):
        """Completes the upload, and downloads the file as a reader would."""
        request = self.http.build_request("GET", self.complete(media_id).raise_for_status().json()["url"])
        del request.headers["Authorization"]
        return self.http.send(request).raise_for_status().content
