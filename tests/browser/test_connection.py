"""Connections that drop, and pages that reload."""

import pytest
from playwright.sync_api import expect

from tests.browser.chat import file
from tests.browser.sites import STRICT_POLICY, running_site
from tests.support import drawn

pytestmark = pytest.mark.site

COUNTED = " ".join(str(number) for number in range(1, 21))


@pytest.fixture(scope="module")
def photo():
    return file("photo.jpg", drawn.noisy_photo(4_000_000), "image/jpeg")


@pytest.fixture
def relayed(visit, server, relay):
    chat = visit(server, through=relay)
    chat.allow_failed_requests("net::", 409, 423)
    expect(chat.picker).to_be_visible()
    return chat


def stored_bytes(server, user):
    client = server.client(user)
    (entry,) = client.get("attachments").json()
    return client.get(f"attachments/{entry['mediaId']}/content", follow_redirects=True).content


def test_an_interrupted_upload_resumes_and_the_waiting_message_follows(relayed, relay, server, user, photo):
    relay.go_down_after(2_600_000)
    relayed.attach(photo, wait=False)
    expect(relayed.uploads).to_contain_text("Reconnecting")
    assert 0.4 < relayed.page.get_by_role("progressbar").evaluate("bar => bar.value") < 1
    relayed.send("What is this?")
    sent_before = relay.sent

    relay.come_back()

    expect(relayed.answer).to_have_text("This is the answer.")
    assert stored_bytes(server, user) == photo["buffer"]
    assert relay.sent - sent_before < len(photo["buffer"]) - 2_000_000


def test_an_upload_whose_connection_hangs_goes_on_over_another(relayed, relay, server, user, photo):
    relayed.page.clock.install()
    relay.hang_after(1_400_000)
    relayed.attach(photo, wait=False)
    relayed.wait_until(lambda: relay.hung)
    progress = relayed.page.get_by_role("progressbar")
    relayed.wait_until(lambda: progress.evaluate("bar => bar.value") * len(photo["buffer"]) > 2**21 - 1)

    relayed.page.clock.fast_forward(15_000)

    relayed.wait_until_attached("photo.jpg")
    assert stored_bytes(server, user) == photo["buffer"]


def test_retry_continues_an_upload_that_gave_up(relayed, relay, server, user, photo):
    relayed.page.clock.install()
    relay.go_down_after(2_600_000)
    relayed.attach(photo, wait=False)
    retry = relayed.button("Retry photo.jpg")
    expect(relayed.uploads).to_contain_text("Reconnecting")
    relayed.wait_until(lambda: relayed.page.clock.fast_forward(9000) or retry.is_visible())
    expect(relayed.uploads).to_contain_text("The server could not be reached")
    relay.come_back()
    relayed.send("What is this?")
    expect(relayed.alert).to_contain_text("Could not attach photo.jpg")

    retry.click()

    relayed.wait_until_attached("photo.jpg")
    assert stored_bytes(server, user) == photo["buffer"]
    assert relayed.methods_sent_to("attachments/uploads$") == ["POST"]
    assert relayed.methods_sent_to("/agent/chat") == []


def test_removing_a_file_on_its_way_drops_its_upload(chat, photo):
    held = []
    chat.page.route("**/agent/uploads/*", lambda route: held.append(route))
    chat.attach(photo, wait=False)
    chat.wait_until(lambda: held)

    with chat.page.expect_response(lambda response: response.request.method == "DELETE") as dropped:
        chat.button("Remove photo.jpg").click()

    assert dropped.value.status == 204
    expect(chat.uploads).to_have_count(0)


def test_a_reload_in_mid_answer_rejoins_it(chat, provider):
    provider.hold(3)
    chat.send("Count. [[chunks=20]]")
    expect(chat.answer).to_have_text("1 2 3")

    chat.page.reload()

    expect(chat.answer).to_have_text("1 2 3")
    expect(chat.button("Stop")).to_be_visible()
    provider.release()
    expect(chat.button("Regenerate")).to_be_visible()
    expect(chat.answers.locator(".markdown")).to_have_text([COUNTED])
    assert len(provider.requests) == 1


def test_a_dropped_stream_carries_on_where_it_stopped(relayed, relay, provider):
    provider.hold(3)
    relayed.send("Count. [[chunks=20]]")
    expect(relayed.answer).to_have_text("1 2 3")

    relay.go_down()
    expect(relayed.answers).to_contain_text("Reconnecting")
    provider.release()
    relay.come_back()

    expect(relayed.button("Regenerate")).to_be_visible()
    expect(relayed.answer).to_have_text(COUNTED)
    assert relayed.methods_sent_to(r"/stream\?after=[1-9]")
    assert not relayed.methods_sent_to(r"/stream\?after=0")


