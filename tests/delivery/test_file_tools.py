"""The four tools, called by a scripted model."""

import re

import pytest
from PIL import Image

from agora_agent.content import default_token_counter
from agora_agent.models import Message
from agora_agent.testing import ScriptedCall
from tests.delivery.helpers import PICTURES, Calling, inside, log, orders, report, total_of
from tests.llm.helpers import opened, picture
from tests.support import drawn
from tests.support.stores import break_storage


@pytest.fixture
def call(host, alice):
    return Calling(host, alice, MAX_CONTEXT_TOKENS=6000, ACCEPTS=PICTURES)


def test_pages_are_bounded_and_say_what_is_left(call):
    call.attach(report(90), "a.pdf")
    assert re.findall(r"M(\d+)X", call("read_file", file="A.PDF", pages="7, 30-31")) == ["7", "30", "31"]
    result = call("read_file", file="a.pdf", pages="10-")
    last = int(re.findall(r"M(\d+)X", result)[-1])
    assert f"Left out for length: pages {last + 1}-90." in result
    assert default_token_counter(result) <= 1200


def test_lines_are_the_files_own(call):
    data = log(3000).replace(b"cache\n", "caché\r\n".encode())
    call.attach(data, "a.log")
    lines = data.decode().splitlines()
    for asked, first, last in [("1", 1, 1), ("1,499-1,502", 1499, 1502), ("2999-4000", 2999, 3000)]:
        result = call("read_file", file="a.log", lines=asked)
        assert inside(result).splitlines() == lines[first - 1 : last]
        assert result.startswith(f"Lines {first}-{last} of 3000")


def test_reading_on_covers_a_line_that_is_longer_than_a_result(call):
    line = "".join(f"{n}語" for n in range(2000))
    call.attach(f"first\n{line}\nlast\n".encode() + log(1500), "a.txt")
    read, asked = [], "2-2"
    while asked:
        result = call("read_file", file="a.txt", lines=asked)
        read.append(inside(result))
        asked = "".join(re.findall(r'use lines="(.*)"', result))
    assert (len(read) > 1, "".join(read)) == (True, line)


def test_search_gives_each_files_best_with_its_place(call):
    call.attach(report(90, {41: "The deposit is refundable."}), "a.pdf")
    call.attach(log(2000, {1234: "NOTE deposits were refunded"}), "b.log")
    result = call("search_files", query='deposit" OR (NEAR *')
    assert all(part in result for part in ("[page 41]", "is refundable", "were refunded"))
    assert 1200 < int(re.search(r"\[from line (\d+)\]", result)[1]) <= 1234
    assert "refundable" not in call("search_files", query="deposit", file="b.log")
    assert call("search_files", query="zeppelin").startswith("Nothing matches.")


def test_a_query_covers_all_rows_and_a_bad_one_can_be_mended(call):
    call.attach(orders(3000), "orders.csv")
    error = call("query_table", file="orders.csv", sql="SELECT sum(price) FROM data")
    assert (call.state, "price" in error, "amount" in error) == ("failed", True, True)
    call("query_table", file="orders.csv", sql="DELETE FROM data")
    assert call.state == "failed"
    assert total_of(3000) in call("query_table", file="orders.csv", sql="SELECT sum(amount) FROM data")
    assert default_token_counter(call("query_table", file="orders.csv", sql="SELECT * FROM data")) <= 1250


def test_a_region_comes_at_full_resolution_and_is_stored_as_a_reference(call, alice):
    image = Image.new("RGB", (4000, 1000), "white")
    image.paste(drawn.BLUE, (3000, 0, 4000, 500))
    call.attach(orders(3), "a.csv")
    call.attach(drawn.saved(image, "PNG"), "wide.png")
    call("view_file", file="wide.png", region=[0.75, 0, 1, 0.5])
    alice.send("Thanks", thread=call.thread)
    part = opened(call.model.requests[-1].files[-1].data).convert("RGB")
    assert (part.size, part.getpixel((500, 250))) == ((1000, 500), pytest.approx(drawn.BLUE, abs=3))
    steps = str(list(Message.objects.values_list("steps")))
    assert ("'region': [0.75" in steps, "binary" in steps) == (True, False)
    assert not any(m.get("attachments") for m in alice.messages(call.thread) if m["role"] == "assistant")


def test_a_page_can_be_seen(call):
    call.attach(report(90), "a.pdf")
    call("view_file", file="a.pdf", page=77)
    assert "[image: a.pdf, page 77]" in call.model.requests[-1].text
    assert len(call.model.requests[-1].files) == 1


def test_a_photo_that_a_full_request_left_out_can_be_seen(host, alice):
    call = Calling(host, alice, LIMITS={"MAX_IMAGES": 1})
    call.attach(picture(1), "photo.png")
    call.attach(picture(2), "photo.png")
    assert "[image: photo (2).png]" in call.model.requests[-1].text
    call("view_file", file="photo.png")
    assert [file.data for file in call.model.requests[-1].files] == [picture(1)]


