"""Speech and video reach every model: as they are, or as a transcript that is made once, and frames."""

import io
import re
import socket
import threading
from functools import cache
from pathlib import Path

import pytest
from django.db import transaction
from PIL import Image
from pydantic_ai.transcription import SpeechTimestamp, TestTranscriptionModel, TranscriptionResult

import example_project
from agora_agent import Actor, documents
from agora_agent.attachments import (
    attachment_text,
    partial_texts,
    prepare_files,
    stage_attachment,
    transcripts,
)
from agora_agent.attachments.access import find_file
from agora_agent.chat import ask, usage_of
from agora_agent.documents import recordings
from agora_agent.errors import AgentError
from agora_agent.llm.delivery import loader
from agora_agent.models import Usage
from agora_agent.testing import ScriptedCall
from tests.delivery.helpers import PICTURES, Calling, inside
from tests.support.client import refusal
from tests.support.recordings import recording

RED, GREEN, BLUE = COLOURS = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]
TRANSCRIBED = "This model cannot hear it. Its transcript is given instead."


@cache
def note():
    return recording("wav", {1: "apple"})


@cache
def film():
    return recording("mp4", {40: "bridge"}, 60, COLOURS)


@pytest.fixture
def heard(host, provider):
    """The transcriber, behind the real SDK."""
    host.agent(TRANSCRIBER=provider.transcriber())
    return provider.transcriptions


def colour_of(part, at=(5, 5)):
    return tuple(
        255 * (value > 127) for value in Image.open(io.BytesIO(part.data)).convert("RGB").getpixel(at)
    )


def reasons(turn):
    return " ".join(notice["reason"] for notice in turn.notices)


@pytest.mark.parametrize("extension", ["m4a", "mp3", "wav", "ogg", "flac", "webm", "mp4", "mov"])
def test_each_format_gives_its_words_with_their_times(host, alice, heard, extension):
    colours = COLOURS if extension in ("mp4", "mov") else ()
    model = host.script("Done.", ACCEPTS=[])
    data = recording(extension, {1: "apple", 4: "candle"}, 6, colours)
    turn = alice.send("Listen", alice.upload(data, f"a.{extension}"))
    assert inside(model.requests[-1].text).endswith("[0:01] I say apple.\n\n[0:04] I say candle.")
    assert reasons(turn) == TRANSCRIBED + " The video's picture is not shown." * bool(colours)


def test_with_neither_a_transcriber_nor_a_model_the_refusal_says_so(host, alice):
    response = alice.try_upload(note(), "a.wav")
    assert refusal(response) == (415, "unsupported_type")
    assert "no transcriber, and no model that takes them" in response.content.decode()


def test_what_is_accepted_follows_the_actor_the_models_and_the_allow_list(host, alice, bob, provider):
    def accepted(person):
        listed = "audio/wav" in person.get("config").json()["attachments"]["readableContentTypes"]
        assert (person.try_upload(note(), "a.wav").status_code < 300) == listed
        return listed

    host.agent(TRANSCRIBER=lambda actor: provider.transcriber() if actor == alice.actor else None)
    assert (accepted(alice), accepted(bob)) == (True, False)
    host.agent(MODELS={"a": "google:gemini-3-pro"})
    assert accepted(bob)
    host.attachments(ALLOWED_CONTENT_TYPES=["image/png"])
    assert not accepted(alice)
    assert provider.transcriptions.files == []


def test_a_title_in_a_legacy_encoding_is_no_damage(alice, heard):
    assert b"Lavf" in note()
    assert "apple" in attachment_text(alice.actor, alice.upload(note().replace(b"Lavf", b"Caf\xe9"), "a.wav"))


def test_a_damaged_or_endless_recording_is_refused(alice, heard):
    assert refusal(alice.try_upload(film()[:2000], "a.mp4")) == (422, "unreadable_file")
    slow = bytearray(recording("wav", {}, 2))
    slow[24:32] = (1).to_bytes(4, "little") + (2).to_bytes(4, "little")  # One sample a second.
    assert refusal(alice.try_upload(bytes(slow), "a.wav")) == (413, "too_large")


@pytest.mark.parametrize(("make", "name"), [(note, "a.wav"), (film, "a.mp4")], ids=["audio", "video"])
def test_a_model_that_takes_it_gets_it_as_it_is_and_nothing_is_transcribed(
    host, alice, provider, heard, make, name
):
    host.agent(MODEL=provider.model("google"))
    turn = alice.send("Listen", alice.upload(make(), name))
    assert ([part.data for part in provider.last.media], turn.notices, heard.files) == ([make()], [], [])