def test_a_message_that_could_not_be_sent_says_so_and_can_be_tried_again(relayed, relay, provider):
    relayed.attach(file("red.png", drawn.png(), "image/png"))
    relayed.page.clock.install()
    relay.go_down()

    relayed.send("Do not lose this.")

    expect(relayed.pending).to_contain_text("Reconnecting")
    again = relayed.button("Try again")
    relayed.wait_until(lambda: relayed.page.clock.fast_forward(9000) or again.is_visible())
    expect(relayed.alert).to_contain_text("Not sent. The server could not be reached")
    relay.come_back()
    again.click()
    expect(relayed.said).to_have_text(["Do not lose this.", "This is the answer."])
    expect(relayed.alert).to_have_count(0)
    assert len(provider.last.images) == 1


def test_try_again_reads_a_thread_that_could_not_be_read_and_has_it_answered(chat, provider):
    chat.allow_failed_requests("net::")
    provider.fail(400)
    chat.send("Hello?")
    expect(chat.alert).to_contain_text("The model could not answer")
    chat.hold_requests("**/summary")
    chat.page.route("**/agent/threads/*", lambda route: route.abort(), times=1)
    chat.page.reload()
    expect(chat.alert).to_contain_text("The server could not be reached")

    chat.button("Try again").click()

    expect(chat.said).to_have_text(["Hello?", "This is the answer."])


def test_a_send_whose_response_is_lost_is_stored_and_answered_once(chat, provider, server, user):
    chat.allow_failed_requests("net::")
    chat.page.route("**/agent/chat?*", lambda route: (route.fetch(), route.abort()), times=2)

    chat.ask("Once.")

    assert chat.methods_sent_to(r"/agent/chat\?") == ["POST"] * 3
    assert len(provider.requests) == len(server.client(user).get("threads").json()) == 1
    expect(chat.said).to_have_text(["Once.", "This is the answer."])


def test_an_error_shows_above_the_drawer_and_clears_when_the_server_is_back(visit, server, relay):
    chat = visit(server, through=relay, viewport={"width": 400, "height": 700})
    chat.allow_failed_requests("net::")
    chat.ask("Hello")
    chat.button("Show chats").click()
    chat.button("Rename Hello").focus()
    chat.page.keyboard.press("Enter")
    relay.go_down()

    chat.button("Rename", chat.dialog).click()

    expect(chat.page.get_by_role("navigation").get_by_role("alert")).to_contain_text("could not be reached")
    chat.button("Try again").click(trial=True)
    relay.come_back()
    expect(chat.alert).to_have_count(0)


def test_signing_in_again_in_another_tab_does_not_break_the_page(chat, user):
    chat.allow_failed_requests(403)
    expect(chat.picker).to_be_visible()

    chat.page.request.get(f"/sign-in/{user}")

    chat.ask("Still there?")
    assert chat.methods_sent_to("/agent/chat") == ["POST", "POST"]


def test_a_direct_upload_goes_to_the_bucket_or_else_through_the_site(
    visit, provider, s3_options, tmp_path, user
):
    bucket = s3_options["endpoint_url"]
    agent = {"MODEL": provider.model(), "ATTACHMENTS": {"RESUMABLE": True, "DIRECT": True}}
    with running_site(
        tmp_path, agent, s3_options=s3_options, policy=STRICT_POLICY.format(bucket=bucket)
    ) as server:
        chat = visit(server)

        chat.attach(file("direct.png", drawn.png(), "image/png"))

        assert chat.methods_sent_to(bucket) == ["PUT"]
        assert chat.methods_sent_to("/agent/uploads/") == []
        assert stored_bytes(server, user) == drawn.png()
        assert chat.complaints == []

        chat.allow_failed_requests("net::")
        chat.page.route(f"{bucket}/**", lambda route: route.abort(), times=1)
        chat.attach(file("relayed.png", drawn.png(colour="blue"), "image/png"))
        chat.ask("Compare them.")

        assert chat.methods_sent_to("/agent/uploads/") == ["PATCH"]
        assert len(provider.last.images) == 2
        expect(chat.questions.locator("img").first).to_have_js_property("naturalWidth", 64)
        chat.page.close()
