"""The two tus headers that have a syntax of their own."""

import re
from base64 import b64decode

from agora_agent.schemas.parsing import invalid

CHECKSUM_ALGORITHMS = ("sha1", "sha256", "sha512", "md5")
_MAX_METADATA_CHARS = 8000
# No control character, since the header is stored and sent back.
_PAIR = re.compile(r"([!-~\x80-\xff]+)(?: ([A-Za-z0-9+/]*={0,2}))?")


def parse_metadata(header: str) -> dict[str, str]:
    if len(header) > _MAX_METADATA_CHARS:
        raise invalid(f"Upload-Metadata is over {_MAX_METADATA_CHARS:,} characters. Send less of it.")
    values: dict[str, str] = {}
    for pair in header.split(",") if header else ():
        found = _PAIR.fullmatch(pair.strip(" \t"))
        value = _decoded(found[2] or "") if found else None
        if found is None or value is None or found[1] in values:
            raise invalid(
                "Upload-Metadata must be `key base64` pairs with commas between them, each key once."
            )
        values[found[1]] = value.decode(errors="replace")
    return values


def parse_checksum(header: str | None) -> tuple[str, bytes] | None:
    if header is None:
        return None
    algorithm, _, encoded = header.partition(" ")
    if algorithm not in CHECKSUM_ALGORITHMS:
        raise invalid(f"Upload-Checksum must name one of {', '.join(CHECKSUM_ALGORITHMS)}.")
    digest = _decoded(encoded)
    if not digest:
        raise invalid("Upload-Checksum must be an algorithm, a space, and the digest in base64.")
    return algorithm, digest


def _decoded(encoded: str) -> bytes | None:
    try:
        return b64decode(encoded, validate=True)
    except ValueError:
        return None
