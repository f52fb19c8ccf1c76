"""Searching all of a thread's files, by the tool and for a model that has none."""

import re
from io import BytesIO

import pytest
import xlsxwriter

from agora_agent.actors import forget_actor
from agora_agent.attachments import prepare_files, search_index
from agora_agent.content._tokens import estimate_tokens
from agora_agent.models import IndexShard, Rendition, Usage
from agora_agent.testing import ScriptedCall
from tests.attachments import test_library
from tests.delivery.helpers import Calling, log, orders, report
from tests.support import buckets, drawn

shelf = test_library.shelf


def statement(number, extra=""):
    rows = "".join(f"Invoice AB-{number}{row:02} was paid on time.\n" for row in range(40))
    return f"{rows}{extra}\n{rows}".encode()


def search(host, person, query, **args):
    return test_library.results_of(host, person, ("search_files", {"query": query, **args}))[0]


@pytest.mark.slow
def test_all_files_are_ranked_as_one_and_few_are_fetched(host, alice, shelf):
    with buckets.S3() as s3:
        host.bucket(s3.options)
        facts = {2: "Invoice ZX-4471 is overdue."}
        prepare_files([shelf(f"s{n}.txt", statement(n, facts.get(n, ""))).file for n in range(55)])
        s3.asked.clear()
        result = search(host, alice, "invoice ZX-4471")
        assert re.match(r'<file-\w+ name="s2.txt">', result)
        assert ("ZX-4471 is overdue" in result, "in 55 files. With every word: 1." in result) == (True, True)
        assert "Only the best" in search(host, alice, "paid on time")
        assert len(s3.asked) <= 25
        assert 'name="s54.txt"' in search(host, alice, "s54")

        model = host.script("ZX-4471", "Done.", TOOLS=False)
        shelf("last.txt", b"Invoice ZX-4471 was disputed.")
        alice.send("Which bill is late?")
        assert all(fact in model.requests[-1].text for fact in ("is overdue", "was disputed"))


def test_a_file_out_of_reach_changes_no_result(host, alice, bob, shelf):
    granted = [shelf(f"s{n}.txt", statement(n, "A late fee." * (n < 3))) for n in range(12)]
    host.agent(FILES=lambda turn: [policy.file for policy in granted])
    before = search(host, alice, ["late fee", "invoice"])
    prepare_files([shelf("secret.txt", b"A late fee.\n" * 500).file, bob.upload(b"A late invoice", "b.txt")])
    assert search(host, alice, ["late fee", "invoice"]) == before
    host.attachments(CAN_ACCESS=lambda record, actor, allowed: record.name != "s1.txt")
    after = search(host, alice, "late fee")
    assert ("3 in all" in before, "2 in all" in after, "s1.txt" in after) == (True, True, False)


def test_a_hit_in_a_file_that_was_replaced_unseen_is_not_given(host, alice, shelf):
    policies = [shelf(f"s{n}.txt", statement(n, "The fee is 5." * (n == 3))) for n in range(12)]
    assert "fee is 5." in search(host, alice, "fee")
    (host.folder / policies[3].file.name).write_bytes(b"Now the fee is 9.")
    assert "fee is 9." in search(host, alice, "fee")


@pytest.mark.parametrize("damage", [{"version": 0}, None])
def test_an_index_that_is_outdated_or_lost_is_made_again(host, alice, shelf, damage):
    prepare_files([shelf(f"s{n}.txt", statement(n)).file for n in range(12)])
    count = IndexShard.objects.count()
    IndexShard.objects.update(**damage) if damage else IndexShard.objects.all().delete()
    assert "AB-1107" in search(host, alice, '"AB-1107"')
    assert IndexShard.objects.exclude(version=0).count() == IndexShard.objects.count() == count > 0


def test_an_index_goes_with_its_file(host, alice):
    call = Calling(host, alice)
    call.attach(orders(3), "a.csv")
    call("search_files", query="Town1")
    assert IndexShard.objects.exists()
    forget_actor(alice.actor)
    assert not IndexShard.objects.exists()


def test_a_long_table_is_indexed_on_its_first_search_and_not_in_the_database(host, alice, monkeypatch):
    monkeypatch.setattr(search_index, "MAX_TEXT_BYTES", 10_000)
    call = Calling(host, alice)
    prepare_files([call.attach(orders(3000), "a.csv")])
    assert not Rendition.objects.filter(kind="index").exists()
    call.attach(b"Order 2999 was lost.", "b.txt")
    result = call("search_files", query="2999")
    assert all(part in result for part in (": id, city, amount)", "2999,Town3", "was lost"))
    assert IndexShard.objects.values("text").distinct().count() == 1


def test_a_photo_in_a_library_is_found_by_its_words(host, alice, shelf):
    host.attachments(OCR=lambda image: "Warranty void if opened")
    shelf("label.png", drawn.png())
    assert "void if opened" in search(host, alice, "warranty")


