"""The token budget, and what happens to a thread that passes it."""

import base64
import re
from random import Random

import pytest
from django.core.management import call_command
from PIL import Image

from agora_agent.attachments import stage_attachment
from agora_agent.chat import send_message
from agora_agent.content import default_token_counter
from agora_agent.models import Media
from tests.llm.helpers import codes, upload_pictures, words
from tests.support import drawn


def is_summary(request):
    return request.text.startswith("Summarize the conversation")


@pytest.fixture
def model(host):
    """Answers "Fine.", and numbers its summaries. `summaries` holds those requests."""

    def reply(request):
        if not is_summary(request):
            return "Fine."
        model.summaries.append(request)
        return model.summarize(len(model.summaries))

    model = host.script(reply)
    model.summaries, model.summarize = [], lambda number: f"Summary number {number}."
    host.agent(RATE_LIMITS=None)
    return model


def fill(person, thread, turns, tokens):
    for number in range(turns):
        turn = person.send(f"Filler {number}. {words(tokens)}", thread=thread)
    return turn


@pytest.mark.slow
def test_a_15_mb_photo_does_not_compact_and_long_text_does(host, model, alice):
    host.agent(MAX_CONTEXT_TOKENS=24_000)
    photo = drawn.saved(
        Image.frombytes("RGB", (2240, 2240), Random(0).randbytes(2240 * 2240 * 3)), "PNG", compress_level=0
    )
    assert len(photo) > 15_000_000
    thread = alice.send("What is this?", alice.upload(photo)).thread_id
    fill(alice, thread, 4, 5000)
    assert (model.summaries, len(model.requests[-1].files)) == ([], 1)

    turn = fill(alice, thread, 1, 5000)
    (summary,) = model.summaries
    assert "user: [image: photo.png] What is this?" in summary.text
    assert summary.files == []
    assert not re.search(r"base64|://|[A-Za-z0-9+/]{40}", summary.text)
    assert codes(turn) == {"photo.png": "summarized"}
    assert model.requests[-1].files == []


def test_the_summary_lists_its_files_and_is_extended_not_redone(host, model, alice):
    host.agent(MAX_CONTEXT_TOKENS=4000)
    ids = upload_pictures(alice, range(4))
    thread = alice.send("Four pictures", *ids).thread_id
    fill(alice, thread, 6, 700)
    listed = "(4 in all): [image: 0.png], [image: 1.png], [image: 2.png], [image: 3.png]"
    assert len(model.summaries) == 1
    assert model.requests[-1].text.startswith("Summary of the earlier conversation:\nSummary number 1.")
    assert listed in model.requests[-1].text

    alice.send(f"Last. {words(2700)}", thread=thread)
    assert "Summary number 1." in model.summaries[1].text
    assert "Four pictures" not in model.summaries[1].text
    assert listed in model.requests[-1].text
    assert model.requests[-1].text.endswith(f"Last. {words(2700)}")

    call_command("sweep_attachments", "--older-than", "0s", "--json")
    messages = alice.messages(thread)
    assert (len(messages), messages[0]["content"]) == (16, "Four pictures")
    assert [entry["mediaId"] for entry in messages[0]["attachments"] if entry["url"]] == ids


def test_editing_a_summarized_message_discards_the_summary(host, model, alice):
    host.agent(MAX_CONTEXT_TOKENS=4000)
    thread = alice.send("First", alice.upload()).thread_id
    fill(alice, thread, 5, 900)
    alice.send("Instead", thread=thread, replaceFrom=alice.messages(thread)[2]["id"])
    assert model.requests[-1].text == "First\n[image: photo.png]\nFine.\nInstead"


