"""Transcripts and the trace viewer."""

import threading

import pytest
from django.contrib.auth.models import User

from agora_agent import Actor
from agora_agent.admin import conversations
from agora_agent.chat import thread_for
from agora_agent.models import Media, Message, Thread, Trace
from agora_agent.testing import ScriptedCall
from tests.admin.pages import (
    MEDIA,
    THREADS,
    TRACES,
    delete_one,
    delete_selected,
    latest_trace,
    picture_size,
    read,
)
from tests.protocols import helpdesk
from tests.support import drawn


def test_a_transcript_has_the_messages_in_order_with_their_files(host, alice, boss):
    host.script("First answer.", "Second answer.", ACCEPTS=[])
    thread_id = alice.send("One", alice.upload(name="red.png")).thread_id
    alice.send("Two", thread=thread_id)
    assert "One alice 4 Idle" in read(boss, THREADS).text

    page = read(boss, f"{THREADS}{thread_id}/change/")
    notice = "This model cannot read this kind of file."
    places = [
        page.text.index(words) for words in ("red.png", "First answer.", notice, "Two", "Second answer.")
    ]
    assert places == sorted(places)
    assert picture_size(boss, page.pictures["red.png"]) == (64, 48)


def test_a_long_transcript_has_pages(alice, boss, monkeypatch):
    monkeypatch.setattr(conversations, "MESSAGES_PER_PAGE", 2)
    thread_id = alice.send("One").thread_id
    alice.send("Two", thread=thread_id)
    url = f"{THREADS}{thread_id}/change/"
    first = read(boss, url, page="nonsense")
    assert "Two" not in first.text
    assert first.links.count("?page=2") == 2
    assert first.text.index("Messages 1 to 2 of 4") < first.text.index("This is the answer.")
    assert "Two" in read(boss, url, page=2).text


def test_a_thread_is_found_by_its_id(alice, boss):
    wanted, _ = alice.send("One").thread_id, alice.send("Two")
    assert read(boss, THREADS, q=wanted).selected == [wanted]


def test_a_hosts_thread_is_found_and_named_by_its_key(alice, boss):
    alice.send("Another")
    thread_id = thread_for(alice.actor, "ticket:7")
    listed = read(boss, THREADS, q="ticket:7")
    assert (listed.selected, "ticket:7 alice 0 Idle" in listed.text) == ([thread_id], True)
    assert "Key: ticket:7" in read(boss, f"{THREADS}{thread_id}/change/").text


def test_deleting_a_thread_stops_its_turn_and_frees_its_files(host, alice, staff):
    release = threading.Event()
    host.script(lambda request: release.wait(60) and "Too late.")
    browser = staff("view_thread", "delete_thread")
    turn = alice.start("Look", alice.upload())
    try:
        assert alice.try_send("And then?", thread=turn.thread_id).status_code == 202
        transcript = read(browser, f"{THREADS}{turn.thread_id}/change/").text
        assert transcript.index("photo.png") < transcript.index("queued") < transcript.index("And then?")

        assert "Successfully deleted 1 thread." in delete_one(browser, THREADS, turn.thread_id).text
        assert "text" not in turn.kinds
    finally:
        release.set()
    assert not Message.objects.exists()
    assert not Media.objects.get().links.exists()


def test_deleting_threads_of_several_owners_takes_their_traces(traced, alice, bob, staff):
    ids = [alice.send("One").thread_id, bob.send("Two").thread_id]
    kept = bob.send("Three").thread_id
    browser = staff("view_thread", "delete_thread")
    assert set(delete_selected(browser, THREADS, ids).selected) == set(ids)
    assert Thread.objects.count() == 3
    assert delete_selected(browser, THREADS, ids, post="yes").selected == [kept]
    assert str(Trace.objects.get().thread_id) == kept


