"""Keeps signatures and file bytes out of logs, traces and error messages."""

import re
from contextlib import suppress

_MAX_CHARS = 8000
# Credentials and query strings, also of a URL that is percent-encoded inside another, or escaped in JSON.
_URL_SECRETS = re.compile(
    r"(?<=://)[^/\s@]{1,512}@|(?<=%3A%2F%2F)(?:(?!%2F)[^/\s]){1,512}%40"
    r"|(?:\?|%(?:25)?3F)[\w%.~-]{1,128}?(?:=|%(?:25)?3D|\\+u003d)[^\s'\"<>]*",
    re.IGNORECASE,
)
# Either alphabet, with percent and backslash escapes.
_BASE64 = r"[A-Za-z0-9+/=_%\\-]"
_PAYLOAD = re.compile(rf"(?<=base64,){_BASE64}+|{_BASE64}{{120,}}|(?:\\x[0-9a-f]{{2}}.{{0,8}}?){{8,}}")
_CONTROL = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")


def redact(text: str) -> str:
    """One line, without query strings, credentials or payloads. Providers echo all three."""
    return _CONTROL.sub(" ", _PAYLOAD.sub("…", _URL_SECRETS.sub("", text[:_MAX_CHARS])))


def describe(error: BaseException) -> str:
    return " ".join(map(redact, [f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())]))


def scrub(error: BaseException, secret: str = "") -> None:
    """Providers repeat a signed URL or a file's bytes in their errors, and spans record errors whole."""

    def cleaned(value: object) -> str:
        return redact(str(value).replace(secret, "…") if secret else str(value))

    error.__cause__, error.__context__ = None, None
    if isinstance(error, BaseExceptionGroup):
        for each in error.exceptions:
            scrub(each, secret)
        return
    error.args = (cleaned(error),)
    for name in ("message", "body"):
        if (value := getattr(error, name, None)) is not None:
            with suppress(AttributeError):
                setattr(error, name, cleaned(value))
