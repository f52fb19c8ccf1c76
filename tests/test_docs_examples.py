"""Run every `pycon` block in the README and the docs. A page's blocks share their globals."""

import doctest
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parent.parent
PAGES_WITHOUT_DATABASE = {"content-parts.md"}


def examples_in(page):
    examples = []
    for block in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if block.type == "fence" and block.info.split()[:1] == ["pycon"]:
            for example in doctest.DocTestParser().get_examples(block.content, page.name):
                example.lineno += block.map[0] + 1
                examples.append(example)
    return examples


def pages_with_examples():
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        if "```pycon" in page.read_text(encoding="utf-8"):
            marks = [] if page.name in PAGES_WITHOUT_DATABASE else [pytest.mark.django_db(transaction=True)]
            yield pytest.param(page, id=page.name, marks=marks)


@pytest.mark.parametrize("page", list(pages_with_examples()))
def test_examples_print_what_the_page_shows(page, request):
    if page.name not in PAGES_WITHOUT_DATABASE:
        request.getfixturevalue("host")
    test = doctest.DocTest(examples_in(page), {"__name__": "__main__"}, page.name, str(page), 0, None)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []

    results = runner.run(test, out=report.append)

    assert results.attempted > 0
    assert results.failed == 0, "".join(report)
