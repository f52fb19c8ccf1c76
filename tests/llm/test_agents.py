"""A host's own agent: its tools, instructions, deps and output."""

import asyncio
import os
import subprocess
import sys
import threading

import pytest
from asgiref.sync import sync_to_async
from django.contrib.auth import get_user_model
from django.db import connections
from django.test import TestCase
from pydantic import BaseModel
from pydantic_ai import Agent, ModelRetry, RunContext
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.toolsets import FunctionToolset

from agora_agent import Actor
from agora_agent.chat import drain, send_message
from agora_agent.testing import ScriptedCall, ScriptedModel
from tests.llm.helpers import answer_in, frames_of, states, words
from tests.support.processes import ROOT, wait_until
from tests.support.provider import Call
from tests.support.provider.wires.base import SIGNATURE


class Invoice(BaseModel):
    number: int
    total: float


def test_a_tool_runs_streams_and_replays_on_each_sdk(wire, use, shop, provider, alice):
    use(wire)
    provider.thought = "Look it up."
    provider.reply = lambda request: (
        "It is Alice's." if request.results else ["Checking.", Call("find_order", {"number": 7})]
    )
    turn = alice.send("Whose is order 7?")

    (started,), (called,) = frames_of(turn, "tool-input-start"), frames_of(turn, "tool-input-available")
    assert called == started | {"kind": "tool-input-available", "input": {"number": 7}}
    assert (started["name"], started["toolKind"]) == ("find_order", "read")
    assert [frame["output"] for frame in frames_of(turn, "tool-output")] == [{"number": 7, "of": "alice"}]
    answer = answer_in(alice, turn)
    assert (answer["content"], turn.text) == ("Checking.\n\nIt is Alice's.",) * 2
    assert (states(answer), answer["toolCalls"][0]["id"]) == ([("find_order", "done")], started["id"])

    fork = alice.post(f"threads/{turn.thread_id}/fork-from/{answer['id']}").json()["id"]
    alice.send("Thanks", thread=fork)
    request = provider.last
    assert (request.system, request.tools) == ("You work in a shop.", ["find_order", "refund", "export"])
    assert ([call.name for call in request.calls], "alice" in request.results[0].text) == (
        ["find_order"],
        True,
    )
    assert any(each.startswith(SIGNATURE) for each in request.signatures) == (
        wire not in ("openai-chat", "ollama")
    )
    assert (shop.effects, {request.status for request in provider.requests}) == ([("find", 7)], {200})


def test_ids_that_a_server_repeats_are_unique_for_the_next_model(use, shop, provider, alice):
    use("openai-chat")
    thread = alice.send("[[call=find_order arg_number=1]]").thread_id
    alice.send("[[call=find_order arg_number=2]]", thread=thread)
    use("anthropic")
    alice.send("And now?", thread=thread)
    assert len({call.call_id for call in provider.last.calls}) == 2
    assert (
        len({call["id"] for message in alice.messages(thread)[1:4:2] for call in message["toolCalls"]}) == 2
    )


def test_a_model_with_no_tools_reads_earlier_calls_as_text(use, shop, provider, alice):
    use("bedrock")
    thread = alice.send("[[call=find_order arg_number=1]]").thread_id
    use("bedrock", TOOLS=False)
    alice.send("And now?", thread=thread)
    assert (provider.last.tools, provider.last.calls) == ([], [])
    assert '(Result of find_order: {"number":1,"of":"alice"})' in provider.last.text


def test_the_agents_own_model_prompts_toolsets_and_deps_are_used(host, alice):
    model = ScriptedModel(ScriptedCall("plan"), "Done.")
    toolset = FunctionToolset()
    toolset.add_function(lambda ctx: ctx.deps["plan"], name="plan", takes_ctx=True)

    def agent_for(turn):
        agent = Agent(model(), system_prompt=f"Serve {turn.user.username}.", toolsets=[toolset])
        agent.instructions(lambda ctx: f"Thread {ctx.deps['thread']}.")
        return agent

    deps = lambda turn: {"plan": "gold", "thread": turn.thread_id}  # noqa: E731
    host.agent(MODEL=None, AGENT=agent_for, DEPS=deps, SYSTEM_PROMPT="Be brief.")
    thread = alice.send("Which plan?").thread_id
    alice.send("Again", thread=thread)
    for request in model.requests:
        assert request.text.startswith(f"Thread {thread}.\nBe brief.\nServe alice.\nWhich plan?")
    assert model.requests[-1].results == ["gold"]


