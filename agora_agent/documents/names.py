"""File names as people give them, made safe to store and show."""

import re

_MAX_LENGTH = 255
_MAX_EXTENSION_LENGTH = 32
# Controls, line separators, bidi embeddings, overrides and isolates, surrogates, BOM and non-characters.
# Joiners stay: Persian, Indic scripts and emoji need them.
_UNWANTED = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]")


def clean_name(raw: str) -> str:
    """`clean_name("C:/Users/me/报告 (1).pdf") == "报告 (1).pdf"`. Never empty, at most 255 characters."""
    path = _UNWANTED.sub("", raw).replace("\\", "/").strip().rstrip("/")
    name = path.rpartition("/")[2].strip()
    if not name.strip("."):
        return "file"
    if len(name) <= _MAX_LENGTH:
        return name
    dot = name.rfind(".", -_MAX_EXTENSION_LENGTH)
    extension = name[dot:] if dot > 0 else ""
    return name[: _MAX_LENGTH - len(extension)].rstrip() + extension
