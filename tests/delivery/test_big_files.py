"""A file that does not fit, as the provider receives it."""

from itertools import pairwise

import pytest

from agora_agent.llm.delivery import delivery, render
from agora_agent.llm.delivery.planner import plan_request
from tests.delivery.helpers import PICTURES, inside, log, orders, report, tokens, total_of
from tests.llm.helpers import codes
from tests.support import drawn
from tests.support.provider.request import Call

TOOLS = ["compare_files", "query_table", "read_file", "search_files", "view_file"]
FATAL = "FATAL the disk quota ran out on shard 7"


def contract(party, days, clauses):
    lines = [f"Clause {n}: {party} shall keep records of delivery number {n}." for n in range(clauses)]
    lines[clauses // 2] = f"The notice period for termination by {party} is {days} days."
    return "\n".join(lines).encode()


def cases(scale):
    """By name: the files, one a message; the question; a call that answers it; what the model must get."""
    pages, rows, lines = 400 // scale, 50_000 // scale, 130_000 // scale
    page = pages * 3 // 4
    return {
        "a page": lambda: (
            {"terms.pdf": report(pages, {page: "The penalty is 4,150 euros."}, lines=30)},
            f"What does page {page} say?",
            Call("read_file", {"file": "terms.pdf", "pages": str(page)}),
            ["The penalty is 4,150 euros."],
        ),
        "a total": lambda: (
            {"orders.csv": orders(rows)},
            "What do the amounts come to?",
            Call("query_table", {"file": "orders.csv", "sql": "SELECT sum(amount) FROM data"}),
            [total_of(rows)],
        ),
        "a last line": lambda: (
            {"app.log": log(lines, {lines: FATAL})},
            "Why did it crash?",
            Call("read_file", {"file": "app.log", "lines": str(lines)}),
            [FATAL],
        ),
        "two contracts": lambda: (
            {"a.txt": contract("Acme", 30, 4400 // scale), "b.txt": contract("Bolt", 90, 4400 // scale)},
            "Compare their notice periods.",
            Call("search_files", {"query": "notice period"}),
            ["by Acme is 30 days", "by Bolt is 90 days"],
        ),
    }


@pytest.mark.parametrize("has_tools", [True, False])
@pytest.mark.parametrize("case", cases(1))
@pytest.mark.parametrize("scale", [10, pytest.param(1, marks=pytest.mark.slow)])
def test_any_part_of_a_big_file_reaches_the_model(scale, case, has_tools, use, provider, alice):
    use("anthropic", TOOLS=has_tools, **({"MAX_CONTEXT_TOKENS": 100_000 // scale} if scale > 1 else {}))
    files, question, call, facts = cases(scale)[case]()
    thread = None
    for name, data in files.items():
        thread = alice.send("Here it is.", alice.upload(data, name), thread=thread).thread_id
    assert (provider.last.files, sorted(provider.last.tools)) == ([], TOOLS if has_tools else [])
    if len(files) == 1:
        assert tokens(provider.last) <= 8000
    else:
        assert "Acme shall" not in provider.last.messages[0].text.partition("Here it is.")[0]

    if has_tools:
        provider.reply = lambda request: "Done." if request.results else [call]
    alice.send(question, thread=thread)
    got = "".join(part.text for part in provider.last.results) if has_tools else provider.last.text
    assert [fact for fact in facts if fact not in got] == []
    assert {request.status for request in provider.requests} == {200}
    if len(files) == 1:
        assert provider.last.input_tokens < 62_000 / 5


@pytest.fixture
def small(host):
    return lambda **keys: host.script(
        **{"MAX_CONTEXT_TOKENS": 6000, "TOOLS": False, "ACCEPTS": PICTURES} | keys
    )


@pytest.mark.parametrize(
    ("name", "data", "extent"),
    [
        ("a.pdf", lambda: report(90), "90 pages"),
        ("a.csv", lambda: orders(3000), "3,000 rows"),
        ("a.log", lambda: log(2000), "2,000 lines"),
    ],
)
def test_the_person_is_told_its_size_once(name, data, extent, small, alice):
    model = small()
    turn = alice.send("Look", alice.upload(data(), name))
    (notice,) = turn.notices
    assert (notice["code"], notice["sentAs"], extent in notice["reason"]) == ("truncated", "text", True)
    assert f"(This is only an overview. The file has {extent}.)" in model.requests[-1].text
    assert alice.send("Thanks", thread=turn.thread_id).notices == []


def test_an_overview_has_the_outline_the_start_and_the_end(small, alice):
    model = small()
    text = "".join(f"# Chapter {n}\n\n## Part {n}.1\n\n{'Some words here. ' * 150}\n\n" for n in range(1, 21))
    alice.send("", alice.upload(f"Opening words.\n\n{text}Closing words.\n".encode(), "book.md"))
    shown = inside(model.requests[-1].text)
    assert all(part in shown for part in ("Opening words.", "Closing words.", "# Chapter 11 (line 63)"))
    assert tokens(model.requests[-1]) < 2000


def test_a_tables_overview_covers_every_row(small, alice):
    model = small()
    alice.send("", alice.upload(orders(3000) + b"3000,Oslo,\n", "orders.csv"))
    assert f"| amount | number | {total_of(3000)} | 0.25 | 996.25 | 1 |" in model.requests[-1].text


def test_a_model_with_no_tools_gets_the_sums_of_the_rows_that_a_question_names(small, alice):
    model = small()
    rows = [(f"2024-{n % 12 + 1:02}-09", ["Oslo", "New York", "York"][n % 3], n % 5, n) for n in range(3000)]
    text = "day,city,kind,amount\n" + "".join("{},{},K{},{}\n".format(*row) for row in rows)
    thread = alice.send("Here", alice.upload(text.encode(), "a.csv")).thread_id
    for question, groups in {
        "How much did we sell in new york?": [lambda row: row[1] == "New York"],
        "Oslo's K3 against York's": [
            lambda row: row[1:3] == ("Oslo", 3),
            lambda row: row[1:3] == ("York", 3),
        ],
        "Break it down by city": [lambda row: row[1] == "Oslo", lambda row: row[1] == "York"],
        "And in March 2024?": [lambda row: row[0] == "2024-03-09"],
    }.items():
        alice.send(question, thread=thread)
        for amounts in ([row[3] for row in rows if is_in(row)] for is_in in groups):
            assert f"| {len(amounts)} | {sum(amounts)} |" in model.requests[-1].text


def test_a_logs_errors_come_whatever_the_questions_words(small, alice):
    model = small()
    alice.send("What went wrong?", alice.upload(log(2000, {900: FATAL}), "a.log"))
    assert FATAL in model.requests[-1].text


def test_only_the_newest_question_carries_passages(small, alice):
    model = small()
    facts = {700: "WARN the boiler overheated", 1400: "WARN the freezer thawed"}
    thread = alice.send("Here", alice.upload(log(2000, facts), "a.log")).thread_id
    for question in ("Did the boiler overheat?", "When was that?", "Fine.", "And the freezer?"):
        alice.send(question, thread=thread)
    answered = model.requests[1::2]
    found = [[fact in request.text for fact in facts.values()] for request in answered]
    assert found == [[False, False], [True, False], [True, False], [False, False], [False, True]]
    said = [[part.content for m in request.messages for part in m.parts] for request in answered]
    assert all(later[: len(earlier) - 1] == earlier[:-1] for earlier, later in pairwise(said))


@pytest.mark.parametrize(
    "question",
    ["Sum up pages 61 and 12", "Was steht auf Seite 61?", "第61页说了什么", "see p. 60-61", "Página 61"],
)
def test_a_named_page_comes_first(question, small, alice):
    model = small()
    alice.send(question, alice.upload(report(90), "a.pdf"))
    assert "M61X" in model.requests[-1].text


def test_a_model_with_no_tools_can_read_on_and_turn_to_the_last_page(small, alice):
    model = small()
    thread = alice.send("What is on page 61?", alice.upload(report(90), "a.pdf")).thread_id
    alice.send("Read on.", thread=thread)
    alice.send("And the last page?", thread=thread)
    assert ("M62X" in model.requests[3].text, "[page 90]" in model.requests[5].text) == (True, True)


def test_a_named_page_of_a_long_scan_goes_as_a_picture(small, alice):
    model = small(LIMITS={"MAX_IMAGES": 11})
    turn = alice.send("What is on page 12?", alice.upload(drawn.scanned_pdf(13), "scan.pdf"))
    assert "[image: scan.pdf, page 12]" in model.requests[-1].text
    assert "pages 11-13" in turn.notices[0]["reason"]


def test_small_files_stay_whole_beside_a_big_one(small, alice):
    model = small()
    turn = alice.send("Look", alice.upload(log(2000), "long.log"), alice.upload(b"Keep all of me.", "a.txt"))
    assert (codes(turn), "Keep all of me." in model.requests[-1].text) == ({"long.log": "truncated"}, True)


def test_a_server_that_refuses_tools_is_asked_once(use, provider, alice):
    use(MAX_CONTEXT_TOKENS=6000)
    provider.refuse(lambda request: bool(request.tools), "Nein.")
    turn = alice.send("Any quota trouble?", alice.upload(log(2000, {900: FATAL}), "a.log"), alice.upload())
    assert (FATAL in provider.last.text, len(provider.last.images), list(codes(turn))) == (True, 1, ["a.log"])
    provider.requests.clear()
    alice.send("A new thread", alice.upload(orders(3), "a.csv"))
    assert [request.tools for request in provider.requests] == [[]]


def test_a_server_gets_passages_too_until_it_calls_a_tool(use, provider, alice):
    use(MAX_CONTEXT_TOKENS=6000)
    thread = alice.send("Any quota trouble?", alice.upload(log(2000, {900: FATAL}), "a.log")).thread_id
    assert (FATAL in provider.last.text, sorted(provider.last.tools)) == (True, TOOLS)
    alice.send("[[call=read_file arg_file=a.log arg_lines=1]]", thread=thread)
    alice.send("Any quota trouble?", thread=thread)
    assert (FATAL in provider.last.text, sorted(provider.last.tools)) == (False, TOOLS)


def test_with_file_tools_off_a_model_gets_passages(small, host, alice):
    model = small(TOOLS=True)
    host.agent(FILE_TOOLS=False)
    alice.send("Any quota trouble?", alice.upload(log(2000, {900: FATAL}), "a.log"))
    assert (model.requests[-1].tools, FATAL in model.requests[-1].text) == ([], True)


@pytest.mark.parametrize(
    ("name", "data", "tools"),
    [
        ("a.txt", b"Short.", []),
        ("a.txt", b"\tOne.\n\tTwo.\n\tThree.\n", []),
        ("a.txt", "a\tb\r\nx\t1\r\ny\t2\r\n".encode("utf-16"), TOOLS),
        ("a.png", drawn.png(), []),
        ("a.csv", orders(3), TOOLS),
    ],
)
def test_of_files_shown_whole_only_a_table_brings_the_tools(name, data, tools, small, alice):
    model = small(TOOLS=True)
    assert alice.send("Look", alice.upload(data, name)).notices == []
    assert sorted(model.requests[-1].tools) == tools


@pytest.mark.parametrize(
    ("rows", "has_tools", "is_whole"),
    [(400, True, True), (900, True, False), (900, False, True), (900, None, True)],
)
def test_a_long_table_is_left_to_a_model_that_can_query_it(rows, has_tools, is_whole, host, alice):
    model = host.script(TOOLS=has_tools)
    turn = alice.send("The mean?", alice.upload(orders(rows), "a.csv"))
    text = model.requests[-1].text
    assert (f"\n{rows // 2},Town" in text, codes(turn) == {}) == (is_whole, is_whole)
    assert (total_of(rows) in text, "Call query_table" in text) == (True, not is_whole)


@pytest.mark.parametrize("tools", [True, False], ids=["with tools", "with searches of its own"])
def test_a_request_is_planned_once(tools, host, alice, monkeypatch):
    plans = []
    for module in (delivery, render):
        monkeypatch.setattr(
            module, "plan_request", lambda *facts: plans.append(facts) or plan_request(*facts)
        )
    model = host.script("cache", TOOLS=tools, MAX_CONTEXT_TOKENS=6000, ACCEPTS=["image/png"])
    alice.send(
        "Which requests?", alice.upload(log(2000), "a.log"), alice.upload(drawn.scanned_pdf(), "a.pdf")
    )
    assert (len(plans), len(model.requests)) == (1, 1 if tools else 2)