def test_the_agents_settings_go_over_our_defaults_and_under_the_models(host, use, provider, alice):
    host.agent(AGENT=Agent(model_settings={"openai_store": True, "max_tokens": 50}))
    use("openai", SETTINGS={"max_tokens": 70})
    alice.send()
    assert (provider.last.body["store"], provider.last.body["max_output_tokens"]) == (True, 70)


@pytest.mark.slow
def test_an_mcp_servers_tools_work_and_its_errors_stay_private(host, alice):
    from fastmcp import FastMCP
    from pydantic_ai.mcp import MCPToolset

    server = FastMCP()

    @server.tool
    def divide(a: int, b: int) -> float:
        return a / b

    host.agent(AGENT=Agent(toolsets=[MCPToolset(server)]))
    host.script(ScriptedCall("divide", {"a": 1, "b": 0}), ScriptedCall("divide", {"a": 6, "b": 3}), "Two.")
    answer = answer_in(alice, alice.send())
    assert (states(answer), answer["toolCalls"][1]["output"]) == (
        [("divide", "failed"), ("divide", "done")],
        2,
    )
    assert "zero" not in str(answer)


def test_an_agent_that_is_none_is_named_in_the_log(host, alice, caplog):
    host.agent(AGENT=lambda turn: "an agent")
    assert alice.start().frames[-1].data["code"] == "run_failed"
    assert '"AGENT" must be a pydantic-ai Agent' in caplog.text


@pytest.mark.parametrize("kind", ["sync", "async"])
def test_tools_use_the_orm_and_leave_no_connection_open(host, alice, kind):
    agent, used = Agent(), []

    def count():
        used.append(connections["default"])
        return get_user_model().objects.count()

    async def acount():
        return await sync_to_async(count)()

    agent.tool_plain(name="count")(count if kind == "sync" else acount)
    host.agent(AGENT=agent)
    model = host.script([ScriptedCall("count"), ScriptedCall("count")], "One.")
    alice.send()
    assert model.requests[-1].results == ["1", "1"]
    wait_until(lambda: all(connection.connection is None for connection in used), what="them to close")


def test_a_tool_hands_work_to_another_agent(host, alice):
    helper = Agent(
        ScriptedModel(ScriptedCall("final_result", {"number": 7, "total": 1}))(), output_type=Invoice
    )
    host.agent(AGENT=(agent := Agent()))

    @agent.tool
    async def read(ctx: RunContext) -> Invoice:
        return (await helper.run("Read it.", usage=ctx.usage)).output

    host.script(ScriptedCall("read"), "Done.")
    assert answer_in(alice, alice.send())["toolCalls"][0]["output"] == {"number": 7, "total": 1}


def test_a_tool_that_passed_its_timeout_may_have_acted_and_is_not_run_again(host, alice):
    host.agent(AGENT=(agent := Agent()))
    ran, release = [], threading.Event()

    @agent.tool_plain(timeout=0.05)
    def charge():
        ran.append(1)
        release.wait(30)

    model = host.script(
        ScriptedCall("charge"), ScriptedCall("charge"), "Unsure.", ScriptedCall("charge"), "No."
    )
    thread = alice.send().thread_id
    assert "may or may not have taken effect" in model.requests[1].results[0]
    alice.send("", thread=thread, regenerate=True)
    release.set()
    assert (len(model.requests), len(ran) <= 1) == (5, True)


def test_a_tool_that_keeps_asking_for_a_retry_ends_the_turn(host, alice, caplog):
    host.agent(AGENT=(agent := Agent()))

    @agent.tool_plain
    def fussy():
        raise ModelRetry("No.")

    host.script(ScriptedCall("fussy"))
    assert "tools kept failing" in alice.start().frames[-1].data["message"]
    assert "'fussy' exceeded max retries" in caplog.text


def test_a_queryset_is_a_result(host, alice):
    host.agent(AGENT=(agent := Agent()))
    agent.tool_plain(name="users")(lambda: get_user_model().objects.values("username"))
    host.script(ScriptedCall("users"), "One.")
    assert answer_in(alice, alice.send())["toolCalls"][0]["output"] == [{"username": "alice"}]


