"""Providers echo payloads and signed URLs in their errors, in whatever spelling."""

import base64
import json
import random
from urllib.parse import quote

import pytest

from agora_agent._internal.redaction import redact

BYTES = random.Random(1).randbytes(3000)
ENCODED = base64.b64encode(BYTES).decode()
URL = "https://user:hunter2@files.example.com/a.png?X-Amz-Signature=abc123&Expires=1"


@pytest.mark.parametrize(
    "payload",
    [
        ENCODED,
        base64.urlsafe_b64encode(BYTES).decode(),
        quote(ENCODED, safe=""),
        ENCODED.replace("/", "\\/"),
        json.dumps(base64.encodebytes(BYTES).decode())[1:-1],
    ],
    ids=["plain", "URL-safe", "percent-encoded", "escaped", "wrapped"],
)
def test_a_payload_is_cut_out(payload):
    assert redact(f'Decoding failed for "{payload}" at 3') == 'Decoding failed for "…" at 3'


@pytest.mark.parametrize(
    "url",
    [URL, quote(URL, safe=""), quote(URL, safe="").lower(), URL.replace("=", "\\u003d")],
    ids=["plain", "percent-encoded", "lower case", "escaped"],
)
def test_a_url_keeps_only_its_address(url):
    redacted = redact(f"Could not fetch {url} in time")
    assert ("files.example.com" in redacted, "hunter2" in redacted) == (True, False)
    assert redacted.endswith("a.png in time")