@pytest.mark.slow
def test_a_200_turn_thread_stays_inside_its_budget(host, model, alice):
    budget = 3000
    host.agent(MAX_CONTEXT_TOKENS=budget, COUNT_MEDIA_TOKENS=True, SYSTEM_PROMPT=words(100))
    host.agent(MODEL={"FACTORY": model, "LIMITS": {"MAX_IMAGES": 2}})
    model.summarize = lambda number: "x" * 20_000
    files = [
        (drawn.png((320, 320)), "png"),
        ("名前,値\n".encode() * 2000, "csv"),
        (drawn.png((320, 320)), "png"),
        (drawn.pdf([words(20)] * 3), "pdf"),
        (words(300).encode(), "txt"),
        (drawn.png((320, 320)), "png"),
    ]
    thread = None
    for number in range(200):
        data, extension = files[number // 3 % len(files)]
        ids = (
            [] if number % 3 else [stage_attachment(alice.actor, data, name=f"{number}.{extension}").media_id]
        )
        thread = send_message(
            alice.actor, words(1 + number * 37 % 200), thread_id=thread, media_ids=ids
        ).thread_id

    assert 10 < len(model.summaries) < 100
    for request in model.requests:
        assert default_token_counter(request.text) + 120 * len(request.files) <= budget
    shown, count = map(int, re.search(r"the last (\d+) of (\d+)", model.requests[-1].text).groups())
    assert 0 < shown < 60 < count <= 67


def test_the_summarizer_reads_a_long_backlog_in_pieces_that_fit(host, model, alice):
    thread = alice.send(f"First. {words(9000)}", alice.upload()).thread_id
    fill(alice, thread, 6, 900)
    host.agent(MAX_CONTEXT_TOKENS=2500)
    alice.send("Now with a small model", thread=thread)
    assert len(model.summaries) > 2
    assert max(default_token_counter(request.text) for request in model.summaries) <= 2500
    read = "".join(request.text for request in model.summaries + model.requests[-1:])
    assert all(read.count(f"Filler {number}.") == 1 for number in range(6))
    assert "[image: photo.png] First." in read


@pytest.mark.parametrize("summarize", [lambda number: 1 / 0, lambda number: " "], ids=["raises", "empty"])
def test_when_summarizing_fails_the_oldest_are_left_out(host, model, summarize, alice, caplog):
    host.agent(MAX_CONTEXT_TOKENS=4000)
    model.summarize = summarize
    thread = alice.send("First", alice.upload()).thread_id
    turn = fill(alice, thread, 5, 900)
    text = model.requests[-1].text
    assert text.startswith("(Some earlier messages are left out here.)")
    assert ("First" in text, "Filler 3." in text, default_token_counter(text) <= 4000) == (False, True, True)
    assert codes(turn) == {"photo.png": "left_out"}
    assert "Summarizing failed" in caplog.text

    model.summarize = lambda number: "At last."
    alice.send("Again", thread=thread)
    assert "First" in model.summaries[-2].text + model.summaries[-1].text
    assert "At last." in model.requests[-1].text


def test_a_message_longer_than_the_budget_goes_whole_and_its_documents_give_way(host, model, alice):
    host.agent(MAX_CONTEXT_TOKENS=1000)
    turn = alice.send(words(2000), alice.upload(b"My notes", "notes.txt"))
    assert (codes(turn), words(2000) in model.requests[-1].text) == ({"notes.txt": "no_room"}, True)
    alice.send("Next", thread=turn.thread_id)
    assert default_token_counter(model.requests[-1].text) <= 1000


def test_a_hosts_counter_prices_images_by_their_placeholders(host, model, alice):
    seen = []

    def count(text):
        seen.append(text)
        return default_token_counter(text) + 1000 * text.count("[image")

    host.agent(MAX_CONTEXT_TOKENS=4500, TOKEN_COUNTER=count)
    thread = alice.send("Three", *upload_pictures(alice, range(3))).thread_id
    assert any("[image: 1.png]" in text for text in seen)
    assert model.summaries == []

    alice.send("Three more", *upload_pictures(alice, range(3, 6)), thread=thread)
    alice.send("Which?", thread=thread)
    # The list names images without carrying them, so it is neither priced nor cut as if it did.
    assert len(model.summaries) == 1
    assert "(3 in all): [image: 0.png], [image: 1.png], [image: 2.png]" in model.requests[-1].text
    assert not any(base64.b64encode(b"\x89PNG\r\n").decode() in text for text in seen)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wire", "name", "size", "cost"),
    [
        ("anthropic", "claude-sonnet-4-5", (1000, 1000), 36 * 36),
        ("anthropic", "claude-sonnet-4-5", (2000, 1500), 1568),
        ("anthropic", "claude-opus-4-7", (2000, 1500), 72 * 54),
        ("openai", "gpt-5.2", (4000, 3000), 3554),  # Of the 2,000 px copy: 63 by 47 patches, times 1.2.
        ("openai-chat", "gpt-4o", (2000, 1000), 85 + 170 * 6),
        ("google", "gemini-3-pro", (64, 48), 1120),
        ("google", "gemini-2.5-flash", (1500, 1200), 258 * 4),
        ("google", "gemini-2.5-flash", None, 258 * 5),
    ],
)
def test_count_media_tokens_adds_the_providers_price(use, wire, name, size, cost, host, provider, alice):
    media_id = alice.upload(drawn.png(size) if size else drawn.pdf(["Page."] * 5), "file")
    # A PDF brings these with it, and they cost tokens too.
    host.agent(FILE_TOOLS=False, CITATIONS=False)

    def compacts(budget):
        use(wire, NAME=f"{wire}:{name}", MAX_CONTEXT_TOKENS=budget)
        thread = alice.send("Look", media_id).thread_id
        alice.send(words(1000), thread=thread)
        return "Summary of" in provider.last.text

    assert not compacts(1100)
    host.agent(COUNT_MEDIA_TOKENS=True)
    assert (compacts(1000 + cost), compacts(1100 + cost)) == (True, False)


def test_counting_reads_only_extracted_text(host, model, alice):
    ids = [
        alice.upload(),
        alice.upload(drawn.pdf(["One."]), "a.pdf"),
        alice.upload(words(3000).encode(), "a.txt"),
    ]
    thread = alice.send("Look", *ids).thread_id
    facts = Media.objects.order_by("created_at").values_list("width", "height", "pages", "text_chars")
    assert list(facts) == [(64, 48, None, None), (None, None, 1, None), (None, None, None, 12_000)]

    opened = []
    host.storage(
        "tests.support.stores.FlakyStorage", location=host.folder, fails=lambda *call: opened.append(call)
    )
    # A model with no tools would be given passages of the files.
    host.agent(MAX_CONTEXT_TOKENS=8000, COUNT_MEDIA_TOKENS=True, MODEL={"FACTORY": model, "TOOLS": True})
    turn = alice.send(words(5000), thread=thread)
    assert set(codes(turn).values()) == {"summarized"}
    assert {key.rpartition(".")[2] for _, key in opened} <= {"txt"}


def test_a_known_window_lowers_the_default_budget(use, provider, alice):
    use(NAME="openai-chat:gpt-3.5-turbo")
    thread = alice.send(words(7000)).thread_id
    alice.send(words(7000), thread=thread)
    assert provider.last.text.startswith("Summary of")
    assert 7000 < default_token_counter(provider.last.text) < 16_385 * 0.75