@pytest.mark.slow
def test_slow_tools_stall_nobody_and_are_not_silence(host, alice, bob):
    count, release = 45, threading.Event()
    together = threading.Barrier(count + 1, timeout=60)
    host.agent(AGENT=(agent := Agent()))

    @agent.tool_plain
    def wait() -> bool:
        together.wait()
        return release.wait(60)

    def reply(request):
        return [ScriptedCall("wait")] * count if request.text == "Wait" else "Done."

    host.script(reply, TIMEOUT=2)
    slow = alice.start("Wait")
    together.wait()
    assert bob.send().text == "Done."
    threading.Timer(2.1, release.set).start()
    assert (slow.text, slow.kinds[-1]) == ("Done.", "done")


def test_a_structured_output_is_stored_and_returned(host, alice):
    host.agent(AGENT=Agent(output_type=Invoice))
    model = host.script(ScriptedCall("final_result", {"number": 7, "total": 4.5}))
    turn = alice.send()
    answer = answer_in(alice, turn)
    assert (answer["output"], answer.get("toolCalls", [])) == ({"number": 7, "total": 4.5}, [])
    assert turn.text == answer["content"] == '{"number": 7, "total": 4.5}'
    assert not frames_of(turn, "tool-input-start")
    alice.send("Again", thread=turn.thread_id)
    assert turn.text in model.requests[-1].text


def test_only_the_text_that_a_validator_passed_is_stored(shop, host, alice):
    @shop.output_validator
    def polite(text: str) -> str:
        if "rude" in text:
            raise ModelRetry("Be polite.")
        return text.replace("secret", "…")

    model = host.script("Something rude.", "The secret is safe.")
    turn = alice.send()
    assert answer_in(alice, turn)["content"] == "The … is safe."
    alice.send("Again", thread=turn.thread_id)
    assert "rude" not in model.requests[-1].text


def test_a_summary_reads_history_as_the_hosts_processor_left_it(host, alice):
    def redact(messages):
        for part in (part for message in messages for part in message.parts):
            part.content = part.content.replace("4111", "****")
        return messages

    host.agent(AGENT=Agent(capabilities=[ProcessHistory(redact)]), MAX_CONTEXT_TOKENS=2000)
    model = host.script("Fine.")
    thread = alice.send(f"Card 4111. {words(1100)}").thread_id
    alice.send(words(1100), thread=thread)
    assert "user: Card ****." in model.requests[1].text
    assert not any("4111" in request.text for request in model.requests)


def test_a_model_that_cannot_stream_calls_tools_too(host, shop, alice):
    def respond(messages, info):
        return ModelResponse(
            [TextPart("Found.") if messages[1:] else ToolCallPart("find_order", {"number": 1})]
        )

    host.agent(MODEL={"FACTORY": lambda: FunctionModel(respond)})
    assert (alice.send().text, shop.effects) == ("Found.", [("find", 1)])


@pytest.mark.slow
def test_a_model_that_loops_is_stopped(host, shop, alice):
    model = host.script(ScriptedCall("find_order", {"number": 1}))
    turn = alice.start()
    assert "stopped after 30 steps" in turn.frames[-1].data["message"]
    answer = answer_in(alice, turn)
    assert (len(model.requests), answer["status"], states(answer)) == (
        30,
        "failed",
        [("find_order", "done")] * 30,
    )


@pytest.mark.parametrize("debug", [False, True])
def test_an_exceptions_text_reaches_the_person_only_under_debug(host, alice, debug, caplog):
    host.settings.DEBUG = debug
    host.agent(AGENT=(agent := Agent()))
    agent.tool_plain(name="broken")(lambda: {}["password is hunter2"])
    model = host.script(ScriptedCall("broken"), "Sorry.")
    turn = alice.send()
    answer = answer_in(alice, turn)
    assert (states(answer), answer["content"]) == ([("broken", "failed")], "Sorry.")
    assert ("hunter2" in str(turn.frames), "hunter2" in str(answer)) == (debug, debug)
    assert ("hunter2" in caplog.text, "hunter2" in model.requests[-1].text) == (True, False)


