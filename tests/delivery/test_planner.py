"""The planner alone, as a table of cases. No file, setting or database is behind any of them."""

from dataclasses import replace

import pytest

from agora_agent.documents import PDF, Contents, Section
from agora_agent.llm.delivery import notices
from agora_agent.llm.delivery.plan import ITSELF, FileFacts, Limits, MediaPart, Payload, Prompt, Restriction
from agora_agent.llm.delivery.planner import may_go_as_itself, plan_request
from agora_agent.llm.providers.costs import Costs
from agora_agent.llm.providers.limits import PROFILES, Target
from agora_agent.models import Media, Rendition

TOOLS = {name: name for name in ("read_file", "search_files", "query_table", "view_file")}
URL = "https://files.example.com/a"


def facts(content_type, *, size=1000, pages=None, tokens=0, scans=(), url="", **fields):
    sections = tuple(
        Section("page", n, "", 0, 0, 10 if n in scans else 300, "scan" if n in scans else None)
        for n in range(1, (pages or 0) + 1)
    )
    contents = (
        Contents(size=tokens * 4, lines=tokens // 10, tokens=tokens, sections=sections) if tokens else None
    )
    media = Media(id="id", name="a", content_type=content_type, size_bytes=size, pages=pages)
    payloads = {ITSELF: Payload(Rendition(content_type=content_type, size_bytes=size), url)}
    return FileFacts(media, "a", **{"contents": contents, "tokens": tokens, "payloads": payloads} | fields)


def photo(**fields):
    return facts("image/png", **fields)


def pdf(pages=2, **fields):
    return facts(PDF, pages=pages, **{"tokens": 300 * pages} | fields)


def text(tokens, **fields):
    return facts("text/plain", tokens=tokens, **fields)


def plan(*messages, wire="anthropic", question="Look", tools=TOOLS, counts_media=False, **limits):
    """Each message is a list of files, oldest first."""
    target = Target(replace(PROFILES[wire], **limits), 100_000)
    files = [file for message in messages for file in message]
    files = {
        file: replace(file, payloads=dict(file.payloads) if may_go_as_itself(file, target) else {})
        for file in files
    }
    prompts = [Prompt([(files[file], None) for file in message], 10, question) for message in messages]
    costs = Costs(target.profile, counts_media=counts_media)
    return plan_request(prompts, list(files.values()), Limits(target, costs, 90_000, tools, bool(tools)))


TEXT_ONLY = {"accepts": frozenset()}
# By name: the messages, the limits, and for each file its form, its media parts and its notices' codes.
CASES = {
    "a photo": ([[photo()]], {}, ["inline 1"]),
    "a photo with a URL": ([[photo(url=URL)]], {}, ["url 1"]),
    "a URL that was refused": ([[photo(url=URL, restriction=Restriction(by_url=False))]], {}, ["inline 1"]),
    "more URLs than are taken": (
        [[photo(url=URL)], [photo(url=URL)]],
        {"max_urls": {"image": 1}},
        ["inline 1", "url 1"],
    ),
    "a photo for a text-only model": ([[photo()]], TEXT_ONLY, ["placeholder 0 unsupported"]),
    "a photo with words in it": ([[photo(tokens=9)]], TEXT_ONLY, ["text 0 unsupported"]),
    "a photo with a text of the host's": ([[photo(tokens=9)]], {}, ["text 1"]),
    "a refused photo": ([[photo(restriction=Restriction(pictures=0))]], {}, ["placeholder 0 refused"]),
    "a file that is gone": ([[pdf(failure=notices.UNAVAILABLE)]], {}, ["placeholder 0 unavailable"]),
    "too many photos": (
        [[photo()], [photo()]],
        {"max_images": 1},
        ["placeholder 0 request_full", "inline 1"],
    ),
    "too many bytes": (
        [[photo(size=10)], [photo(size=600), photo(size=600)]],
        {"max_request_bytes": 1000},
        ["placeholder 0 request_full", "placeholder 0 request_full", "inline 1"],
    ),
    "a PDF": ([[pdf()]], {}, ["inline 1"]),
    "a PDF that is not taken": ([[pdf()]], {"wire": "ollama"}, ["text 0 unsupported"]),
    "a PDF of too many pages": ([[pdf(3)]], {"max_pdf_pages": 2}, ["text 0 too_large"]),
    "too many pages together": (
        [[pdf()], [pdf()]],
        {"max_pdf_pages": 3},
        ["text 0 request_full", "inline 1"],
    ),
    "a PDF whose pages cost too much": ([[pdf(40)]], {"counts_media": True}, ["text 0 no_room"]),
    "a refused PDF keeps its place": (
        [[pdf()], [pdf(restriction=Restriction(native=False))]],
        {"max_documents": 1},
        ["text 0 request_full", "text 0 refused"],
    ),
    "a long PDF": ([[pdf(400)]], {}, ["overview 0 truncated"]),
    "a scan": ([[pdf(scans=[1, 2])]], {"wire": "ollama"}, ["pages 2 scan unsupported"]),
    "a scan with no room": (
        [[pdf(scans=[1, 2])]],
        {"wire": "ollama", "max_images": 1},
        ["pages 1 scan scan unsupported"],
    ),
    "a scan for a text-only model": ([[pdf(scans=[1, 2])]], TEXT_ONLY, ["placeholder 0 scan"]),
    "a scanned page for a text-only model": ([[pdf(scans=[2])]], TEXT_ONLY, ["text 0 scan unsupported"]),
    "a text": ([[text(80_000)]], {}, ["text 0"]),
    "a long text beside a short": ([[text(95_000), text(900)]], {}, ["overview 0 truncated", "text 0"]),
    "a text that overflowed": (
        [[text(9000, restriction=Restriction(whole=False))]],
        {},
        ["overview 0 truncated"],
    ),
    "audio": ([[facts("audio/wav")]], {"wire": "gemini"}, ["inline 1"]),
    "audio that is not taken": ([[facts("audio/wav")]], {}, ["placeholder 0 unsupported"]),
    "audio with a transcript": ([[facts("audio/wav", tokens=90)]], {}, ["text 0 unsupported"]),
}


@pytest.mark.parametrize(("messages", "limits", "expected"), CASES.values(), ids=CASES)
def test_what_each_file_becomes(messages, limits, expected):
    planned = plan(*messages, **limits)
    got = [" ".join([p.form, str(len(p.media)), *(n.code for n in p.notices)]) for p in planned.attached]
    assert got == expected
    assert max(planned.costs) <= 90_000


@pytest.mark.parametrize(
    ("file", "keys", "note"),
    [
        (
            pdf(400),
            {},
            "The file has 400 pages. Call read_file for any page or line, or search_files to find words.)",
        ),
        (pdf(400), {"tools": {}}, "(This is only an overview. The file has 400 pages.)"),
        (
            pdf(400),
            {"tools": {"read_file": "attached_read_file"}},
            "Call attached_read_file for any page or line.)",
        ),
        (photo(), TEXT_ONLY, "[image: a] Not shown. You cannot take this kind of file."),
        (
            pdf(12, scans=range(1, 13)),
            {"wire": "ollama", "max_images": 9},
            "pages 10-12: scanned, with no text. This is its extracted text. Call view_file to look.)",
        ),
    ],
)
def test_the_model_is_told_what_it_lacks_and_which_tool_gives_it(file, keys, note):
    assert plan([file], **keys).attached[0].note.endswith(note)


def test_a_model_with_no_tools_is_planned_passages_and_the_scanned_page_that_it_is_asked_about():
    planned = plan([text(900), pdf(400, scans=[7, 8])], question="What is on page 7?", tools={})
    assert [file.media.content_type for file in planned.searched] == [PDF]
    assert planned.passage_tokens > 30_000
    assert [each.media for each in planned.named_pages] == [[MediaPart(7)]]
