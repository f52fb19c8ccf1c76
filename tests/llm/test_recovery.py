"""A provider refuses a request that is within the limits we know."""

import itertools
import logging
from datetime import timedelta

import pytest
from django.core.files.storage import storages
from django.utils import timezone

from agora_agent.models import CapabilityFact, Media
from tests.llm.helpers import codes, picture, pictures_in, upload_pictures
from tests.support import drawn


@pytest.fixture
def recover(provider, alice):
    """Sends, then follows up, which must take one call. Gives both turns and the first one's calls."""

    def send(*media_ids, thread=None):
        before = len(provider.requests)
        turn = alice.send("Look", *media_ids, thread=thread)
        calls = provider.requests[before:]
        later = alice.send("And then?", thread=turn.thread_id)
        assert len(calls) <= 9
        assert later.notices == []
        assert len(provider.requests) == before + len(calls) + 1
        return turn, calls, later

    return send


@pytest.mark.parametrize("wire", ["openai", "openai-chat", "anthropic", "vertex"])
def test_a_provider_that_cannot_fetch_gets_the_bytes(use, wire, bucket, recover, provider, alice, caplog):
    caplog.set_level(logging.INFO)
    use(wire, DELIVERY="url")
    provider.refuse_urls = True
    turn, (refused, inline), _ = recover(*upload_pictures(alice, [1, 2]))
    assert (len(refused.urls), inline.urls, pictures_in(inline), turn.notices) == (2, [], [1, 2], [])
    assert "The provider refused" in caplog.text
    assert "Signature" not in caplog.text

    alice.send("A new thread and a new file", alice.upload())
    assert len(provider.requests) == 4


def test_a_vanished_file_says_nothing_against_its_bucket(use, bucket, recover, provider, alice):
    use(DELIVERY="url")
    ids = upload_pictures(alice, [1, 2])
    storages["default"].delete(Media.objects.get(pk=ids[0]).key)
    turn, calls, _ = recover(*ids)
    assert (len(calls), codes(turn)) == (2, {"1.png": "unavailable"})
    alice.send("Another", alice.upload())
    assert len(provider.last.urls) == 1


def test_a_refused_file_is_left_out_and_the_others_stay(use, wire, recover, provider, alice):
    use(wire)
    provider.refuse(picture(2))
    thread = alice.send("First", *upload_pictures(alice, [1])).thread_id
    notes = alice.upload(b"My notes", "notes.txt")
    turn, calls, _ = recover(*upload_pictures(alice, [2]), notes, thread=thread)
    assert (len(calls), pictures_in(calls[-1]), pictures_in(provider.last)) == (4, [1], [1])
    assert codes(turn) == {"2.png": "refused"}
    assert "My notes" in provider.last.text
    assert "[image: 2.png] Not shown. Your provider refused it." in provider.last.text


@pytest.mark.parametrize("delivery", ["inline", "url"])
@pytest.mark.parametrize("bad", range(4))
def test_half_are_kept_when_one_of_several_new_files_is_refused(
    use, delivery, bad, recover, provider, alice, request
):
    if delivery == "url":
        request.getfixturevalue("bucket")
    use(DELIVERY=delivery)
    provider.refuse(picture(bad))
    _, calls, _ = recover(*upload_pictures(alice, range(4)))
    assert pictures_in(calls[-1]) == pictures_in(provider.last) == ([2, 3] if bad < 2 else [0, 1])


@pytest.mark.slow
def test_every_mix_of_refused_files_is_answered(use, provider, alice):
    use(TOOLS=True)
    files = {"old.png": picture(1), "a.png": picture(2), "b.pdf": drawn.pdf(["One."]), "c.txt": b"My notes"}
    old, *new = (alice.upload(data, name) for name, data in files.items())
    for bad in itertools.chain(*(itertools.combinations(files, count) for count in (1, 2, 4))):
        provider.reset()
        thread = alice.send("First", old).thread_id
        for name in bad:
            provider.refuse(files[name], "Bad request.")
        calls, told = [], set()
        for ids in (new, []):
            provider.requests.clear()
            turn = alice.send("More", *ids, thread=thread)
            calls.append(len(provider.requests))
            told |= set(codes(turn))
        assert (set(bad) <= told, calls[0] <= 9, calls[1]) == (True, True, 1), (bad, calls)


