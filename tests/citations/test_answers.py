"""Citations from the request to the stored answer, and on to each front end."""

import io
import json
import zipfile
from itertools import pairwise

import pytest
from django.db import connection
from pydantic import BaseModel
from pydantic_ai import Agent, ModelRetry, PromptedOutput

from agora_agent import chat
from agora_agent.actors import export_actor
from agora_agent.testing import ScriptedCall
from tests.citations.conftest import PENALTY
from tests.delivery.helpers import report
from tests.support import drawn
from tests.support.client import body_of
from tests.support.provider import Cited

CITED = f'[terms.pdf, page 3: "{PENALTY}"]'
NOTICE = '[terms.pdf, page 5: "thirty days"]'
ASKED = "cite it"


def streamed(turn):
    found = (frame.data for frame in turn.frames if frame.kind == "citation")
    return [{key: value for key, value in each.items() if key != "kind"} for each in found]


def cited_in(message):
    return [message["content"][each["start"] : each["end"]] for each in message.get("citations", [])]


def test_the_instruction_comes_once_with_the_first_document_and_changes_nothing_earlier(host, alice, terms):
    host.agent(SYSTEM_PROMPT="Be brief.")
    model = host.script(TOOLS=False, ACCEPTS=["image/png"])
    thread = alice.send("Hi").thread_id
    for files in ([alice.upload()], [terms], [], [alice.upload(b"More", "b.txt")]):
        alice.send("And", *files, thread=thread)
    texts = [request.text for request in model.requests]
    assert [text.count(ASKED) for text in texts] == [0, 0, 1, 1, 1]
    assert all(later.startswith(earlier) for earlier, later in pairwise(texts))


def test_with_the_first_message_it_ends_the_one_system_prompt(host, alice, terms, provider):
    host.agent(MODEL=provider.model(), SYSTEM_PROMPT="Be brief.")
    alice.send("And", alice.upload(b"More", "b.txt"), thread=alice.send("Look", terms).thread_id)
    first, second = provider.requests
    assert (first.system, ASKED in first.system, ASKED in second.text) == (second.system, True, False)
    assert [message["role"] for message in first.body["messages"]] == ["system", "user"]


def test_they_can_be_turned_off_and_ask_has_none(host, alice, terms, cite):
    model = host.script(CITED)
    assert chat.ask(alice.actor, "Tell me", media_ids=[terms]) == CITED
    assert ASKED not in model.requests[0].text
    host.agent(CITATIONS=False)
    assert "citations" not in cite(CITED, terms)
    assert ASKED not in host.model.requests[0].text


class Finding(BaseModel):
    source: str


@pytest.mark.parametrize("output", [Finding, PromptedOutput(Finding), [Finding, str]], ids=str)
def test_a_structured_output_is_left_alone(output, host, alice, terms, cite):
    host.agent(AGENT=Agent(output_type=output))
    value = {"source": "[terms.pdf, page 3]"}
    reply = json.dumps(value) if isinstance(output, PromptedOutput) else ScriptedCall("final_result", value)
    answer = cite(reply, terms)
    assert (answer["output"], "citations" in answer, streamed(cite.turn)) == (value, False, [])
    assert (ASKED in host.model.requests[0].text) == isinstance(output, list)


def test_one_streams_before_the_answer_ends_and_outlives_a_stop_and_a_continue(host, alice, terms, provider):
    host.agent(MODEL=provider.model())
    provider.reply = ["It costs. ", CITED[:20], CITED[20:], " More"]
    provider.hold(3)
    turn = alice.start("Tell me", terms)
    assert turn.until("citation").data["verified"]
    alice.post(f"chat/{turn.run_id}/cancel")
    assert streamed(turn) == alice.messages(turn.thread_id)[-1]["citations"]
    provider.release()
    provider.reply = f" {NOTICE}"
    more = alice.send("", thread=turn.thread_id, **{"continue": True})
    answer = alice.messages(turn.thread_id)[-1]
    assert (cited_in(answer), answer["citations"]) == ([CITED, NOTICE], streamed(more))


def test_an_answer_that_breaks_off_keeps_them(host, alice, terms, provider):
    host.agent(MODEL=provider.model())
    provider.reply = ["See [terms.pdf, page 2]", " and"]
    provider.cut(1)
    turn = alice.start("Tell me", terms)
    assert turn.frames
    assert cited_in(alice.messages(turn.thread_id)[-1]) == ["[terms.pdf, page 2]"]


def test_text_that_a_validator_turns_down_loses_its_citations(host, alice, terms):
    host.agent(AGENT=(agent := Agent()))

    @agent.output_validator
    def refuse_penalties(text):
        if "penalty" in text:
            raise ModelRetry("Leave that out.")
        return text

    host.script(f"Well. {CITED}", NOTICE)
    assert cited_in(alice.messages(alice.send("Tell me", terms).thread_id)[-1]) == [NOTICE]


