"""What a front end needs to show an answer's steps to people."""

from agora_agent.testing import ScriptedCall
from tests.llm.helpers import answer_in, frames_of
from tests.support.provider import Call


def test_a_call_says_how_much_of_the_answer_came_before_it(use, shop, provider, alice):
    use("openai-chat")
    before = "# Plan 😀\n\n- one\n- two\n\nChecking."
    replies = iter(
        [[Call("find_order", {"number": 1})], [before, Call("find_order", {"number": 2})], "Done."]
    )
    provider.reply = lambda request: next(replies)

    calls = alice.get(f"threads/{alice.send().thread_id}?html=1").json()["messages"][1]["toolCalls"]

    assert [call.get("after") for call in calls] == [None, {"characters": len(before), "blocks": 3}]


def test_file_tools_give_their_results_apart_from_advice(host, alice):
    sql = "select town, people from data"
    calls = [
        ScriptedCall("query_table", {"file": "towns.csv", "sql": sql}),
        ScriptedCall("search_files", {"query": "Oslo"}),
        ScriptedCall("search_files", {"query": "zebra"}),
        ScriptedCall("compare_files", {"a": "towns.csv", "b": "towns.csv"}),
    ]
    host.script(lambda request: calls.pop(0) if calls else "Done.", TOOLS=True)
    rows = "".join(f"Town {number},{number}\n" for number in range(60))
    turn = alice.send("Go.", alice.upload(f"town,people\nOslo,\n{rows}".encode(), "towns.csv"))

    queried, found, missed, compared = displays = [
        call["display"] for call in answer_in(alice, turn)["toolCalls"]
    ]

    table = queried["table"]
    assert (table["columns"], table["hasMore"]) == (["town", "people"], True)
    assert table["rows"][:2] == [["Oslo", None], ["Town 0", "0"]]
    assert (found["hits"][0]["name"], "Oslo" in found["hits"][0]["text"]) == ("towns.csv", True)
    assert missed == {"hits": [], "notes": []}
    assert compared["notes"][0].startswith("The texts do not differ.")
    assert [frame["display"] for frame in frames_of(turn, "tool-output")] == displays
