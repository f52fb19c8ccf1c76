"""Each answer records what the model was really given of each file."""

import io
import json
import re
import zipfile

import pytest
from PIL import Image

from agora_agent.actors import export_actor
from agora_agent.chat import send_message
from agora_agent.testing import ScriptedCall
from tests.delivery.helpers import PICTURES, Calling, log, orders, report
from tests.delivery.test_documents import tiff
from tests.support import drawn


def numbers(ranges):
    ends = (each.split("-") for each in ranges.split(", "))
    return {number for each in ends for number in range(int(each[0]), int(each[-1]) + 1)}


def sources(person, thread):
    return {each["name"]: each for each in person.messages(thread)[-1]["sources"]}


def marks(text):
    """The pages of a `report` that a text holds the start of."""
    return set(map(int, re.findall(r"M(\d+)X", text)))


@pytest.mark.parametrize(
    ("name", "data", "keys", "expected"),
    [
        ("a.png", drawn.png, {}, {"sentAs": "file"}),
        ("a.gif", lambda: drawn.gif(3), {}, {"sentAs": "picture"}),
        ("a.png", drawn.png, {"ACCEPTS": []}, {"sentAs": "placeholder"}),
        ("a.pdf", lambda: report(2), {}, {"sentAs": "file"}),
        ("a.pdf", lambda: report(2), {"ACCEPTS": []}, {"sentAs": "text"}),
        ("a.tiff", lambda: tiff(3), {"LIMITS": {"MAX_IMAGES": 2}}, {"sentAs": "picture", "pages": "1-2"}),
    ],
)
def test_the_answer_and_the_preview_name_the_form(name, data, keys, expected, host, alice):
    host.script(**keys)
    media_id = alice.upload(data(), name)
    expected = {"mediaId": media_id, "name": name, **expected}
    assert send_message(alice.actor, "Look", media_ids=[media_id]).sources == [expected]
    assert alice.get(f"attachments/{media_id}/reading").json().items() >= expected.items()


@pytest.mark.parametrize("data", [log(899), orders(899)], ids=["log", "table"])
@pytest.mark.parametrize("keys", [{"MAX_CONTEXT_TOKENS": 12_000}, {}], ids=["small", "default"])
def test_the_preview_is_what_a_turn_sends(data, keys, host, alice):
    model = host.script(TOOLS=True, **keys)
    host.agent(SYSTEM_PROMPT="Be brief. " * 800)
    media_id = alice.upload(data, "a.txt")
    (source,) = sources(alice, alice.send("", media_id).thread_id).values()
    reading = alice.get(f"attachments/{media_id}/reading").json()
    assert reading.items() >= source.items()
    assert model.requests[0].text.endswith(reading["text"])


def test_pages_are_those_that_a_tool_returned_not_those_asked_for(host, alice):
    call = Calling(host, alice, MAX_CONTEXT_TOKENS=6000, ACCEPTS=PICTURES)
    call.attach(report(90, {41: "The deposit is refundable."}), "a.pdf")
    overview = numbers(sources(alice, call.thread)["a.pdf"]["pages"])
    # Its end may start inside a page.
    assert len(overview - marks(call.model.requests[-1].text)) <= 1
    assert {1, 90} <= marks(call.model.requests[-1].text) <= overview

    read = marks(call("read_file", file="a.pdf", pages="50-80"))
    assert (min(read), max(read) < 70) == (50, True)
    call("search_files", query="deposit")
    call("view_file", file="a.pdf", page=30)
    source = sources(alice, call.thread)["a.pdf"]
    assert (source["sentAs"], numbers(source["pages"])) == ("overview", overview | read | {41, 30})


def test_lines_are_those_of_the_overview_and_the_passages(host, alice):
    model = host.script(MAX_CONTEXT_TOKENS=6000, TOOLS=False)
    turn = alice.send("What is on line 1200?", alice.upload(log(2000), "a.txt"))
    lines = numbers(sources(alice, turn.thread_id)["a.txt"]["lines"])
    given = set(map(int, re.findall(r"request (\d+) served", model.requests[-1].text)))
    assert {1, 1200, 2000} <= given <= lines
    assert len(lines - given) <= 3


def test_a_result_that_was_cut_counts_as_it_was_sent(host, alice):
    calls = [ScriptedCall("read_file", {"file": "a.pdf", "pages": f"{n}-{n + 5}"}) for n in range(1, 60, 6)]
    model = host.script(calls, "Done.", MAX_CONTEXT_TOKENS=10_000, TOOLS=True, ACCEPTS=[])
    turn = alice.send("Read", alice.upload(report(61, lines=12), "a.pdf"))
    pages, given = numbers(sources(alice, turn.thread_id)["a.pdf"]["pages"]), marks(model.requests[-1].text)
    assert (given <= pages, len(pages - given) <= 1, len(pages) < 40) == (True, True, True)


def test_they_survive_a_fork_and_an_export_and_a_thread_with_no_files_has_none(host, alice):
    assert "sources" not in alice.messages(alice.send("Hi").thread_id)[-1]
    thread = alice.send("Look", alice.upload()).thread_id
    answer = alice.messages(thread)[-1]
    fork = alice.post(f"threads/{thread}/fork-from/{answer['id']}").json()["id"]
    assert alice.messages(fork)[-1]["sources"] == answer["sources"] != []
    export_actor(alice.actor, file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        threads = [
            json.loads(archive.read(name)) for name in archive.namelist() if name.startswith("threads/")
        ]
    assert [messages[-1].get("sources") for messages in threads].count(answer["sources"]) == 2


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "AVIF"])
@pytest.mark.parametrize("count", [1, 3])
def test_the_person_and_the_model_are_told_of_an_animations_other_frames(host, alice, kind, count):
    first, *rest = (Image.new("RGB", (64, 48), (80 * number, 0, 0)) for number in range(count))
    data = drawn.saved(first, kind, save_all=bool(rest), append_images=rest)
    turn = alice.send("What happens?", alice.upload(data, f"a.{kind.lower()}"))
    request = host.model.requests[-1]
    assert [notice["code"] for notice in turn.notices] == ["incomplete"] * bool(rest)
    assert ("first frame" in request.text, len(request.files)) == (bool(rest), 1)
