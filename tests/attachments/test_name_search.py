"""Finding an upload by part of its name."""

from urllib.parse import quote

import pytest

NAMES = ["Résumé (1).txt", "resume.txt", "ΟΔΌΣ.txt", "Việt [a-z]^.txt", "履歴書.txt"]


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("resume", NAMES[:2]),
        ("RE\u0301SUMÉ", NAMES[:2]),
        ("e (1)", NAMES[:1]),
        ("οδος", NAMES[2:3]),
        ("viet [a-z]^", NAMES[3:4]),
        ("履歴", NAMES[4:]),
        ("r.sume", []),
    ],
)
def test_case_and_accents_do_not_matter(host, alice, search, found):
    for name in NAMES:
        alice.upload(b"text", name)

    listed = alice.get(f"attachments?q={quote(search)}").json()

    assert sorted(entry["name"] for entry in listed) == sorted(found)
