import pytest

from tests.corpus import FILES, expected_path, text_of


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_a_file_gives_its_expected_text(file):
    assert text_of(file) == expected_path(file).read_text(encoding="utf-8"), "See tests/corpus/__init__.py"
