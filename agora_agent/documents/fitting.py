"""Cutting text to a number of tokens, and wrapping it."""

import hashlib
import json
from collections.abc import Callable, Sequence

Count = Callable[[str], int]

# No tokenizer packs more of real text into a token.
BYTES_PER_TOKEN = 8
TAG_PREFIX = "file-"
# What has to be cut leaves some room for the next step.
_SHARE_WHEN_CUT = 2 / 3


def shares(sizes: Sequence[int], room: int) -> list[int]:
    """Each text's allowance: its size if all fit, else small ones whole and the rest cut alike."""
    if sum(sizes) <= room:
        return list(sizes)
    left = max(0, int(room * _SHARE_WHEN_CUT))
    allowances = [0] * len(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        allowances[index] = min(sizes[index], left // (len(sizes) - done))
        left -= allowances[index]
    return allowances


def cut_to_tokens(text: str, limit: int, count: Count) -> str:
    """The start of `text` that costs at most `limit`, ending at a line's end where one is near."""
    while text and (tokens := count(text)) > limit:
        length = max(0, int(len(text) * min(0.95, limit / max(1, tokens))))
        line_end = text.rfind("\n", int(length * 0.9), length)
        text = text[: length if line_end < 0 else line_end + 1]
    return text


def end_within_tokens(text: str, limit: int, count: Count) -> str:
    """The same for the end of `text`."""
    return cut_to_tokens(text[::-1], limit, lambda backwards: count(backwards[::-1]))[::-1].lstrip("\n")


def delimited(name: str, text: str) -> str:
    """The tag holds a hash of the name and text, so neither can contain it. It is the same on every turn."""
    tag = TAG_PREFIX + hashlib.sha256(f"{name}\n{text}".encode(errors="replace")).hexdigest()[:16]
    quoted = json.dumps(name, ensure_ascii=False).replace("<", r"\u003c").replace(">", r"\u003e")
    return f"<{tag} name={quoted}>\n{text}\n</{tag}>"