def test_a_trace_draws_each_file_beside_its_text_with_its_delivery(host, traced, alice, boss):
    host.script("A red square.", ACCEPTS=["image/png"])
    host.agent(SYSTEM_PROMPT="Be brief.")
    thread_id = alice.send("What is this?", alice.upload(name="red.png")).thread_id
    alice.send("And these?", alice.upload(b"a,b\n1,2\n", "table.csv"), thread=thread_id)

    page = read(boss, latest_trace())
    shown = page.text.partition("The event as JSON")[0]
    assert "System Be brief. User What is this? red.png image/png" in shown
    assert (
        "Sent inline Assistant A red square. User And these? csv table.csv text/csv, 8 bytes Sent as text"
        in shown
    )
    assert "Output first token after" in shown
    assert picture_size(boss, page.pictures["red.png"]) == (64, 48)
    assert f"{THREADS}{thread_id}/change/" in page.links


def test_a_file_that_was_not_sent_is_drawn_with_the_reason(host, traced, alice, boss):
    host.script(ACCEPTS=[])
    alice.send("Look", alice.upload())
    page = read(boss, latest_trace())
    assert "Not sent This model cannot read this kind of file." in page.text
    assert list(page.pictures) == ["photo.png"]


def test_a_trace_says_that_a_long_file_went_as_an_overview(traced, alice, boss):
    alice.send("Read it", alice.upload(b"A line of the log.\n" * 100_000, "long.txt"))
    assert "Sent as an overview" in read(boss, latest_trace()).text


def test_without_log_data_a_trace_still_says_how_files_went(host, alice, boss, staff):
    host.agent(TRACING={})
    alice.send("Secret words", alice.upload())
    page = read(boss, latest_trace())
    assert "set LOG_DATA" in page.text
    assert "Sent inline" in page.text
    assert picture_size(boss, page.pictures["photo.png"]) == (64, 48)
    without_names = read(staff("view_trace"), latest_trace()).html
    assert "photo.png" not in without_names
    assert "Secret words" not in without_names


def test_a_trace_outlives_its_file(traced, alice, boss):
    media_id = alice.upload()
    thread_id = alice.send("Look", media_id).thread_id
    alice.delete(f"threads/{thread_id}/from/{alice.messages(thread_id)[0]['id']}")
    delete_one(boss, MEDIA, media_id)
    page = read(boss, latest_trace())
    assert "photo.png image/png Sent inline" in page.text
    assert page.pictures == {}


def test_a_url_in_a_trace_is_never_loaded(traced, alice, boss):
    alice.send("Look")
    part = {"type": "image_url", "image_url": {"url": "https://files.example/a.png"}}
    section = {"kind": "message", "role": "user", "content": "", "parts": [part]}
    Trace.objects.update(event={"sections": [section]})
    page = read(boss, latest_trace())
    assert "[image:https://files.example/a.png]" in page.text
    assert page.pictures == {}


def test_the_trace_list_shows_usage_and_failures(host, traced, alice, boss):
    host.script("Fine.", RuntimeError("The provider fell over."))
    fine = alice.send("One")
    assert alice.start("Two").kinds[-1] == "error"
    assert "The provider fell over." in read(boss, latest_trace()).text.partition("The event as JSON")[0]

    (traces_url,) = [
        url for url in read(boss, f"{THREADS}{fine.thread_id}/change/").links if f"{TRACES}?" in url
    ]
    listed = boss.get(traces_url).context["cl"].result_list
    assert [str(trace.thread_id) for trace in listed] == [fine.thread_id]
    usage = alice.messages(fine.thread_id)[-1]["usage"]
    assert (
        f"{usage['inputTokens']} in, {usage['outputTokens']} out alice" in read(boss, TRACES, q="alice").text
    )


@pytest.mark.parametrize("listing", [THREADS, TRACES])
def test_an_unknown_id_leads_back_to_the_index(boss, listing):
    assert boss.get(f"{listing}nonsense/change/")["Location"] == "/admin/"