@pytest.mark.parametrize("message", ["This image's format is not supported.", "invalid image input"])
def test_one_unsupported_image_does_not_cost_them_all(use, message, recover, provider, alice):
    use()
    provider.refuse(picture(1), message)
    recover(*upload_pictures(alice, [1, 2]))
    assert pictures_in(provider.last) == [2]


def test_an_old_file_that_is_refused_now(use, recover, provider, alice):
    use()
    thread = alice.send("First", *upload_pictures(alice, [1])).thread_id
    provider.refuse(picture(1))
    turn, calls, _ = recover(*upload_pictures(alice, [2]), thread=thread)
    assert (codes(turn), pictures_in(calls[-1])) == ({"1.png": "refused"}, [2])


@pytest.mark.parametrize("wire", ["anthropic", "bedrock"])
def test_a_refused_pdf_costs_the_older_ones_nothing(use, wire, host, recover, provider, alice):
    use(wire, TOOLS=True)
    host.agent(SYSTEM_PROMPT="Be brief.")
    thread = alice.send("First", alice.upload(drawn.pdf(["Old."]), "old.pdf")).thread_id
    pdfs = {"a.pdf": drawn.pdf(["A."]), "owner.pdf": drawn.locked_pdf(""), "b.pdf": drawn.pdf(["B."])}
    turn, calls, _ = recover(*(alice.upload(data, name) for name, data in pdfs.items()), thread=thread)
    assert (len(calls), list(codes(turn)), len(provider.last.files)) == (3, list(pdfs), 1)
    assert "[Page 1]\nB." in provider.last.text


def test_a_refused_pdf_goes_as_text(use, recover, provider, alice):
    use(TOOLS=True)
    provider.limit(types=("image/png",))
    turn, calls, _ = recover(alice.upload(), alice.upload(drawn.pdf(["Revenue rose."]), "a.pdf"))
    assert [(n["name"], n["code"], n["sentAs"]) for n in turn.notices] == [("a.pdf", "refused", "text")]
    assert (len(calls), len(provider.last.images), "Revenue rose." in provider.last.text) == (3, 1, True)


def test_a_model_that_turns_out_to_be_text_only(use, wire, recover, provider, alice):
    """Images that are left out must not make room for older ones."""
    use(wire, LIMITS={"MAX_IMAGES": 2})
    provider.text_only = True
    turn, calls, _ = recover(*upload_pictures(alice, range(5)), alice.upload(b"My notes", "notes.txt"))
    assert (len(codes(turn)), calls[-1].images) == (5, [])
    assert "My notes" in provider.last.text


@pytest.mark.parametrize("wire", ["openai-chat", "anthropic"])
@pytest.mark.parametrize(("limit", "kept"), [(5, [3, 4, 5, 6, 7]), (1, [7])])
def test_a_lower_count_limit_drops_the_oldest(use, wire, limit, kept, recover, provider, alice):
    use(wire)
    provider.limit(max_images=limit)
    _, calls, _ = recover(*upload_pictures(alice, range(8)))
    assert pictures_in(calls[-1]) == pictures_in(provider.last) == kept


@pytest.mark.parametrize("wire", ["openai", "anthropic", "google", "bedrock"])
def test_a_lower_byte_limit_drops_the_oldest(use, wire, recover, provider, alice):
    use(wire)
    provider.limit(max_request_bytes=200_000)
    turn, calls, _ = recover(*(alice.upload(drawn.noisy_photo(50_000), f"{n}.jpg") for n in range(4)))
    assert (len(calls), list(codes(turn))) == (3, ["0.jpg", "1.jpg"])


@pytest.mark.parametrize("words", ["This model's maximum context length is less.", "Zu lang."])
def test_a_smaller_window_than_we_knew_gets_an_overview(use, words, recover, provider, alice):
    use(TOOLS=True)
    provider.refuse(lambda request: len(request.text) > 100_000, words)
    turn, calls, _ = recover(alice.upload(), alice.upload(b"Some words\n" * 20_000, "long.txt"))
    assert (codes(turn), len(provider.last.images)) == ({"long.txt": "truncated"}, 1)
    assert calls[-1].messages[0] == provider.last.messages[0]


