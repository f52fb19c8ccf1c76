"""The model's answer follows from the question, so any stored or streamed answer can be checked."""

import re
import time
import zlib
from collections import Counter
from dataclasses import dataclass, field

from benchmarks.soak import library
from benchmarks.soak.watch import Kind, Watch, actors_in
from tests.support.provider import Call, Provider, Request

_QUESTION = re.compile(r"actor-[0-9]+ asks [0-9]+\.")
_TABLE = re.compile(r"actor-[0-9]+\.(?:csv|xlsx)")
_SECONDS_PER_WORD = 0.1
EFFECTS_FILE = "effects.txt"


def question(actor: str, number: int) -> str:
    return f"{actor} asks {number}."


def takes_long(asked: str) -> bool:
    """One answer in eight lasts long enough to renew its lease. The others are over in a second."""
    return zlib.crc32(asked.encode()) % 8 == 0


def tool_for(asked: str) -> str | None:
    """The model calls "note" before one answer in five. "pay" needs approval."""
    return {0: "note", 1: "pay"}.get(zlib.crc32(asked.encode()) % 5)


def answer_to(asked: str) -> str:
    words = 60 if takes_long(asked) else zlib.crc32(asked.encode()) % 9
    return " ".join([asked.replace("asks", "hears"), *map(str, range(words)), "end"])


@dataclass(frozen=True)
class _Lookup:
    """A call of a file tool, and a pattern that its result must match."""

    call: Call
    expected: str
    counted_as: str
    began_at: float = field(default_factory=time.monotonic)


def _lookup(asked: str, request: Request) -> _Lookup | None:
    """One question in three reads the actor's scan. The others query a table, if there is one."""
    if zlib.crc32(asked.encode()) % 3 == 0 and "read_file" in request.tools:
        return _Lookup(Call("read_file", {"file": library.SCAN}), library.SENTENCE, "scans read from FILES")
    if (table := _TABLE.search(request.text)) and "query_table" in request.tools:
        call = Call("query_table", {"file": table[0], "sql": "select max(owner) from data"})
        # The file's name holds its owner too, with an extension.
        return _Lookup(call, rf"{asked.split()[0]}(?!\.)", "tables queried")
    return None


def watched_provider(watch: Watch) -> Provider:
    replies: Counter[str] = Counter()
    lookups: dict[str, _Lookup] = {}

    def reply(request: Request) -> str | list[Call]:
        actors = actors_in(b" ".join(part.data or part.text.encode() for part in request.parts))
        if len(actors) > 1:
            watch.find(Kind.LEAK, "the model", f"one request held the data of {sorted(actors)}")
        watch.count("model calls")
        # A question that got no answer is joined to the next one.
        asked = _QUESTION.findall(request.text)[-1]
        replies[asked] += 1
        # Every other time, so also when an answer is regenerated or a request is sent again.
        if (tool := tool_for(asked)) and replies[asked] % 2:
            return [Call(tool, {"asked": asked})]
        if not tool and replies[asked] == 1 and (lookup := _lookup(asked, request)):
            lookups[asked] = lookup
            return [lookup.call]
        if (lookup := lookups.get(asked)) and (result := request.parts[-1]).kind == "result":
            if re.search(lookup.expected, result.text):
                watch.count(lookup.counted_as)
            else:
                watch.failed("the model", f"{lookup.call} gave {result.text!r}", since=lookup.began_at)
        return answer_to(asked)

    provider = Provider(record=False, enforce=False)
    provider.reply, provider.delay = reply, _SECONDS_PER_WORD
    return provider