def test_with_attachments_off_files_are_only_named(host, traced, alice, boss):
    media_id = alice.upload(drawn.png(), "red.png")
    thread_id = alice.send("Look", media_id).thread_id
    host.agent(ATTACHMENTS=None)

    for url in (f"{THREADS}{thread_id}/change/", latest_trace()):
        page = read(boss, url)
        assert ("red.png" in page.text, page.pictures) == (True, {})
    assert MEDIA not in read(boss, "/admin/").links
    assert "Attachments are off" in read(boss, MEDIA).text
    assert boss.get(f"{MEDIA}{media_id}/content/").status_code == 404
    assert boss.post(f"{MEDIA}{media_id}/delete/", {"post": "yes"}).status_code == 403


@pytest.mark.parametrize("words", ["alice", "ALICE.martin", "a.martin@example.com", "martin alice", "Lisbet"])
def test_a_person_is_found_by_part_of_a_name_or_address(traced, person, bob, boss, words):
    alice = person("Alice.Martin")
    User.objects.filter(pk=alice.user.pk).update(email="A.Martin@example.com", first_name="Lisbet")
    media_id = alice.upload()
    thread_id = alice.send("One", media_id).thread_id
    bob.send("Two", bob.upload())
    assert read(boss, THREADS, q=words).selected == [thread_id]
    assert read(boss, MEDIA, q=words).selected == [media_id]
    assert boss.get(TRACES, {"q": words}).context["cl"].result_count == 1


def test_a_person_is_found_under_a_hosts_own_resolver(host, alice, bob, boss):
    host.agent(
        ACTOR_RESOLVER=lambda request: Actor(f"acme:{request.user.pk}"),
        ACTORS_OF_USER=lambda user: [Actor(f"acme:{user.pk}")],
    )
    wanted, _ = alice.send("One").thread_id, bob.send("Two")
    assert read(boss, THREADS, q="ali").selected == [wanted]


def test_an_owner_filter_shows_and_does_not_outlast_a_search(alice, bob, boss):
    wanted, _ = alice.send("One").thread_id, bob.send("Two")
    page = read(boss, THREADS, owner_id=alice.actor.id, o="1")
    assert page.selected == [wanted]
    assert "Showing only those of alice. Show all" in page.text
    assert "?o=1" in page.links
    assert "owner_id" not in [field.get("name") for tag, field in page.tags if tag == "input"]
    assert "Showing only" not in read(boss, THREADS).text


def test_a_trace_begins_with_its_own_question(host, traced, alice, boss):
    thread_id = alice.send("The first question").thread_id
    alice.send("The last question", thread=thread_id)
    folded, _, shown = (
        read(boss, latest_trace()).html.partition("2 earlier messages")[2].partition("</details>")
    )
    assert "The first question" in folded
    assert "The last question" in shown.partition("Output")[0]


def test_a_transcript_shows_tool_calls_and_failures_with_their_traces(host, traced, alice, boss, staff):
    host.agent(AGENT=helpdesk.agent)
    host.script(ScriptedCall("find_order", {"number": 7}), "Shipped.", RuntimeError("Down."))
    thread_id = alice.send("Where is it?").thread_id
    assert alice.start("And now?", thread=thread_id).kinds[-1] == "error"

    url = f"{THREADS}{thread_id}/change/"
    page = read(boss, url)
    call = 'find_order Done { "number": 7 } { "number": 7, "state": "shipped" }'
    assert f"Trace 1 Trace 2 {call} Shipped." in page.text
    assert "Trace And now? This turn failed: The model could not answer." in page.text
    traces = [f"{TRACES}{trace.pk}/change/" for trace in Trace.objects.order_by("pk")]
    assert [link for link in page.links if link in traces] == traces
    assert 'Calls find_order { "number": 7 }' in read(boss, traces[0]).text
    assert TRACES not in read(staff("view_thread"), url).html