def test_searches_share_and_fill_the_result_and_say_how_many_match(host, alice):
    call = Calling(host, alice, MAX_CONTEXT_TOKENS=10_000)
    facts = dict.fromkeys(range(1, 81), "A deposit is held.") | {85: "The lease ends in May."}
    call.attach(report(90, facts), "a.pdf")
    result = call("search_files", query=["deposit", "lease", "zeppelin"])
    assert 1800 < estimate_tokens(result) <= 2000
    counts = ('"deposit": 80 in all', '"lease": 1 in all', '"zeppelin": 0 in all')
    assert all(part in result for part in (*counts, "ends in May"))
    assert "Only the best" not in call("search_files", query="lease")
    assert call("search_files", query="page").startswith("Nothing matches.")
    assert '"lease": 1 in all' in call("search_files", query='["lease", "zeppelin"]')
    assert "ends in May" in call("search_files", query='12" lease or 14" \0')
    assert "1 to 3" in call("search_files", query=["a", "b", "c", "d"])


def test_a_row_comes_with_its_tables_header(host, alice):
    call = Calling(host, alice, MAX_CONTEXT_TOKENS=3000)
    rows = "".join(f"| Item {n} | {n} | {n + 1} |\n" for n in range(400))
    call.attach(
        f"| Cash flow | 2023 | 2022 |\n|---|---|---|\n{rows}| Vessels | 7 | 8 |\n{rows}".encode(), "a.md"
    )
    assert re.search(r"\| 2023 \| 2022 \|.*\| Vessels \| 7", call("search_files", query="vessels"), re.DOTALL)


def test_a_sheets_row_comes_with_that_sheets_columns(host, alice):
    with xlsxwriter.Workbook(file := BytesIO()) as book:
        for name in ("Costs", "Staff"):
            rows = [["A title"], [], [f"{name} item", "Amount"], *([f"{name}{n}", n] for n in range(300))]
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    call = Calling(host, alice)
    call.attach(file.getvalue(), "a.xlsx")
    result = call("search_files", query="Staff250")
    assert ("Staff item, Amount" in result, "Costs item" in result) == (True, False)


def test_a_named_page_may_be_the_printed_one(host, alice):
    pages = [
        drawn.text_at(72, 700, f"Mark M{n}X.")
        + b"".join(
            drawn.text_at(72, 680 - 14 * line, f"Line {line} of sheet {n * 7}, in words.")
            for line in range(9)
        )
        + drawn.text_at(300, 30, str(n - 4)) * (n > 4)
        for n in range(1, 91)
    ]
    model = host.script(MAX_CONTEXT_TOKENS=6000, TOOLS=False)
    alice.send("Summarize page 36", alice.upload(drawn.pdf_of(pages), "a.pdf"))
    assert ("M36X" in model.requests[-1].text, "M40X" in model.requests[-1].text) == (True, True)
    call = Calling(host, alice)
    call.attach(drawn.pdf_of(pages), "a.pdf")
    assert "printed 36 is page 40." in call("read_file", file="a.pdf", pages="36")


LOG = log(2000, {700: "WARN the boiler overheated", 1400: "WARN the freezer thawed"})


def test_a_model_with_no_tools_writes_its_searches_first_and_they_are_paid_for(host, alice):
    model = host.script(
        'Here they are:\n1. "hot boiler"\n- icebox', "Done.", MAX_CONTEXT_TOKENS=6000, TOOLS=False
    )
    turn = alice.send("Did the heating or the freezer fail?", alice.upload(LOG, "a.txt"))
    asked, answered = model.requests
    assert ("heating" in asked.text, "a.txt" in asked.text, "served" in asked.text) == (True, True, False)
    assert ("overheated" in answered.text, "thawed" in answered.text, turn.text) == (True, True, "Done.")
    assert sorted(Usage.objects.values_list("purpose", flat=True)) == ["answer", "search"]
    alice.send("A short file", alice.upload(b"It fits.", "b.txt"))
    assert len(model.requests) == 3


def test_a_guess_that_a_model_wrote_as_its_search_is_not_shown_to_it(host, alice):
    model = host.script("freezer exploded\nfreezer", "Done.", MAX_CONTEXT_TOKENS=6000, TOOLS=False)
    alice.send("What happened?", alice.upload(LOG, "a.txt"))
    answered = model.requests[-1].text
    assert ("exploded" in answered, 'match "freezer"' in answered) == (False, True)


def test_the_model_named_test_answers_about_a_pdf_without_calling_tools(host, alice):
    host.agent(MODEL="test")
    turn = alice.send("What is this?", alice.upload(drawn.pdf(["One."]), "a.pdf"))
    assert turn.text == "success (no tool calls)"


@pytest.mark.parametrize("reply", [RuntimeError("Down."), "", "\0", ScriptedCall("search"), "word " * 3000])
def test_when_writing_searches_fails_the_question_is_still_searched(host, alice, reply):
    model = host.script(reply, "Done.", MAX_CONTEXT_TOKENS=6000, TOOLS=False)
    assert alice.send("Did the freezer fail?", alice.upload(LOG, "a.txt")).text == "Done."
    assert "thawed" in model.requests[-1].text


def test_a_file_just_over_the_limit_gets_most_of_the_budget(host, alice):
    model = host.script(MAX_CONTEXT_TOKENS=20_000, TOOLS=False)
    alice.send("Sum it up", alice.upload(log(1600), "a.txt"))
    assert 15_000 < estimate_tokens(model.requests[-1].text) <= 20_000
    alice.send("What is on line 800?", alice.upload(log(1600), "a.txt"))
    assert estimate_tokens(model.requests[-1].text) < 6000
    alice.send("Sum it up", alice.upload(log(9000), "b.txt"))
    assert estimate_tokens(model.requests[-1].text) < 4000
