"""Any format's document becomes one text, with offsets, pictures and what was left out."""

import io
import json

from PIL import Image

from agora_agent.documents import Contents, Omission, extraction_of, in_worker, on_disk
from agora_agent.documents.blocks import Heading, Parsed, Part, Picture
from agora_agent.documents.extraction import written
from agora_agent.documents.figures import MAX_FIGURES
from tests.documents.helpers import opened, read_back
from tests.support import drawn


def test_headings_are_found_outside_code_with_their_offsets(tmp_path):
    result = read_back(extraction_of("# Prix é\r\n```\n# a comment\n```\n## 東京\x00\ntext", tmp_path))
    found = [
        (h.level, h.title, h.line, result.text.encode()[h.start :][:3]) for h in result.contents.headings
    ]
    assert found == [(1, "Prix é", 1, b"# P"), (2, "東京", 5, b"## ")]
    assert (result.contents.lines, result.contents.chars) == (6, len(result.text))


def test_the_facts_survive_json_and_hold_nothing_that_a_database_refuses(tmp_path):
    part = Part([Heading("T\ud800")], "sheet", 1, "a\x00\nb", [Picture(drawn.png(), "c\x00")])
    contents = in_worker(written, Parsed([part], [Omission("d\x00", (1,))]), tmp_path).contents
    stored = json.dumps(contents.as_json())
    assert Contents.from_json(json.loads(stored)) == contents
    assert ("\\u" in stored, contents.sections[0].name) == (False, "a b")


def test_pictures_lose_repeats_and_icons_and_what_cannot_be_shown_is_named(tmp_path):
    chart = Picture(drawn.saved(drawn.marked((2400, 600)), "BMP"), "Sales")
    parts = [
        Part([], "slide", 1, pictures=[Picture(drawn.png((16, 16)))]),
        Part([], "slide", 2, pictures=[chart, Picture(b"\x01\0\0\0 EMF", "Plan")]),
        Part([], "slide", 3, pictures=[chart]),
    ]
    result = read_back(in_worker(written, Parsed(parts), tmp_path))
    (figure,) = result.contents.figures
    assert (figure.label, figure.number, opened(result.figures[0]).size) == ("Sales", 2, (2000, 500))
    (omission,) = result.omissions
    assert omission.startswith('A picture ("Plan") on slide 2 was left out')


def test_pictures_past_the_limit_are_counted(tmp_path):
    pictures = [Picture(drawn.saved(Image.new("L", (50, 50), n), "PNG")) for n in range(MAX_FIGURES + 2)]
    result = read_back(in_worker(written, Parsed([Part([], pictures=pictures)]), tmp_path))
    assert len(result.figures) == MAX_FIGURES
    assert result.omissions == [f"2 pictures were left out: only the first {MAX_FIGURES} are kept."]


def test_only_a_file_that_is_at_its_own_name_is_not_copied(tmp_path):
    path = tmp_path / "a"
    path.write_bytes(b"on disk")
    with path.open("rb") as file, on_disk(file) as found:
        assert found == path
    named = io.BytesIO(b"in memory")
    named.name = str(path)
    with on_disk(named) as found:
        assert found.read_bytes() == b"in memory"
    assert not found.exists()