def test_one_that_is_too_large_for_that_model_is_transcribed(host, alice, heard):
    model = host.script("Done.", ACCEPTS=["audio/wav"], LIMITS={"MAX_REQUEST_BYTES": 1000})
    turn = alice.send("Listen", alice.upload(note(), "a.wav"))
    assert ("I say apple" in model.requests[-1].text, turn.notices[0]["code"]) == (True, "too_large")


def test_one_that_the_provider_refuses_is_transcribed(host, alice, provider, heard):
    host.agent(MODEL=provider.model("google"))
    provider.text_only = True
    turn = alice.send("Listen", alice.upload(note(), "a.wav"))
    assert ("I say apple" in provider.last.text, turn.notices[0]["code"]) == (True, "refused")


def test_a_model_that_takes_video_but_cannot_hear_also_gets_the_transcript(host, alice, heard):
    model = host.script("Done.", ACCEPTS=["video/mp4", *PICTURES])
    alice.send("Watch", alice.upload(film(), "a.mp4"))
    request = model.requests[-1]
    assert ([part.data for part in request.files], "[0:40] I say bridge" in request.text) == ([film()], True)


def test_another_model_is_told_what_it_cannot_hear(host, alice):
    host.agent(MODELS={"hears": "google:gemini-3-pro"})
    host.script("Done.", ACCEPTS=PICTURES)
    assert "no transcriber" in reasons(alice.send("Listen", alice.upload(note(), "a.wav")))
    with pytest.raises(AgentError, match="no transcriber"):
        ask(alice.actor, "Watch", media_ids=[alice.upload(film(), "a.mp4")])


def test_it_is_made_once_and_counted(host, alice, heard, monkeypatch):
    host.agent(ACCOUNT_OF=lambda actor: "acme")
    media_id = alice.upload(note(), "a.wav")
    alice.send("Again", thread=alice.send("Listen", media_id).thread_id)
    monkeypatch.setattr(documents, "EXTRACTOR_VERSION", 999)
    assert "I say apple" in attachment_text(alice.actor, media_id)
    row = Usage.objects.get(purpose="transcription")
    assert (len(heard.files), row.actor_id, row.account) == (1, alice.actor.id, "acme")
    assert (row.model, row.input_tokens, row.estimated, row.cost_usd > 0) == (
        "openai:whisper-1",
        30,
        True,
        True,
    )


