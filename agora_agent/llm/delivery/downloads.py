"""Which URLs a provider is likely to reach, and how we fetch from a host's store that has no `open`.

The HTTP clients that the SDKs bring log each URL with its signature, so this uses the standard library's.
"""

import ipaddress
import socket
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from urllib import request
from urllib.error import HTTPError
from urllib.parse import urlsplit

_TIMEOUT_SECONDS = 30
_MAX_BYTES = 50 * 1024 * 1024
_PRIVATE_SUFFIXES = (".localhost", ".local", ".localdomain", ".internal", ".lan", ".home", ".arpa", ".svc")
# The metadata services that are not on a link-local address: AWS's over IPv6, and Alibaba's.
_METADATA_ADDRESSES = ("fd00:ec2::254", "100.100.100.200")


def is_evidently_public(url: str) -> bool:
    """Judged from the name alone. A wrong yes costs one retry."""
    parts = urlsplit(url)
    host = (parts.hostname or "").rstrip(".")
    if parts.scheme != "https":
        return False
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        return "." in host and not host.endswith(_PRIVATE_SUFFIXES) and ".vpce." not in host


def download(url: str, *, allow_private: bool) -> bytes:
    try:
        with _opener(allow_private).open(url, timeout=_TIMEOUT_SECONDS) as response:
            data: bytes = response.read(_MAX_BYTES + 1)
            if len(data) > _MAX_BYTES:
                raise ValueError("The file is too large to download, so the store needs an `open` method.")
            if getattr(response, "length", None):
                raise ConnectionError("The download from the store stopped early.")
    except HTTPError as error:
        error.close()
        if error.code in (404, 410):
            raise FileNotFoundError("The store's URL leads to no file.") from None
        raise
    return data


def _opener(allow_private: bool) -> request.OpenerDirector:
    class Checked(HTTPConnection):
        def connect(self) -> None:
            self.sock = _connect(self.host, self.port, allow_private)

    class CheckedTLS(HTTPSConnection, Checked):
        pass

    class Handler(request.HTTPHandler, request.HTTPSHandler):
        def http_open(self, req: request.Request) -> HTTPResponse:
            return self.do_open(Checked, req)

        def https_open(self, req: request.Request) -> HTTPResponse:
            return self.do_open(CheckedTLS, req)

    # Not `build_opener`, which would follow a redirect to FTP, past the check.
    opener = request.OpenerDirector()
    for handler in (
        Handler,
        request.DataHandler,
        request.UnknownHandler,
        request.HTTPRedirectHandler,
        request.HTTPDefaultErrorHandler,
        request.HTTPErrorProcessor,
    ):
        opener.add_handler(handler())
    return opener


def _connect(host: str, port: int, allow_private: bool) -> socket.socket:
    """To an address that was checked, since the name may lead elsewhere when it is looked up again."""
    addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    for address in map(ipaddress.ip_address, addresses):
        address = getattr(address, "ipv4_mapped", None) or address
        if address.is_link_local or str(address) in _METADATA_ADDRESSES:
            raise PermissionError("The store's URL leads to a link-local or metadata address.")
        if not (address.is_global or allow_private):
            raise PermissionError(
                'The store\'s URL is on a private host. Set "ALLOW_PRIVATE_DOWNLOADS": True on the model to '
                "permit that, or give the store an `open` method."
            )
    for candidate in addresses[:-1]:
        try:
            return socket.create_connection((candidate, port), _TIMEOUT_SECONDS)
        except OSError:
            continue
    return socket.create_connection((addresses[-1], port), _TIMEOUT_SECONDS)
