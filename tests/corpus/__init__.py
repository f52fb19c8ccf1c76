"""Files as LibreOffice and Chromium save them, each with the text that it must give.

`python -m tests.corpus` writes `expected/` from today's readers. Read the diff before you commit it.
With `--save`, it first saves `files/` again from `sources/`.
"""

from pathlib import Path

from agora_agent import documents

HOME = Path(__file__).parent
FILES = sorted((HOME / "files").iterdir())


def expected_path(file):
    return HOME / "expected" / f"{file.name}.txt"


def text_of(file):
    with documents.open(file) as document:
        return "\n".join(
            [document.text.rstrip("\n"), *(f"Warning: {each}" for each in document.warnings), ""]
        )
