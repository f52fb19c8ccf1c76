"""Opening, listing, finding, forking and deleting threads."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.site

AS_JSON = {"Accept": "application/json"}


def test_a_long_thread_is_read_a_page_at_a_time(visit, server, user):
    client, fields = server.client(user), {}
    for number in range(27):
        sent = {"message": f"Question {number}", **fields}
        fields = {"threadId": client.post("chat", json=sent, headers=AS_JSON).json()["threadId"]}
    chat = visit(server, f"/page/fixed?id={fields['threadId']}")
    expect(chat.said).to_have_count(50)
    expect(chat.answer).to_be_in_viewport()

    chat.button("Show earlier messages").click()

    expect(chat.said).to_have_count(54)
    expect(chat.questions.nth(2)).to_be_in_viewport()
    expect(chat.button("Show earlier messages")).to_be_hidden()
    chat.ask("One more")
    expect(chat.said).to_have_count(56)


def test_a_fork_leaves_the_original_whole(chat):
    chat.ask("First [[say=One]]")
    chat.ask("Second [[say=Two]]")

    chat.button("Fork a new chat from here", chat.answers.first).dblclick()

    expect(chat.said).to_have_text(["First [[say=One]]", "One"])
    expect(chat.threads).to_have_text(["First [[say=One]] (fork)", "First [[say=One]]"])
    chat.threads.last.click()
    expect(chat.said).to_have_count(4)


def test_an_answer_stays_in_its_thread_when_another_is_opened(chat, provider):
    chat.start_held_answer(provider)

    chat.button("New chat").click()
    expect(chat.said).to_have_count(0)
    provider.release()
    chat.ask("Other [[say=Separate]]")

    expect(chat.said).to_have_text(["Other [[say=Separate]]", "Separate"])
    chat.threads.filter(has_text="Count").click()
    expect(chat.said).to_have_text(["Count. [[chunks=4]]", "1 2 3 4"])


def test_a_thread_is_renamed_and_deleted(chat, server, user):
    chat.ask("Hello")
    dialog = chat.page.get_by_role("dialog")

    chat.threads.hover()
    chat.button("Rename Hello").click()
    dialog.get_by_label("Title").fill("Greeting")
    chat.button("Rename", dialog).click()

    expect(chat.threads).to_have_text("Greeting")
    expect(chat.page.get_by_role("heading", level=2)).to_have_text("Greeting")
    chat.threads.hover()
    chat.button("Delete Greeting").click()
    chat.button("Delete", dialog).click()
    expect(chat.threads).to_have_count(0)
    expect(chat.said).to_have_count(0)
    assert server.client(user).get("threads").json() == []


def test_chats_are_listed_at_once_and_found_by_their_words(chat, provider):
    chat.hold_requests("**/agent/models")
    chat.page.reload()
    chat.ask("Hello [[say=Aardvark]]")
    chat.button("New chat").click()
    chat.start_held_answer(provider)
    expect(chat.threads).to_have_count(2)

    chat.page.get_by_role("searchbox", name="Search chats").fill("aardvark")

    expect(chat.threads).to_have_text(["Hello [[say=Aardvark]]"])
    chat.page.get_by_role("searchbox", name="Search chats").fill("zebra")
    expect(chat.page.get_by_text("Nothing matches.")).to_be_visible()


def test_older_threads_are_a_click_away_and_stay_up_to_date(visit, server, user):
    client = server.client(user)
    first = client.post("chat", json={"message": "Oldest"}, headers=AS_JSON).json()
    for _ in range(51):
        client.post(f"threads/{first['threadId']}/fork-from/{first['message']['id']}")
    chat = visit(server)
    expect(chat.threads).to_have_count(50)

    chat.button("Show older chats").click()

    expect(chat.threads).to_have_count(52)
    chat.ask("Newest")
    expect(chat.threads).to_have_count(53)
    expect(chat.threads.first).to_have_text("Newest")
    expect(chat.button("Show older chats")).to_be_hidden()

    chat.threads.last.hover()
    chat.button("Rename Oldest").click()
    chat.dialog.get_by_label("Title").fill("Renamed")
    chat.button("Rename", chat.dialog).click()
    expect(chat.threads.last).to_have_text("Renamed")
    client.delete(f"threads/{first['threadId']}")
    chat.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(chat.threads).to_have_count(52)


def test_a_thread_that_was_deleted_elsewhere_gives_way_to_a_new_chat(chat, server, user):
    chat.allow_failed_requests(404)
    chat.ask("Hello")
    client = server.client(user)
    client.delete(f"threads/{client.get('threads').json()[0]['id']}")

    chat.page.reload()

    expect(chat.page.get_by_text("How can I help?")).to_be_visible()
    chat.ask("Afresh")
