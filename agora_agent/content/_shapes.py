"""The one reader of part shapes. Nothing else in the package knows a provider's field names."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, NotRequired, TypeAlias, TypedDict
from urllib.parse import unquote, urlsplit

MediaKind: TypeAlias = Literal["image", "audio", "video", "file"]
SourceType: TypeAlias = Literal["url", "base64"]

# One part of a message, in whichever provider's shape it was given.
TraceMessagePart: TypeAlias = dict[str, Any] | str

_Fields: TypeAlias = Mapping[Any, Any]

_TEXT_TYPES = (None, "text", "input_text", "output_text")
_KIND_BY_TYPE: dict[str, MediaKind] = {
    "image": "image",
    "image_url": "image",
    "input_image": "image",
    "image_file": "image",
    "audio": "audio",
    "input_audio": "audio",
    "video": "video",
    "video_url": "video",
    "file": "file",
    "input_file": "file",
    "document": "file",
}
_KIND_BY_BEDROCK_KEY: dict[str, MediaKind] = {
    "image": "image",
    "document": "file",
    "video": "video",
    "audio": "audio",
}
_KIND_BY_MIME_PREFIX: dict[str, MediaKind] = {"image/": "image", "audio/": "audio", "video/": "video"}
_GEMINI_KEYS = ("inlineData", "inline_data", "fileData", "file_data")

# Keys whose value may be a dict with more of the part's fields.
_BLOCK_KEYS = (
    *("file", "image_url", "image_file", "source", "video_url", "input_audio"),
    *_GEMINI_KEYS,
    *_KIND_BY_BEDROCK_KEY,
)
_NAME_KEYS = ("name", "fileName", "filename", "file_name")
_ID_KEYS = ("fileId", "file_id")
_MEDIA_TYPE_KEYS = ("mediaType", "media_type", "mimeType", "mime_type")
_URL_KEYS = ("url", "image_url", "video_url", "file_url", "fileUri", "file_uri", "uri")
_PAYLOAD_KEYS = ("data", "bytes", *_GEMINI_KEYS, "image", "audio", "video")

_MAX_WORD_CHARS = 80

_MAX_HEADER_CHARS = 256
_MAX_ADDRESS_CHARS = 4096

_DATA_URL = re.compile(r"\s*+data:(?:([\w.+-]++/[\w.+-]++)(?=[;,]))?", re.IGNORECASE | re.ASCII)
_REMOTE_URL = re.compile(r"\s*+([a-z][a-z0-9+.-]*+)://", re.IGNORECASE | re.ASCII)
_BEFORE_QUERY = re.compile(r"[^?#]*+")


class TraceMessageSection(TypedDict):
    """One message in a trace. `parts` is there only when some part is not text."""

    kind: Literal["message"]
    role: str
    content: str
    parts: NotRequired[list[TraceMessagePart]]


class AttachmentRef(TypedDict):
    """What a media part says about its file. A fact that it does not give is None."""

    index: int
    kind: MediaKind
    media_type: str | None
    url: str | None
    file_name: str | None
    file_id: str | None
    source_type: SourceType | None
    approx_bytes: int | None


class Location(NamedTuple):
    type: SourceType | None = None
    url: str | None = None
    media_type: str | None = None
    approx_bytes: int | None = None


class MediaFacts(NamedTuple):
    """A media part's facts, whatever its shape."""

    kind: MediaKind
    name: str | None
    file_id: str | None
    media_type: str | None
    source: Location
    is_image_url: bool
    detail: str | None


def parts_of(content: object) -> Sequence[Any]:
    """Content as a sequence of parts. Anything but a list or None is a single part."""
    if isinstance(content, list | tuple):
        return content
    return () if content is None else (content,)


def read_text(part: object) -> str | None:
    """The text of a string or a text part. None for every other part."""
    if isinstance(part, str):
        return part
    if not isinstance(part, Mapping):
        return None
    text = part.get("text")
    if isinstance(text, str) and _type_of(part) in _TEXT_TYPES and read_media(part) is None:
        return text
    return None


def with_text(part: str | _Fields, text: str) -> str | dict[str, Any]:
    """A copy of a string or text part that holds `text`."""
    return text if isinstance(part, str) else {**part, "text": text}


def read_media(part: object, *, nested: bool = False) -> MediaFacts | None:
    """The facts of a media part. None for every other part.

    `nested` is for values inside a tool call or result, where a key such as `document` is more often the
    tool's own data. There a Bedrock block is media only if it has a source.
    """
    if not isinstance(part, Mapping):
        return None
    part_type = _type_of(part)
    is_gemini = part_type is None and any(part.get(key) is not None for key in _GEMINI_KEYS)
    kind = "file" if is_gemini else _declared_kind(part, part_type)
    if kind is None:
        return None

    levels = _levels(part)
    source = _source(levels)
    is_bedrock = part_type is None and not is_gemini
    if nested and is_bedrock and source.type is None and not any("source" in level for level in levels):
        return None

    media_type = _first_string(levels, _MEDIA_TYPE_KEYS) or source.media_type
    if media_type is None and part_type == "input_audio" and (codec := _first_string(levels, ("format",))):
        media_type = f"audio/{codec[:_MAX_WORD_CHARS]}"
    if is_gemini and media_type:
        kind = _KIND_BY_MIME_PREFIX.get(media_type[:6].lower(), "file")
    return MediaFacts(
        kind=kind,
        name=_first_string(levels, _NAME_KEYS),
        file_id=_first_string(levels, _ID_KEYS),
        media_type=media_type,
        source=source,
        is_image_url=part_type == "image_url",
        detail=_first_string(levels, ("detail",)),
    )


def _type_of(part: _Fields) -> str | None:
    """The part's `type`: None when it has none, and empty when it is not a string."""
    part_type = part.get("type")
    if part_type is None:
        return None
    return part_type[:_MAX_WORD_CHARS] if isinstance(part_type, str) else ""


def _declared_kind(part: _Fields, part_type: str | None) -> MediaKind | None:
    if part_type is not None:
        return _KIND_BY_TYPE.get(part_type)
    for key, kind in _KIND_BY_BEDROCK_KEY.items():
        if isinstance(part.get(key), Mapping):
            return kind
    return None


def _levels(part: _Fields) -> list[_Fields]:
    """The part, then each dict inside it that may hold its fields."""
    levels = [part, *(part[key] for key in _BLOCK_KEYS if key in part and isinstance(part[key], Mapping))]
    # Bedrock goes two deeper: {"video": {"source": {"s3Location": {"uri": ...}}}}.
    for key in ("source", "s3Location"):
        levels += [level[key] for level in levels[1:] if isinstance(level.get(key), Mapping)]
    return levels


def _first_string(levels: list[_Fields], keys: tuple[str, ...]) -> str | None:
    for level in levels:
        for key in keys:
            value = level.get(key)
            if isinstance(value, str) and value[:_MAX_WORD_CHARS].strip():
                return value
    return None


def _source(levels: list[_Fields]) -> Location:
    for level in levels:
        # A plain-text document is neither base64 nor a URL, even if its first words are one.
        if _type_of(level) == "text" and isinstance(level.get("data"), str):
            return Location(approx_bytes=len(level["data"]))
        for key in (*_URL_KEYS, *_PAYLOAD_KEYS):
            value = level.get(key)
            if isinstance(value, str | bytes | bytearray) and value:
                return _location(value, expect_url=key in _URL_KEYS)
    return Location()


def _location(value: str | bytes | bytearray, *, expect_url: bool) -> Location:
    """`expect_url` settles a string that has no scheme. It may be huge, so only its ends are read."""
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
