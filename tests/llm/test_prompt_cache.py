"""What only one turn is sent must not cost the next turn the provider's prompt cache."""

import pytest

from tests.delivery.helpers import log
from tests.llm.helpers import words


@pytest.mark.parametrize("wire", ["anthropic", "bedrock"])
@pytest.mark.parametrize("passing", ["page note", "passages"])
def test_a_file_is_written_to_the_cache_once(wire, passing, use, provider, alice):
    use(wire, TOOLS=False, MAX_CONTEXT_TOKENS=30_000)
    files, thread = [alice.upload(words(5000).encode(), "a.txt")], None
    if passing == "passages":
        files.append(alice.upload(log(4000), "b.log"))
    for number in range(3):
        fields = {"pageContext": {"tab": number}} if passing == "page note" else {}
        thread = alice.send(f"Request {number + 900}?", *files, thread=thread, **fields).thread_id
        assert (f'"tab": {number}' if fields else "best match") in provider.last.last_user.text
        files = []
    answered = provider.requests[1::2] if passing == "passages" else provider.requests
    assert [request.cached_tokens > 5000 for request in answered] == [False, True, True]


@pytest.mark.parametrize(("cache", "ttls"), [(False, set()), ("1h", {"1h"})])
def test_the_breakpoint_follows_the_hosts_setting(cache, ttls, use, provider, alice):
    use("anthropic", SETTINGS={"cache": cache})
    alice.send("Help", pageContext={"tab": 1})
    blocks = provider.last.body["messages"][0]["content"]
    assert {block["cache_control"]["ttl"] for block in blocks if "cache_control" in block} == ttls