@pytest.mark.parametrize(
    ("words", "kept"),
    [
        ("You can only include 4 image links", [3, 4, 5, 6]),
        ("Total number of images exceeds the maximum allowed of 4", [3, 4, 5, 6]),
        ("request contains 7 images, exceeding the maximum of 4", [3, 4, 5, 6]),
        ("Image count 7 exceeds limit 4 per request", [3, 4, 5, 6]),
        ("Trop de photos.", [3, 4, 5, 6]),
    ],
)
def test_too_many_images_costs_the_oldest_in_any_words(use, words, kept, recover, provider, alice):
    use()
    provider.refuse(lambda request: len(request.images) > 4, words)
    thread = alice.send("First", *upload_pictures(alice, range(4))).thread_id
    turn, calls, _ = recover(*upload_pictures(alice, [4, 5, 6]), thread=thread)
    assert (len(calls), pictures_in(provider.last), list(codes(turn))) == (
        3,
        kept,
        ["0.png", "1.png", "2.png"],
    )


@pytest.mark.slow
def test_the_newest_photo_stays_whatever_the_limit(use, provider, alice):
    use()
    ids = upload_pictures(alice, range(6))
    for old, limit in itertools.product((1, 3, 5), (1, 2, 4)):
        provider.reset()
        thread = alice.send("First", *ids[:old]).thread_id
        provider.refuse(lambda request, limit=limit: len(request.images) > limit, "No.")
        alice.send("More", *ids[old:], thread=thread)
        kept = pictures_in(provider.last)
        assert kept == list(range(6))[-len(kept) :], (old, limit)


def test_one_unrelated_refusal_costs_nothing(use, recover, provider, alice):
    use()
    thread = alice.send("First", *upload_pictures(alice, [1])).thread_id
    provider.fail(400)
    turn, calls, _ = recover(thread=thread)
    assert (turn.notices, [pictures_in(call) for call in calls]) == ([], [[1], [1]])
    assert not CapabilityFact.objects.exists()


@pytest.mark.slow
def test_a_text_only_ollama_answers_with_a_500(use, provider, alice):
    use("ollama")
    provider.refuse(lambda r: bool(r.images), "this model is missing data required for image input", 500)
    turn = alice.send("Look", alice.upload())
    provider.requests.clear()
    alice.send("And then?", thread=turn.thread_id)
    assert (codes(turn), len(provider.requests)) == ({"photo.png": "refused"}, 1)


def test_what_the_first_release_remembered_hides_nothing(use, provider, alice):
    use()
    provider.refuse(picture(1))
    (media_id,) = upload_pictures(alice, [1])
    thread = alice.send("Look", media_id).thread_id
    CapabilityFact.objects.update(subject=f"{alice.messages(thread)[0]['id']} {media_id}", form="placeholder")
    provider.reset()
    alice.send("Now?", thread=thread)
    assert pictures_in(provider.last) == [1]


def test_a_refusal_that_no_file_explains_fails_and_teaches_nothing(use, provider, alice):
    use()
    provider.refuse(lambda request: True, "temperature must be at most 2.")
    turn = alice.start("Look", *upload_pictures(alice, range(4)))
    assert (turn.frames[-1].data["code"], turn.notices, len(provider.requests)) == ("run_failed", [], 6)
    assert not CapabilityFact.objects.exists()


@pytest.mark.parametrize("change", ["another model", "attached again", "a day later"])
def test_a_lesson_has_its_bounds(use, change, host, recover, provider, alice):
    use()
    host.agent(MODELS={"other": provider.model(NAME="openai-chat:another")})
    provider.refuse(picture(1))
    ids = upload_pictures(alice, [1])
    thread = recover(*ids)[0].thread_id
    provider.reset()

    if change == "a day later":
        assert CapabilityFact.objects.get().expires_at < timezone.now() + timedelta(days=1)
        CapabilityFact.objects.update(expires_at=timezone.now())
    fields = {"model": "other"} if change == "another model" else {}
    assert alice.send("Now?", *ids[: change == "attached again"], thread=thread, **fields).notices == []
    assert 1 in pictures_in(provider.last)


def test_a_chain_of_fallback_models_recovers_too(host, alice):
    from pydantic_ai.exceptions import ModelHTTPError
    from pydantic_ai.models.fallback import FallbackModel

    def reply(request):
        if request.files:
            raise ModelHTTPError(400, "scripted", "Could not process image")
        return "Fine."

    model = host.script(reply)
    host.agent(MODEL={"FACTORY": lambda: FallbackModel(model(), model())})
    assert codes(alice.send("Look", alice.upload())) == {"photo.png": "refused"}
