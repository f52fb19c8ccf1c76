"""`GET threads/{id}/files/{mediaId}`."""

import io
from urllib.parse import urlencode

import pytest
from PIL import Image

from tests.citations.conftest import PENALTY
from tests.delivery.helpers import log, orders, report
from tests.support import drawn
from tests.support.client import refusal


@pytest.fixture
def view(alice):
    """Attaches a file to a new thread, and gives a function that asks for a place in it."""

    def attach(media_id):
        path = f"threads/{alice.send('Look', media_id).thread_id}/files/{media_id}"
        return lambda **query: alice.get(f"{path}?{urlencode(query)}")

    return attach


def marked(passage):
    return passage["text"][passage["match"]["start"] : passage["match"]["end"]]


def test_a_page_has_its_text_its_picture_and_the_boxes_of_the_quote(view, terms, alice):
    get = view(terms)
    passage = get(page=3, quote=PENALTY.lower()).json()
    assert passage == get(quote=PENALTY.lower()).json()
    assert (passage["page"], passage["pageCount"], marked(passage)) == (3, 5, PENALTY)
    picture = Image.open(io.BytesIO(alice.client.get(passage["pictureUrl"]).content)).convert("L")
    ((left, top, right, bottom),) = passage["boxes"]
    box = (left * picture.width, top * picture.height, right * picture.width, bottom * picture.height)
    assert picture.crop(box).getextrema()[0] < 100
    assert get(page=3, quote=PENALTY.replace(" is ", "<br>is ")).json()["boxes"] == passage["boxes"]
    other = get(page=2, quote=PENALTY).json()
    assert (other["page"], other["boxes"], "match" in other) == (2, [], False)


def test_lines_are_some_around_the_place_and_rows_have_their_header(view, alice):
    passage = view(alice.upload(log(9000, {7000: "💥 Disk full"}), "a.log"))(
        line=7000, quote="disk full"
    ).json()
    assert (passage["line"], passage["firstLine"], marked(passage)) == (7000, 6980, "Disk full")
    assert (passage["text"].count("\n"), "pictureUrl" in passage) == (100, False)
    assert "id, city, amount" in view(alice.upload(orders(500), "a.csv"))(line=300).json()["header"]


def test_one_huge_line_is_cut_around_the_quote(view, alice):
    get = view(alice.upload(("é " * 100_000 + "the needle " + "é " * 100_000).encode(), "a.txt"))
    passage = get(line=1, quote="the needle").json()
    assert (marked(passage), len(passage["text"]) < 40_000) == ("the needle", True)


def test_a_photo_is_its_picture(view, alice):
    passage = view(alice.upload(drawn.png()))().json()
    assert alice.client.get(passage["pictureUrl"])["Content-Type"].startswith("image/")


def test_bad_places_are_refused(view, terms):
    get = view(terms)
    for query in [{"page": 6}, {"page": 0}, {"page": "x"}, {"line": 9999}, {"seconds": "nan"}, {"part": "x"}]:
        assert refusal(get(**query)) == (400, "invalid_request"), query
    assert refusal(get(page=6, part="picture")) == (400, "invalid_request")
    assert refusal(get(part="recording")) == (404, "not_found")
    assert get(quote='\0 ... "').json()["page"] == 1


def test_it_reaches_only_the_threads_own_files_and_grants_as_they_are_now(host, alice, bob, terms, shelf):
    policy = shelf("policy.pdf", report(2))
    host.script("[policy.pdf, page 2]")
    thread = alice.send("Look", terms).thread_id
    granted = alice.messages(thread)[-1]["citations"][0]["mediaId"]

    def statuses(person, media_id):
        queries = ("page=2", "page=2&part=picture")
        return {person.get(f"threads/{thread}/files/{media_id}?{query}").status_code for query in queries}

    assert statuses(alice, terms) == statuses(alice, granted) == {200}
    elsewhere = alice.upload(report(2), "mine.pdf")
    alice.send("Look", elsewhere)
    assert statuses(alice, elsewhere) == statuses(alice, bob.upload(report(2), "his.pdf")) == {404}
    assert statuses(bob, terms) == statuses(bob, granted) == {404}
    policy.delete()
    assert statuses(alice, granted) == {404}
    host.attachments(CAN_ACCESS=lambda *arguments, **options: False)
    assert statuses(alice, terms) == {404}


def test_files_is_given_the_same_user_in_a_turn_and_in_a_view(host, alice, terms):
    host.agent(FILES=lambda turn: [terms] if turn.user == alice.user else [])
    host.script(f'[terms.pdf: "{PENALTY}"]')
    thread = alice.send("Look").thread_id
    assert alice.messages(thread)[-1]["citations"][0]["verified"]
    assert alice.get(f"threads/{thread}/files/{terms}").status_code == 200
