"""What a file says is for staff who may open that file, wherever a turn has left a copy of it."""

import pytest
from django.contrib import admin
from pydantic_ai import Agent, ModelRetry

from agora_agent.attachments import attachment_text
from agora_agent.models import Media, Message, Thread, Trace
from agora_agent.testing import ScriptedCall
from tests.admin.pages import THREADS, TRACES, latest_trace, read
from tests.attachments.test_library import shelf  # noqa: F401
from tests.protocols import helpdesk

SECRET = "Kowalczyk"
PAYROLL = (f"{SECRET} earns 9000.\n" + "A line of the payroll.\n" * 3000).encode()
READ = ScriptedCall("read_file", {"file": "payroll.txt", "lines": "1-5"})


def all_pages(client):
    threads = [f"{THREADS}{thread.pk}/change/" for thread in Thread.objects.all()]
    traces = [f"{TRACES}{trace.pk}/change/" for trace in Trace.objects.all()]
    return [read(client, url).text for url in [*threads, *traces]]


def assert_only_for_file_viewers(staff):
    assert SECRET in " ".join(all_pages(staff("view_thread", "view_trace", "view_media")))
    assert SECRET not in " ".join(all_pages(staff("view_thread", "view_trace")))


@pytest.fixture
def thread_id(host, traced, alice):
    host.agent(MAX_CONTEXT_TOKENS=6000)
    host.script(READ, "It is a payroll.")
    return alice.send("What is this?", alice.upload(PAYROLL, "payroll.txt")).thread_id


def test_a_file_tools_result(thread_id, staff):
    assert_only_for_file_viewers(staff)
    transcript, *_, trace = all_pages(staff("view_thread", "view_trace"))
    for page in (transcript, trace):
        for words in ("What is this?", "payroll.txt", "It is a payroll.", "may quote a file"):
            assert words in page


def test_a_trace_whose_messages_and_file_have_been_deleted(thread_id, alice, staff):
    alice.delete(f"threads/{thread_id}/from/{alice.messages(thread_id)[0]['id']}")
    assert alice.delete(f"attachments/{Media.objects.get().pk}").status_code == 204
    assert SECRET not in " ".join(all_pages(staff("view_thread", "view_trace")))


def test_a_summary_and_the_call_that_wrote_it(host, thread_id, alice, staff):
    host.script(lambda request: "Noted." if "word" in request.text[-20:] else f"{SECRET} earns 9000.")
    for _ in range(3):
        alice.send("word " * 1500, thread=thread_id)
    Message.objects.filter(content__contains=SECRET).update(content="Noted.")
    assert SECRET in Thread.objects.get().summary
    assert_only_for_file_viewers(staff)


@pytest.mark.parametrize("fails", [False, True])
def test_a_hosts_tool_that_reads_the_file(host, traced, alice, staff, fails):
    media_id, agent = alice.upload(PAYROLL[:100], "payroll.txt"), Agent()

    @agent.tool_plain
    def audit() -> str:
        if fails:
            raise ModelRetry(attachment_text(alice.actor, media_id))
        return attachment_text(alice.actor, media_id)

    host.agent(AGENT=agent)
    host.script(ScriptedCall("audit", {}), "Done.")
    alice.send("Audit it", media_id)
    assert SECRET not in " ".join(all_pages(staff("view_thread", "view_trace")))
    assert fails or SECRET in " ".join(all_pages(staff("view_thread", "view_trace", "view_media")))


def test_a_narrowed_media_admin_narrows_results_too(thread_id, boss, monkeypatch):
    media_admin = admin.site.get_model_admin(Media)
    monkeypatch.setattr(media_admin, "get_queryset", lambda request: Media.objects.none())
    assert SECRET not in " ".join(all_pages(boss))


@pytest.mark.parametrize(
    ("listing", "lookup"),
    [
        (TRACES, "event__icontains"),
        (TRACES, "event__sections__2__content__regex"),
        (THREADS, "summary__contains"),
    ],
)
def test_a_list_cannot_be_filtered_by_it(thread_id, staff, listing, lookup):
    browser = staff("view_thread", "view_trace")
    assert browser.get(listing, {lookup: SECRET}).status_code == 400
    assert browser.get(listing, {"q": SECRET}).context["cl"].result_count == 0


def test_a_thread_without_files_shows_its_tools_results(host, traced, alice, staff):
    host.agent(AGENT=helpdesk.agent)
    host.script(ScriptedCall("find_order", {"number": 7}), "On its way.")
    thread_id = alice.send("Where is it?").thread_id
    assert "shipped" in read(staff("view_thread"), f"{THREADS}{thread_id}/change/").text
    assert "shipped" in read(staff("view_trace"), latest_trace()).text


def test_passages_and_earlier_results_for_a_model_without_tools(host, thread_id, alice, staff):
    model = host.script("Noted.", TOOLS=False)
    alice.send("Who earns 9000?", thread=thread_id)
    assert SECRET in model.requests[-1].text
    assert SECRET not in " ".join(all_pages(staff("view_thread", "view_trace")))


def test_a_version_that_an_edit_replaced(host, thread_id, alice, staff):
    host.script("Noted.")
    alice.send("Never mind", thread=thread_id, replaceFrom=alice.messages(thread_id)[0]["id"])
    assert SECRET not in " ".join(all_pages(staff("view_thread", "view_trace")))


@pytest.mark.parametrize("trail", ["whole", "no sources", "FILES unset", "no messages"])
def test_view_media_does_not_open_the_hosts_own_files(host, traced, alice, staff, boss, shelf, trail):  # noqa: F811
    shelf("payroll.txt", PAYROLL[:100])
    host.script(READ, "Done.", TOOLS=True)
    thread_id = alice.send("Who earns 9000?").thread_id
    if trail == "no sources":
        # As after a turn whose process died.
        Message.objects.update(sources=None)
    elif trail == "FILES unset":
        host.agent(FILES=None)
    elif trail == "no messages":
        alice.delete(f"threads/{thread_id}/from/{alice.messages(thread_id)[0]['id']}")
    assert SECRET in " ".join(all_pages(boss))
    for more in ([], ["view_media"]):
        assert SECRET not in " ".join(all_pages(staff("view_thread", "view_trace", *more)))


def test_a_narrowed_media_admin_covers_a_hidden_versions_file(host, thread_id, alice, boss, monkeypatch):
    host.script("Noted.")
    alice.send("Never mind", thread=thread_id, replaceFrom=alice.messages(thread_id)[0]["id"])
    monkeypatch.setattr(
        admin.site.get_model_admin(Media), "get_queryset", lambda request: Media.objects.none()
    )
    assert SECRET not in " ".join(all_pages(boss))
