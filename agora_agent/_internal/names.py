"""Finding a file by part of its name, in any case and with or without accents."""

import re
from collections import defaultdict
from functools import cache
from unicodedata import normalize

_ACCENTS = "[\u0300-\u036f]*"
# The blocks of Latin, Greek and Cyrillic letters.
_LETTERS = (*range(0x41, 0x530), *range(0x1E00, 0x2000))


def name_pattern(search: str) -> str:
    """A regular expression that Python and PostgreSQL read alike, whatever the database's locale."""
    characters = re.sub(_ACCENTS, "", normalize("NFC", search))
    return "".join(
        f"[{re.escape(_variants().get(_bare(one), one + one.swapcase()))}]{_ACCENTS}" for one in characters
    )


def _bare(character: str) -> str:
    return re.sub(_ACCENTS, "", normalize("NFD", character.casefold()))


@cache
def _variants() -> dict[str, str]:
    variants: dict[str, str] = defaultdict(str)
    for letter in map(chr, _LETTERS):
        variants[_bare(letter)] += letter
    return variants
