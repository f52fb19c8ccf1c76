from agora_agent.content import default_token_counter
from tests.delivery.helpers import PICTURES, Calling, report
from tests.support import drawn


def test_the_model_learns_what_changed_between_two_long_pdfs(host, alice):
    call = Calling(host, alice, MAX_CONTEXT_TOKENS=6000, ACCEPTS=PICTURES)
    call.attach(report(60, {41: "The deposit is 900 crowns."}), "old.pdf")
    call.attach(report(60, {41: "The deposit is 750 crowns."}), "new.pdf")
    call.attach(drawn.scanned_pdf(), "scan.pdf")
    result = call("compare_files", a="old.pdf", b="new.pdf")
    assert result.startswith("Sentences or rows that differ: 1 changed.")
    assert all(part in result for part in ("(a: page 41; b: page 41)", "is 900 crowns", "is 750 crowns"))
    result = call("compare_files", a="old.pdf", b="scan.pdf")
    assert ("Left out for length" in result, default_token_counter(result) <= 1200) == (True, True)
    assert "no file of that name" in call("compare_files", a="old.pdf", b="other.pdf")


def test_it_is_offered_for_two_long_files_that_both_fit(host, alice):
    call = Calling(host, alice, MAX_CONTEXT_TOKENS=100_000)
    text = "The tenant keeps the paths clear. " * 400
    call.attach(f"{text}Rent is 9.".encode(), "old.txt")
    call.attach(f"{text}Rent is 7.".encode(), "new.txt")
    assert "a: Rent is 9.\nb: Rent is 7." in call("compare_files", a="old.txt", b="new.txt")
