"""Where a part's file is: at a URL or inline. Any string here may be huge, so only its ends are read."""

import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from ._types import SourceType

_MAX_HEADER_CHARS = 256
_MAX_ADDRESS_CHARS = 4096

_DATA_URL = re.compile(r"\s*+data:(?:([\w.+-]++/[\w.+-]++)(?=[;,]))?", re.IGNORECASE | re.ASCII)
_REMOTE_URL = re.compile(r"\s*+([a-z][a-z0-9+.-]*+)://", re.IGNORECASE | re.ASCII)
_BEFORE_QUERY = re.compile(r"[^?#]*+")


class Location(NamedTuple):
    type: SourceType | None = None
    url: str | None = None
    media_type: str | None = None
    approx_bytes: int | None = None


def read_source(value: str | bytes | bytearray, *, expect_url: bool) -> Location:
    """Classify a field's value. `expect_url` settles a string that has no scheme."""
    if not isinstance(value, str):
        return Location("base64", approx_bytes=len(value))
    if header := _DATA_URL.match(value, 0, _MAX_HEADER_CHARS):
        return Location("base64", media_type=header[1], approx_bytes=_data_url_size(value))
    if value[: _MAX_HEADER_CHARS - len("data:")].isspace():
        # Whatever follows so many blanks is out of sight, and could be a `data:` URL.
        return Location()
    if expect_url or _REMOTE_URL.match(value, 0, _MAX_HEADER_CHARS):
        return Location("url", url=value)
    return Location("base64", approx_bytes=_base64_size(value, 0))


def public_address(url: str) -> str | None:
    """An http(s) URL without its credentials, query and fragment. None for any other, or a malformed one."""
    scheme, rest = _scheme_and_rest(url)
    if scheme not in ("http", "https"):
        return None
    try:
        parts = urlsplit(f"//{rest}")
        # Raises when a raw `/`, `?` or `#` in a password leaves `user:pass` looking like `host:port`.
        _ = parts.port
    except ValueError:
        return None
    if not parts.hostname:
        return None
    return f"{scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.replace(']', '%5D')}"


def name_in_url(url: str) -> str | None:
    """The decoded last path segment of an http(s) URL, or the id in `session-file://<id>`."""
    scheme, rest = _scheme_and_rest(url)
    if scheme == "session-file":
        return rest
    address = public_address(url)
    return unquote(urlsplit(address).path.rstrip("/").rpartition("/")[2]) if address else None


def without_secrets(name: str) -> str:
    """A name or id as it is, unless it was filled with the file's URL: then what that URL may show."""
    head = name[:_MAX_HEADER_CHARS].lstrip().lower()
    if head.startswith(("http://", "https://")):
        return name_in_url(name) or ""
    return "" if head.startswith("data:") and ";base64," in head else name


def _scheme_and_rest(url: str) -> tuple[str, str]:
    """The scheme, and what lies between `://` and the query or fragment. Both are empty if unreadable."""
    scheme = _REMOTE_URL.match(url, 0, _MAX_HEADER_CHARS)
    rest = scheme and _BEFORE_QUERY.match(url, scheme.end(), _MAX_ADDRESS_CHARS)
    # Cutting a long address short could drop the `@` that marks its start as credentials.
    if not scheme or not rest or rest.end() == _MAX_ADDRESS_CHARS:
        return "", ""
    return scheme[1].lower(), rest[0]


def _data_url_size(url: str) -> int | None:
    comma = url.find(",", 0, _MAX_HEADER_CHARS)
    if comma < 0:
        return None
    if url[:comma].lower().endswith(";base64"):
        return _base64_size(url, comma + 1)
    return len(url) - comma - 1


def _base64_size(text: str, start: int) -> int:
    padding = text.endswith("=") + text.endswith("==")
    return max(len(text) - start - padding, 0) * 3 // 4
