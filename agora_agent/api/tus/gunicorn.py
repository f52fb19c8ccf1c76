"""The one place that uses gunicorn's socket. WSGI has no way to limit how long a read may wait.

`test_a_silent_client_is_let_go_and_its_bytes_are_kept` fails if gunicorn stops offering it.
"""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.http import HttpRequest


class ClientSocket:
    """Under any other server it does nothing."""

    def __init__(self, request: HttpRequest) -> None:
        # Under HTTP/2 other requests share the socket.
        is_ours_alone = request.META.get("SERVER_PROTOCOL", "").startswith("HTTP/1")
        self._socket: socket.socket | None = request.META.get("gunicorn.socket") if is_ours_alone else None

    @contextmanager
    def silent_for_at_most(self, seconds: float) -> Iterator[None]:
        """Gunicorn would give a thread for good to a phone that lost its signal."""
        if self._socket is None:
            yield
            return
        before = self._socket.gettimeout()
        self._socket.settimeout(seconds)
        try:
            yield
        finally:
            self._socket.settimeout(before)

    def end_the_body(self) -> bool:
        """Gunicorn hands over a part-filled read only at the end of the stream. False if nothing was done."""
        if self._socket is not None:
            with suppress(OSError):
                # Not an SSLSocket's own method, after which reads would no longer be decrypted.
                socket.socket.shutdown(self._socket, socket.SHUT_RD)
        return self._socket is not None