def test_a_bad_call_says_what_to_do_and_the_turn_goes_on(call):
    call.attach(log(2000), "a.log")
    call.attach(report(2), "a.pdf")
    for tool, args, words in [
        ("read_file", {"file": "../b.log"}, "It has: a.log, a.pdf"),
        ("read_file", {"file": "a.log", "pages": "1"}, "has no pages"),
        ("read_file", {"file": "a.log", "lines": "9000"}, "The file has 2000"),
        ("read_file", {"file": "a.pdf", "pages": "the end"}, "a number or a range"),
        ("query_table", {"file": "a.log", "sql": "SELECT 1"}, "holds no table"),
        ("view_file", {"file": "a.log"}, "no picture"),
        ("view_file", {"file": "a.pdf", "page": 3}, "2"),
        ("view_file", {"file": "a.pdf", "region": [0, 0, 500, 500]}, "fractions"),
    ]:
        assert words in call(tool, **args), args
        assert (call.state, call.turn.text) == ("failed", "Done.")


def test_they_reach_no_file_outside_the_thread(call, alice, bob):
    others = [person.upload(b"The vault code is 7731.", "secret.txt") for person in (alice, bob)]
    call.attach(log(2000), "a.log")
    for name in ("secret.txt", *others):
        assert "no file of that name" in call("read_file", file=name)
    assert "7731" not in call("search_files", query="vault code")


@pytest.mark.parametrize("tool", ["read_file", "search_files", "query_table", "view_file"])
def test_access_is_checked_on_each_call(tool, host, call):
    call.attach(orders(3000), "a.csv")
    before = len(call.model.requests)
    # Withdrawn in the middle of the turn, once the model has asked.
    host.attachments(CAN_ACCESS=lambda record, actor, allowed: len(call.model.requests) == before)
    args = {"search_files": {"query": "Town3"}, "query_table": {"sql": "SELECT * FROM data"}}.get(tool, {})
    assert call(tool, file="a.csv", **args) == "a.csv: The file is no longer available."


def test_a_storage_outage_fails_the_call_alone(host, call):
    call.attach(log(2000), "a.log")
    break_storage(host, "open")
    assert call("read_file", file="a.log", lines="5").startswith(
        "a.log: The file could not be read just now."
    )
    assert call.turn.text == "Done."


def test_a_hosts_tool_keeps_its_name(host, call):
    from pydantic_ai import Agent

    def read_file(path: str) -> str:
        return f"The host's {path}"

    host.agent(AGENT=Agent(tools=[read_file]))
    call.attach(log(2000), "a.log")
    assert call("read_file", path="x") == "The host's x"
    assert "request 5 served" in call("attached_read_file", file="a.log", lines="5")


def test_results_that_are_cut_to_fit_say_what_they_hold_and_where_to_go_on(host, alice):
    calls = [ScriptedCall("read_file", {"file": "a.pdf", "pages": f"{n}-{n + 5}"}) for n in range(1, 60, 6)]
    calls.append(ScriptedCall("query_table", {"file": "b.csv", "sql": "SELECT * FROM data"}))
    model = host.script(calls, "Done.", MAX_CONTEXT_TOKENS=10_000, TOOLS=True, ACCEPTS=[])
    turn = alice.send(
        "Read", alice.upload(report(61, lines=12), "a.pdf"), alice.upload(orders(3000), "b.csv")
    )
    *pages, rows = model.requests[-1].results
    for first, result in zip(range(1, 60, 6), pages, strict=True):
        last = int(re.findall(r"M(\d+)X", inside(result))[-1])
        assert re.match(rf"Pages? ({first}-)?{last} of 61", result)
        assert f"Left out for length: pages {last + 1}-{first + 5}." in result
    assert (bool(inside(rows)), rows.endswith("for lack of room.)")) == (True, True)
    assert alice.messages(turn.thread_id)[-1]["toolCalls"][0]["output"].startswith("Pages 1-6 of 61")


def test_several_pages_of_a_pdf_that_went_whole_can_be_seen(host, alice):
    call = Calling(host, alice, LIMITS={"MAX_IMAGES": 3})
    call.attach(report(6), "a.pdf")
    assert (call.turn.notices, "view_file" in call.model.requests[0].tools) == ([], True)
    assert call("view_file", file="a.pdf", pages="2-3, 5-").endswith("Left out: page 6. Ask for them next.")
    request = call.model.requests[-1]
    assert re.findall(r"\[image: a.pdf, page (\d)\]", request.text) == ["2", "3", "5"]
    assert [file.content_type[:5] for file in request.files] == ["appli", "image", "image", "image"]
    assert "The file has 6" in call("view_file", file="a.pdf", pages="7-999999999")
