"""How a provider counts a request's tokens, and which of them its prompt cache already holds."""

import json
import re

_PIECE = re.compile(r"\d| ?[^\W\d_]{1,7}| ?[^\s\w]+\n*|[\s_]")


def by_length(text):
    return len(text) // 4


def by_digit(text):
    """As Qwen's and Gemma's tokenizers do, it spends a token on each digit."""
    return len(_PIECE.findall(text))


class PromptCache:
    """Claude's. An entry is written at a breakpoint only, and holds all that comes before it."""

    def __init__(self):
        self._entries = set()

    def read_and_write(self, request):
        """The tokens of the messages that were read from the cache."""
        prefix, tokens, read, written = hash((request.system, *request.tools)), 0, 0, []
        for message in request.body["messages"]:
            content = message["content"]
            for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
                if "cachePoint" not in block:
                    plain = {key: value for key, value in block.items() if key != "cache_control"}
                    prefix = hash((prefix, message["role"], json.dumps(plain, sort_keys=True)))
                    tokens += request.tokenizer(block.get("text", ""))
                    read = tokens if prefix in self._entries else read
                if "cachePoint" in block or "cache_control" in block:
                    written.append(prefix)
        # At the top of a request, it asks for a breakpoint on the last block.
        self._entries.update(written + [prefix] * ("cache_control" in request.body))
        return read
