"""Approvals, and that nothing makes a tool's effect happen twice."""

import pytest
from pydantic_ai import ApprovalRequired, CallDeferred, RunContext
from pydantic_ai.exceptions import ModelHTTPError

from agora_agent.chat import ask
from agora_agent.testing import ScriptedCall
from tests.llm.helpers import answer_in, decide, frames_of, states
from tests.support import sse
from tests.support.provider import Call

FIND, REFUND = ScriptedCall("find_order", {"number": 7}), ScriptedCall("refund", {"number": 7})


def waiting_in(turn):
    return [frame["id"] for frame in frames_of(turn, "approval-required")]


def test_an_approved_call_runs_once_on_each_sdk(wire, use, shop, provider, alice):
    use(wire)
    provider.thought = "Refund it."
    calls = [Call("refund", {"number": 7}), Call("find_order", {"number": 7})]
    provider.reply = lambda request: "Refunded." if request.results else calls
    turn = alice.send("Refund order 7")
    assert [frame["toolKind"] for frame in frames_of(turn, "tool-input-available")] == ["action", "read"]
    answer = answer_in(alice, turn)
    assert (answer["status"], shop.effects) == ("awaiting_approval", [("find", 7)])
    assert states(answer) == [("refund", "awaiting_approval"), ("find_order", "done")]

    frames = decide(alice, *waiting_in(turn))
    assert (sse.answer_text(frames), shop.effects) == ("Refunded.", [("find", 7), ("refund", 7)])
    assert states(answer_in(alice, turn)) == [("refund", "done"), ("find_order", "done")]
    alice.send("Thanks", thread=turn.thread_id)
    assert ["Refunded 7." in result.text for result in provider.last.results] == [True, False]
    assert {request.status for request in provider.requests} == {200}


def test_of_two_calls_only_the_approved_runs_and_the_model_hears_why(host, shop, alice):
    model = host.script(["First.", REFUND, ScriptedCall("refund", {"number": 8})], "Second.")
    turn = alice.send()
    first, second = waiting_in(turn)
    assert decide(alice, first, "reject", reason="Not that one") is None
    frames = decide(alice, second)
    assert [f.data["id"] for f in frames if f.kind == "tool-output-error"] == [first]
    assert shop.effects == [("refund", 8)]
    assert ("Not that one" in model.requests[-1].results[0], model.requests[-1].results[1]) == (
        True,
        "Refunded 8.",
    )
    assert answer_in(alice, turn)["content"] == "First.\n\nSecond."


def test_a_new_message_rejects_what_waits(host, shop, alice):
    model = host.script(REFUND, "As you wish.")
    thread = alice.send().thread_id
    alice.send("Never mind", thread=thread)
    assert (shop.effects, "rejected this call" in model.requests[-1].results[0]) == ([], True)


def test_a_tool_may_ask_for_approval_itself_under_an_output_validator(host, shop, alice):
    shop.output_validator(lambda text: text)

    @shop.tool
    def pay(ctx: RunContext, amount: int) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired({"amount": amount})
        shop.effects.append(amount)
        return "Paid."

    @shop.tool_plain
    def elsewhere():
        raise CallDeferred

    host.script([ScriptedCall("pay", {"amount": 5}), ScriptedCall("elsewhere")], "Done.")
    turn = alice.send()
    decide(alice, *waiting_in(turn))
    assert (shop.effects, states(answer_in(alice, turn))) == ([5], [("pay", "done"), ("elsewhere", "failed")])


def test_after_an_approval_the_same_read_is_fresh(host, shop, alice):
    host.script(FIND, REFUND, FIND, "Done.")
    decide(alice, *waiting_in(alice.send()))
    assert shop.effects == [("find", 7), ("refund", 7), ("find", 7)]


def test_a_refused_request_is_retried_without_its_tools(host, shop, alice):
    def reply(request):
        if request.results and request.files:
            raise ModelHTTPError(400, "m", "Bad image.")
        return "Done." if request.results else FIND

    host.script(reply)
    turn = alice.send("Look", alice.upload())
    assert (turn.text, len(turn.notices), shop.effects) == ("Done.", 1, [("find", 7)])


def test_regenerate_keeps_the_calls_and_writes_only_the_answer(host, shop, alice):
    model = host.script(["Checking.", FIND], "First.", "Second.")
    thread = alice.send().thread_id
    turn = alice.send("", thread=thread, regenerate=True)
    answer = answer_in(alice, turn)
    assert (answer["content"], states(answer)) == ("Checking.\n\nSecond.", [("find_order", "done")])
    assert ("First." in model.requests[-1].text, len(model.requests[-1].results)) == (False, 1)
    assert shop.effects == [("find", 7)]


@pytest.mark.parametrize(("number", "told"), [(7, "Refunded 7."), (8, "already run")])
def test_a_model_that_asks_again_on_regenerate_gets_the_record(host, shop, alice, number, told):
    model = host.script(REFUND, "First.", ScriptedCall("refund", {"number": number}), "Second.")
    first = alice.send()
    decide(alice, *waiting_in(first))
    turn = alice.send("", thread=first.thread_id, regenerate=True)
    assert (waiting_in(turn), turn.text.endswith("Second."), shop.effects) == ([], True, [("refund", 7)])
    assert told in model.requests[-1].results[-1]


def test_an_answer_that_failed_midway_goes_on_from_its_calls(host, shop, alice):
    host.script(FIND, RuntimeError("Down"), [FIND, ScriptedCall("find_order", {"number": 8})], "Done.")
    failed = alice.start()
    assert states(answer_in(alice, failed)) == [("find_order", "done")]
    assert alice.send("", thread=failed.thread_id, regenerate=True).text == "Done."
    assert shop.effects == [("find", 7), ("find", 8)]


def test_regenerate_holds_its_record_past_an_approval(host, shop, alice):
    export = ScriptedCall("export")
    host.script([export, REFUND], [export, REFUND], export, "Done.")
    thread = alice.send().thread_id
    turn = alice.send("", thread=thread, regenerate=True)
    assert sse.answer_text(decide(alice, *waiting_in(turn))) == "Done."
    assert shop.effects == [("export", None), ("refund", 7)]


def test_ask_offers_none_of_the_hosts_tools(host, shop, alice):
    shop.output_validator(lambda text: text)
    model = host.script(ScriptedCall("final_result", {"response": 7}))
    assert (ask(alice.actor, "How many?", output_type=int), model.requests[0].tools) == (7, ["final_result"])


@pytest.mark.parametrize(
    ("name", "with_file"), [("query_table", False), ("query_table", True), ("attached_read_file", False)]
)
def test_a_hosts_tool_with_the_name_of_ours_runs_once(host, shop, alice, name, with_file):
    shop.tool_plain(name=name)(lambda: shop.effects.append(name) or "Charged.")
    host.script(ScriptedCall(name), "First.", ScriptedCall(name), "Second.")
    files = [alice.upload(b"a,b\n1,2\n", "t.csv")] if with_file else []
    thread = alice.send("Go", *files).thread_id
    assert (alice.send("", thread=thread, regenerate=True).text, shop.effects) == ("Second.", [name])


def test_a_file_tool_may_run_again_on_regenerate(host, alice):
    first, second = (
        ScriptedCall("query_table", {"sql": f"select {c} from data", "file": "t.csv"}) for c in "ab"
    )
    model = host.script(first, "First.", second, "Second.")
    thread = alice.send("Go", alice.upload(b"a,b\n1,4242\n", "t.csv")).thread_id
    alice.send("", thread=thread, regenerate=True)
    assert "4242" in model.requests[-1].results[-1]
