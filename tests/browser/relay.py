"""A loopback relay in front of a test's own server, which stands for a bad connection."""

import contextlib
import socket
import socketserver
import threading
from math import inf

from tests.support.processes import HOST, free_port


class Relay(socketserver.ThreadingTCPServer):
    """`sent` counts the bytes that the browser got through."""

    request_queue_size = 64

    def __init__(self, server):
        super().__init__((HOST, free_port()), socketserver.BaseRequestHandler)
        self.url = f"http://{HOST}:{self.server_address[1]}"
        self.sent = 0
        self.is_down = False
        self.hung = set()
        self._hang_at = inf
        self._target = (HOST, server.port)
        self._go_down_at = inf
        self._sockets = set()
        self._thread = threading.Thread(target=self.serve_forever, args=(0.02,))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exc_info):
        self.shutdown()
        self.go_down()
        self.server_close()
        self._thread.join()

    def go_down_after(self, more_bytes):
        self._go_down_at = self.sent + more_bytes

    def hang_after(self, more_bytes):
        """One connection then goes silent: it stays open, and takes bytes that never arrive."""
        self._hang_at = self.sent + more_bytes

    def go_down(self):
        """Drops every connection, and each new one until `come_back`."""
        self.is_down, self._go_down_at = True, inf
        for connection in list(self._sockets):
            _hang_up(connection)

    def come_back(self):
        self.is_down = False

    def finish_request(self, browser, address):
        with socket.create_connection(self._target) as server:
            self._sockets |= {browser, server}
            if not self.is_down:
                answers = threading.Thread(target=self._copy, args=(server, browser, False))
                answers.start()
                self._copy(browser, server, True)
                answers.join()
            self._sockets -= {browser, server}

    def _copy(self, source, target, counted):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if counted and self.sent >= self._hang_at:
                    self._hang_at = inf
                    self.hung.add(source)
                if source in self.hung:
                    continue
                target.sendall(data)
                if counted:
                    self.sent += len(data)
                    if self.sent >= self._go_down_at:
                        self.go_down()
        _hang_up(source)
        _hang_up(target)


def _hang_up(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