def test_they_survive_versions_a_fork_and_an_export(host, alice, terms):
    host.script(
        [f"First. {NOTICE}", ScriptedCall("read_file", {"file": "terms.pdf"})], CITED, "No.", TOOLS=True
    )
    first = chat.send_message(alice.actor, "Tell me", media_ids=[terms])
    thread = first.thread_id
    assert [each["page"] for each in first.citations] == [5, 3]
    alice.send("", thread=thread, regenerate=True)
    again = alice.messages(thread)[-1]
    assert cited_in(again) == [NOTICE]
    shown = alice.post(f"threads/{thread}/versions", {"messageId": again["id"], "index": 0}).json()
    assert shown["messages"][-1]["citations"] == first.citations
    fork = alice.post(f"threads/{thread}/fork-from/{first.message_id}").json()["id"]
    assert alice.messages(fork)[-1]["citations"] == first.citations
    assert alice.get(f"threads/{fork}/files/{terms}?page=3").status_code == 200
    export_actor(alice.actor, file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        threads = [
            json.loads(archive.read(name)) for name in archive.namelist() if name.startswith("threads/")
        ]
    assert [each.get("citations") for messages in threads for each in messages].count(first.citations) == 2


@pytest.mark.parametrize("wire", ["anthropic", "bedrock"])
def test_the_providers_own_take_the_same_shape(wire, host, alice, terms, provider):
    host.agent(MODEL=provider.model(wire))
    provider.reply = [
        "Well, ",
        Cited("it costs", f"{PENALTY}.\r\n", page=2, document=1),
        " and ",
        Cited("it costs", "Nothing is owed.", page=1),
        ' [terms.pdf: "',
        Cited("thirty days", "Notice takes thirty days.", page=5, document=1),
        '"]',
    ]
    other = alice.upload(report(1), "other.pdf")
    turn = alice.send("Tell me", alice.upload(drawn.png()), other, terms)
    answer = alice.thread(f"{turn.thread_id}?html=1")["messages"][-1]
    assert len(provider.last.files) == 2
    assert answer["content"] == 'Well, it costs and it costs [terms.pdf: "thirty days"]'
    assert [(c["mediaId"], c["page"], c["verified"], c["start"], c["end"]) for c in answer["citations"]] == [
        (terms, 3, True, 6, 14),
        (other, 1, False, 19, 27),
        (terms, 5, True, 28, 54),
    ]
    assert streamed(turn) == answer["citations"]
    assert answer["html"].startswith('<p>Well, it costs<cite data-end="14"></cite> and')
    alice.send("More", thread=turn.thread_id)


def test_a_file_out_of_reach_looks_like_one_that_does_not_exist(host, alice, bob, terms, cite):
    secret = b"The code is 4471"
    bob.upload(secret, "bobs.txt")
    alice.send("Elsewhere", alice.upload(secret, "mine.txt"))
    answer = cite(" ".join(f'[{name}.txt: "The code is 4471"]' for name in ("bobs", "mine", "none")), terms)
    told = [(c["mediaId"], c["verified"], c["reason"], "line" in c) for c in answer["citations"]]
    assert told == [("", False, "no_file", False)] * 3


def test_a_library_file_is_cited_only_while_it_is_granted(host, alice, shelf):
    policies = [shelf(f"p{n}.txt", b"Policy %d holds." % n) for n in range(53)]

    def reply(request):
        policies[0].delete()
        connection.close()
        return '[p52.txt: "Policy 52 holds"] [p0.txt: "Policy 0 holds"]'

    model = host.script(reply, TOOLS=True)
    kept, lost = alice.messages(alice.send("Tell me").thread_id)[-1]["citations"]
    assert (kept["verified"], lost["mediaId"], lost["reason"]) == (True, "", "no_file")
    assert model.requests[0].text.count(ASKED) == 1


def test_the_ai_sdk_gets_source_parts(host, alice, terms):
    host.script(f'It costs. {CITED} [none.pdf: "Words"]')
    file = {"type": "file", "url": "", "mediaType": "application/pdf"}
    parts = [{"type": "text", "text": "Hi"}, file | {"providerMetadata": {"agora": {"mediaId": terms}}}]
    response = alice.post("vercel", {"id": "c", "messages": [{"id": "m", "role": "user", "parts": parts}]})
    chunks = [json.loads(line[6:]) for line in body_of(response).decode().splitlines() if "{" in line]
    (source,) = [chunk for chunk in chunks if chunk["type"] == "source-document"]
    assert (source["title"], source["mediaType"]) == ("terms.pdf", "application/pdf")
    assert source["providerMetadata"]["agora"].items() >= {"page": 3, "verified": True}.items()
    assert alice.get("vercel/c").json()[-1]["parts"][-1] == source