def test_tools_that_keep_raising_end_the_turn_and_no_failed_call_runs_again(host, alice):
    host.agent(AGENT=(agent := Agent()))
    ran = []

    @agent.tool_plain
    def charge(amount: int):
        ran.append(amount)
        raise ConnectionError

    host.script(*(ScriptedCall("charge", {"amount": amount}) for amount in (1, 1, 2, 3, 4)))
    assert "tools kept failing" in alice.start().frames[-1].data["message"]
    assert ran == [1, 2, 3]


def test_what_postgresql_refuses_is_kept_out_of_calls_and_results(host, alice):
    host.agent(AGENT=(agent := Agent()), TRACING={"LOG_DATA": True})

    @agent.tool_plain
    def echo(text: str) -> dict:
        return {text: [text, "half \ud800", float("nan")]}

    host.script(["a\0b", ScriptedCall("echo", {"text": "c\0d"})], "Done.")
    turn = alice.send()
    (call,) = answer_in(alice, turn)["toolCalls"]
    assert (call["input"], call["output"]) == ({"text": "cd"}, {"cd": ["cd", "half ?", None]})
    assert alice.send("Again", thread=turn.thread_id).text == "Done."


@pytest.mark.parametrize("wire", ["openai-chat", "google"])
def test_half_a_character_from_the_model_breaks_no_thread(wire, use, shop, provider, alice):
    use(wire)
    provider.reply = lambda request: (
        "Done \ud800" if request.results else ["a\ud800", Call("export", {"x": "\ud800"})]
    )
    turn = alice.start()
    assert turn.frames
    provider.reset()
    assert alice.send("Again", thread=turn.thread_id).text == "This is the answer."
    assert states(alice.messages(turn.thread_id)[1]) == [("export", "failed")]


def test_a_call_whose_arguments_are_no_json_goes_back_to_the_model(host, shop, alice):
    async def stream(messages, info):
        yield "Sorry." if messages[1:] else {0: DeltaToolCall("find_order", '{"number": ')}

    host.agent(MODEL={"FACTORY": lambda: FunctionModel(stream_function=stream)})
    assert states(answer_in(alice, alice.send())) == [("find_order", "failed")]


def test_an_unknown_tool_or_bad_arguments_go_back_to_the_model(host, shop, alice):
    host.script(ScriptedCall("nothing"), ScriptedCall("find_order", {"number": "x"}), "Sorry.")
    assert states(answer_in(alice, alice.send())) == [("nothing", "failed"), ("find_order", "failed")]


def test_a_cancel_does_not_wait_for_a_tool(host, alice):
    host.agent(AGENT=(agent := Agent()))
    began = threading.Event()

    @agent.tool_plain
    async def hang():
        began.set()
        await asyncio.Event().wait()

    model = host.script(ScriptedCall("hang"), "Fine.")
    turn = alice.start()
    assert began.wait(30)
    alice.post(f"chat/{turn.run_id}/cancel")
    assert ("cancelled" in turn.kinds, drain(timeout=30)) == (True, True)
    assert states(answer_in(alice, turn)) == [("hang", "failed")]
    alice.send("Well?", thread=turn.thread_id)
    assert "may or may not have taken effect" in model.requests[-1].results[0]


class InATestCase(TestCase):
    def test_tools_see_the_tests_data(self):
        agent, user = Agent(), get_user_model().objects.create_user("reader")

        @agent.tool
        def who(ctx: RunContext) -> str:
            return get_user_model().objects.get().username

        @agent.tool_plain
        async def count() -> int:
            return await get_user_model().objects.acount()

        model = ScriptedModel([ScriptedCall("who"), ScriptedCall("count")], "Done.")
        with self.settings(AGORA_AGENT={"AGENT": agent, "MODEL": {"FACTORY": model}}):
            send_message(Actor.of(user), "Who?")
        assert model.requests[-1].results == ["reader", "1"]


@pytest.mark.slow
def test_a_run_never_starts_pydantic_ais_check_for_updates():
    """The check starts with the banner, which is off under pytest and in CI whatever we do."""
    source = (
        "import django; django.setup()\n"
        "from pydantic_ai._display import banner_pending\n"
        "before = banner_pending()\n"
        "import agora_agent.llm.agent.runner\n"
        "print(before, banner_pending())"
    )
    hidden = ("CI", "PYTEST_VERSION", "PYDANTIC_AI_NO_BANNER")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    environment["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    printed = subprocess.check_output([sys.executable, "-c", source], cwd=ROOT, env=environment, text=True)
    assert printed.split() == ["True", "False"]