def test_a_recording_that_was_cut_off_gives_what_is_there_and_says_so(host, alice, heard):
    model = host.script("Done.", ACCEPTS=[])
    data = Path(example_project.__file__).with_name("voice-note.m4a").read_bytes()
    turn = alice.send("Listen", alice.upload(data[: len(data) // 2], "a.m4a"))
    assert ("Automatic transcript" in model.requests[-1].text, len(heard.files)) == (True, 1)
    assert "Parts of the sound are damaged" in reasons(turn)


def test_the_preview_shows_the_transcript_and_the_frames(host, alice, heard):
    host.script("Done.", ACCEPTS=PICTURES)
    reading = alice.get(f"attachments/{alice.upload(film(), 'a.mp4')}/reading").json()
    assert ("[0:40] I say bridge" in reading["text"], len(reading["pictures"])) == (True, 12)
    assert alice.client.get(reading["pictures"][0]["url"])["Content-Type"] == "image/jpeg"


def test_a_recording_among_the_hosts_files_is_transcribed_ahead_and_searched(host, alice, heard):
    media_id = alice.upload(note(), "a.wav")
    assert (prepare_files([media_id]).ready, len(heard.files)) == (1, 1)
    host.agent(FILES=lambda turn: [media_id])
    model = host.script(ScriptedCall("search_files", {"query": "apple"}), "Done.", TOOLS=True)
    alice.send("Look it up")
    assert "I say apple" in model.requests[-1].results[0]
    assert len(heard.files) == 1


def test_a_spent_quota_stops_it(host, alice, heard):
    host.agent(
        TOKEN_QUOTA="1000/day",
        TRANSCRIBER=host.settings.AGORA_AGENT["TRANSCRIBER"] | {"NAME": "openai:gpt-transcribe"},
    )
    with pytest.raises(AgentError, match="allowance"):
        attachment_text(alice.actor, alice.upload(recording("flac", {}, 400), "a.flac"))
    assert 1000 <= usage_of(alice.actor).input_tokens <= 1300


def test_the_tools_reach_the_transcript(host, alice, heard):
    host.agent(TOKEN_QUOTA="20000/day")
    call = Calling(host, alice, ACCEPTS=["audio/wav"])
    call.attach(recording("wav", {135: "dolphin"}, 140), "a.wav")
    call.attach(b"a,b\n1,2\n", "offers-the-tools.csv")
    assert heard.files == []
    assert "[2:15] I say dolphin." in call("search_files", query="dolphin")
    assert "[2:15] I say dolphin." in call("read_file", file="a.wav")
    assert "2:15" in call("query_table", sql="select text from lines where text like '%dolphin%'")


@pytest.mark.parametrize("max_bytes", [25 * 2**20, 2**20], ids=["OpenAI's limit", "a proxy's"])
def test_a_long_recording_is_split_between_words(alice, heard, max_bytes):
    heard.max_bytes, seconds = max_bytes, 900 if max_bytes > 2**20 else 100
    said = {at: "apple" if at % 2 else "forest" for at in range(1, seconds - 1, 3)}
    text = attachment_text(alice.actor, alice.upload(recording("flac", said, seconds), "a.flac"))
    found = [(int(m) * 60 + int(s), word) for m, s, word in re.findall(r"\[(\d+):(\d+)\] I say (\w+)", text)]
    assert (found, len(heard.files) > 2) == (list(said.items()), True)


def test_a_model_that_gives_no_times_gets_short_clips(host, alice, provider):
    host.agent(TRANSCRIBER=provider.transcriber("gpt-transcribe"))
    text = attachment_text(alice.actor, alice.upload(recording("wav", {70: "engine"}, 80), "a.wav"))
    assert re.search(r"\[0:5\d\] I say engine", text)


def test_words_are_joined_into_each_speakers_sentences(host, alice):
    class ByWord(TestTranscriptionModel):
        async def transcribe(self, audio, *, settings=None):
            said = zip(["Good", "day.", "[Page", "2]", "Yes"], "AAAAB", strict=True)
            words = [
                SpeechTimestamp(text=word, start_ms=1000 * at, duration_ms=1, speaker_id=by)
                for at, (word, by) in enumerate(said)
            ]
            return TranscriptionResult("", timestamps=words, model_name="m", provider_name="p")

    host.agent(TRANSCRIBER=lambda actor: ByWord())
    with transaction.atomic():
        text = attachment_text(Actor("a"), stage_attachment(Actor("a"), note(), name="a.wav").media_id)
    assert text.split("\n\n")[1:] == [
        "[0:00, speaker A] Good day.",
        "[0:02, speaker A] \\[Page 2\\]",
        "[0:04, speaker B] Yes",
    ]


def test_a_failing_transcriber_breaks_no_turn_and_no_clip_is_paid_for_twice(host, alice, provider):
    host.agent(TRANSCRIBER=provider.transcriber("gpt-transcribe"))
    model, heard = host.script("Done.", "Done.", ACCEPTS=PICTURES), provider.transcriptions
    heard.fails_after = 1
    turn = alice.send("Watch", alice.upload(film(), "a.mp4"))
    assert (turn.text, len(model.requests[-1].files)) == ("Done.", 12)
    assert "could not be transcribed just now" in reasons(turn)
    heard.fails_after = 100
    alice.send("And now?", thread=turn.thread_id)
    assert "I say bridge" in model.requests[-1].text
    assert sum(map(len, heard.files)) < 61 * recordings.BYTES_PER_SECOND


def test_a_turn_that_cannot_wait_gets_what_is_transcribed_and_is_told_the_rest(
    host, alice, provider, monkeypatch
):
    host.agent(TRANSCRIBER=provider.transcriber("gpt-transcribe"))
    monkeypatch.setattr(partial_texts, "FIRST_SECONDS", 0)
    monkeypatch.setattr(transcripts, "_AT_ONCE", 1)
    as_wav, is_held, go_on = recordings.as_wav, threading.Event(), threading.Event()

    def second_clip_waits(sound, start, end):
        if start:
            is_held.set()
            assert go_on.wait(60)
        return as_wav(sound, start, end)

    monkeypatch.setattr(recordings, "as_wav", second_clip_waits)
    file = find_file(alice.actor, alice.upload(recording("wav", {1: "apple", 40: "bridge"}, 45), "a.wav"))
    model = host.script("Done.", "Done.", ACCEPTS=[])
    monkeypatch.setattr(loader, "_SHARE_FOR_OCR", 0)
    file.transcribe_for(alice.actor)
    file.start()
    try:
        assert is_held.wait(60)
        turn = alice.send("Listen", file.media.id)
    finally:
        go_on.set()
    assert ("apple" in model.requests[-1].text, "bridge" in model.requests[-1].text) == (True, False)
    assert "Not transcribed yet: from 0:29 on. Ask again" in reasons(turn)
    assert "bridge" in attachment_text(alice.actor, file.media.id)
    alice.send("And now?", thread=turn.thread_id)
    assert ("bridge" in model.requests[-1].text, "Not transcribed" in model.requests[-1].text) == (
        True,
        False,
    )
    assert len(provider.transcriptions.files) == 2


def test_a_transcriber_that_fails_half_way_gives_a_turn_its_half_and_a_script_an_error(host, alice, provider):
    host.agent(TRANSCRIBER=provider.transcriber("gpt-transcribe"))
    model, provider.transcriptions.fails_after = host.script("Done.", ACCEPTS=[]), 4
    media_id = alice.upload(recording("flac", {1: "apple", 130: "bridge"}, 140), "a.flac")
    assert "Not transcribed yet: from 1:5" in reasons(alice.send("Listen", media_id))
    assert "I say apple" in model.requests[-1].text
    with pytest.raises(AgentError, match="could not be transcribed"):
        attachment_text(alice.actor, media_id)


def test_a_shared_recording_is_paid_for_once_and_never_by_someone_with_no_transcriber(
    host, alice, bob, provider
):
    host.agent(TRANSCRIBER=lambda actor: provider.transcriber() if actor == alice.actor else None)
    media_id = alice.upload(note(), "a.wav")
    assert refusal(bob.get(f"attachments/{media_id}/content?variant=text")) == (404, "not_found")
    host.attachments(CAN_ACCESS=lambda record, actor, allowed: True)
    assert (attachment_text(bob.actor, media_id), provider.transcriptions.files) == ("", [])
    assert attachment_text(alice.actor, media_id) == attachment_text(bob.actor, media_id) != ""
    assert Usage.objects.get().actor_id == alice.actor.id


def test_a_transcriber_that_cannot_be_built_breaks_no_turn(host, alice):
    host.agent(TRANSCRIBER="openai:whisper-1")  # With no key.
    turn = alice.send("Listen", alice.upload(note(), "a.wav"))
    assert (turn.kinds[-1], "could not be transcribed" in reasons(turn)) == ("done", True)


def test_without_the_extra_the_file_goes_to_the_transcriber_as_it_is(host, alice, heard, monkeypatch):
    monkeypatch.setattr(recordings, "can_decode", lambda: False)
    model = host.script("Done.", ACCEPTS=PICTURES)
    turn = alice.send("Watch", alice.upload(film(), "a.mp4"))
    monkeypatch.setattr(documents, "EXTRACTOR_VERSION", 999)
    alice.send("Again", thread=turn.thread_id)
    assert (heard.files, "undecoded" in model.requests[-1].text) == ([film()], True)
    assert reasons(turn) == f"{TRANSCRIBED} The video's picture is not shown."


def test_a_vision_model_gets_frames_from_all_of_a_video_with_their_times(host, alice, heard):
    model = host.script("Done.", ACCEPTS=PICTURES, LIMITS={"MAX_IMAGES": 3})
    turn = alice.send("Watch", alice.upload(film(), "a.mp4"))
    request = model.requests[-1]
    assert list(map(colour_of, request.files)) == COLOURS
    assert re.findall(r"\[image: a.mp4, at (\S+)\]", request.text) == ["0:02", "0:22", "0:42"]
    assert reasons(turn) == f"{TRANSCRIBED} It sees the video as 3 still frames."


def test_a_phones_video_is_upright_and_one_with_no_sound_costs_nothing(host, alice, heard):
    model = host.script("Done.", ACCEPTS=PICTURES)
    alice.send("Watch", alice.upload(recording("mov", None, 1, [RED], rotation=-90), "a.mov"))
    (frame,) = model.requests[-1].files
    assert (colour_of(frame, (170, 310)), colour_of(frame), heard.files) == (RED, (0, 0, 0), [])


def test_view_file_shows_any_moment(host, alice, heard):
    call = Calling(host, alice, ACCEPTS=PICTURES)
    # As a browser records: with no length and no index.
    call.attach(recording("webm", {}, 30, COLOURS, live="1"), "a.webm")
    for time, colour in [("0:09.5", RED), (10, GREEN), ("0:30", BLUE)]:
        assert "Shown next: a.webm, at 0:" in call("view_file", file="a.webm", time=time)
        assert colour_of(call.model.requests[-1].files[-1]) == colour
    call("view_file", file="a.webm", time="5", region=[0, 0.6, 1, 1])
    assert colour_of(call.model.requests[-1].files[-1]) == (0, 0, 0)
    assert "ends at 0:30" in call("view_file", file="a.webm", time="2:15")
    assert "Give a time" in call("view_file", file="a.webm", time="noon")


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile secret.wav\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nhttp://127.0.0.1:{port}/a.ts\n#EXT-X-ENDLIST\n",
    ],
    ids=["a file", "a URL"],
)
def test_nothing_that_a_container_names_is_opened(tmp_path, playlist):
    """Past the upload's check, as a host's own store may hold it."""
    (tmp_path / "secret.wav").write_bytes(note())
    with socket.create_server(("127.0.0.1", 0)) as server:
        (path := tmp_path / "a.m3u8").write_text(playlist.format(port=server.getsockname()[1]))
        with pytest.raises(AgentError, match="damaged"):
            recordings.measure(path, "video/mp4")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
