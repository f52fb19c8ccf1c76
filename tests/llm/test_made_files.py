"""Files that tools attach or return."""

import base64
import io

import pytest
from django.core.management import call_command
from pydantic import BaseModel, Field
from pydantic_ai import Agent, BinaryContent, DocumentUrl, ImageUrl, RunContext, ToolReturn

from agora_agent.testing import ScriptedCall
from tests.llm.helpers import answer_in, frames_of, states
from tests.support import drawn
from tests.support.client import body_of

PNG = drawn.png()
ENCODED = base64.b64encode(PNG).decode()


def test_an_attached_file_shows_on_the_answer_and_outlives_the_sweep(host, shop, alice, bob):
    host.script(ScriptedCall("export"), "Here.")
    turn = alice.send()
    (frame,) = frames_of(turn, "attachment")
    (stored,) = answer_in(alice, turn)["attachments"]
    assert (stored["mediaId"], stored["name"], stored["contentType"]) == (
        frame["mediaId"],
        "orders.csv",
        "text/csv",
    )
    call_command("sweep_attachments", "--older-than", "0s", "--json")
    path = f"attachments/{frame['mediaId']}/content"
    assert (body_of(alice.get(path)), bob.get(path).status_code) == (b"order,total\n7,42\n", 404)
    assert alice.send("And?", thread=turn.thread_id).notices == []


@pytest.mark.parametrize(
    "returned",
    [
        BinaryContent(PNG, media_type="image/png"),
        PNG,
        {"charts": [BinaryContent(PNG, media_type="image/png")]},
        ToolReturn("Drawn.", content=["See:", BinaryContent(PNG, media_type="image/png")]),
        ImageUrl(f"data:image/png;base64,{ENCODED}", media_type="image/png"),
    ],
    ids=["content", "bytes", "nested", "tool-return", "url"],
)
def test_a_returned_file_is_stored_as_a_reference_and_seen_by_the_model(host, alice, returned):
    host.agent(AGENT=(agent := Agent()))
    agent.tool_plain(name="chart")(lambda: returned)
    model = host.script(ScriptedCall("chart"), "Here.")
    turn = alice.send()
    assert [file["contentType"] for file in answer_in(alice, turn)["attachments"]] == ["image/png"]
    alice.send("Again", thread=turn.thread_id)
    assert [[file.data for file in request.files] for request in model.requests] == [[], [PNG], [PNG]]
    call_command("dumpdata", "agora_agent", stdout=(database := io.StringIO()))
    assert ENCODED[:24] not in database.getvalue()


def test_a_tools_picture_reaches_each_sdk(wire, use, host, provider, alice):
    host.agent(AGENT=(agent := Agent()))
    agent.tool_plain(name="chart")(lambda: BinaryContent(PNG, media_type="image/png"))
    use(wire)
    alice.send("[[call=chart]]")
    assert ([image.data for image in provider.last.images], len(provider.requests)) == ([PNG], 2)


def test_a_file_that_intake_refuses_costs_only_itself(host, alice):
    host.agent(AGENT=(agent := Agent()))

    @agent.tool
    async def make(ctx: RunContext) -> str:
        ctx.deps.attach(PNG[:40], name="broken.png")
        ctx.deps.attach(io.BytesIO(PNG), name="whole.png")
        return "Made."

    model = host.script(ScriptedCall("make"), "Here.")
    answer = answer_in(alice, alice.send())
    assert (states(answer), [file["name"] for file in answer["attachments"]]) == (
        [("make", "done")],
        ["whole.png"],
    )
    assert "'broken.png' could not be attached" in model.requests[-1].text


def test_a_tool_that_raises_attaches_nothing(host, alice):
    host.agent(AGENT=(agent := Agent()))
    agent.tool(name="make")(lambda ctx: ctx.deps.attach(PNG, name="a.png") or 1 / 0)
    host.script(ScriptedCall("make"), "Sorry.")
    assert not answer_in(alice, alice.send()).get("attachments")


@pytest.mark.parametrize(("force_download", "names"), [(False, []), ("allow-local", ["stats"])])
def test_a_url_on_a_private_host_is_fetched_only_if_the_tool_allows_it(
    host, provider, alice, force_download, names
):
    host.agent(AGENT=(agent := Agent()))
    url = DocumentUrl(
        f"{provider.url}/stats?key=hunter2", media_type="text/plain", force_download=force_download
    )
    agent.tool_plain(name="fetch")(lambda: url)
    model = host.script(ScriptedCall("fetch"), "Here.")
    answer = answer_in(alice, alice.send())
    assert (states(answer), [file["name"][:5] for file in answer.get("attachments", [])]) == (
        [("fetch", "done")],
        names,
    )
    assert "hunter2" not in str(answer) + model.requests[-1].text


def test_a_file_inside_a_typed_result_is_a_file_too(host, alice):
    class Report(BaseModel):
        title: str
        chart: BinaryContent
        margin: int = Field(exclude=True)

    chart = BinaryContent(drawn.png(), media_type="image/png")
    host.agent(AGENT=(agent := Agent()))
    agent.tool_plain(name="report")(lambda: Report(title="Sales", chart=chart, margin=40))
    model = host.script(ScriptedCall("report"), "Here.")
    answer = answer_in(alice, alice.send())
    output = answer["toolCalls"][0]["output"]
    assert (list(output), output["chart"]["data"]) == (["title", "chart"], "[file: report]")
    assert (len(answer["attachments"]), [file.data for file in model.requests[-1].files]) == (1, [chart.data])


@pytest.mark.parametrize(
    ("name", "stored"), [("Q1/Q2 plan.txt", "Q1-Q2 plan.txt"), ("/tmp/out/a.txt", "a.txt")]
)
def test_a_slash_in_a_name_costs_none_of_it(host, shop, alice, name, stored):
    shop.tool(name="plan")(lambda ctx: ctx.deps.attach("Grow.", name=name))
    host.script(ScriptedCall("plan"), "Done.")
    assert answer_in(alice, alice.send())["attachments"][0]["name"] == stored
