"""Arabic and Hebrew, between the order in which a line's letters stand and that in which they are read."""

import re

_DIGITS = "0-9\u0660-\u0669\u06f0-\u06f9⁰¹²³⁴-⁹₀-₉"
_RIGHT = "\u0590-\u065f\u066d-\u06ef\u06fa-\u08ff\ufb1d-\ufdcf\ufdf0-\ufdff\ufe70-\ufefc"
_LEFT = "A-Za-zÀ-ÖØ-öø-\u02af\u0370-\u052f"
_RIGHT_LETTER, _LEFT_LETTER = re.compile(f"[{_RIGHT}]"), re.compile(f"[{_LEFT}]")
_ARABIC = re.compile("[\u0620-\u064a]")
# What reads from the left inside right-to-left text: Latin words, and numbers.
_NUMBER = rf"[{_DIGITS}]+(?:[.,:/\u066b\u066c⁻{{}}][{_DIGITS}]+)*%?"
_UNIT = rf"(?s)[{_DIGITS}]*[{_LEFT}](?:[^{_RIGHT}]*[{_LEFT}{_DIGITS}])?|{_NUMBER}|."
# Hebrew shows "4-7" as it is, and Arabic shows it as "7-4".
_HEBREW_UNIT, _ARABIC_UNIT = _UNIT.format("-"), _UNIT.format("")
# What reads from the right inside left-to-right text.
_INSET = rf"[{_RIGHT}](?:[^{_LEFT}]*[{_RIGHT}])?"
_OPENING, _CLOSING = r"(?<!\S)[)\]](?=\w)", r"(?<=\S)[(\[](?!\w)"
_MIRRORED = str.maketrans("()[]", ")(][")


def has_right_to_left(text: str) -> bool:
    return not text.isascii() and bool(_RIGHT_LETTER.search(text))


def reads_from_the_right(text: str) -> bool:
    return has_right_to_left(text) and len(_RIGHT_LETTER.findall(text)) >= len(_LEFT_LETTER.findall(text))


def reordered(text: str) -> str:
    """Either order from the other, line by line."""
    if not has_right_to_left(text):
        return text
    return "\n".join(
        _reversed(line)
        if reads_from_the_right(line)
        else re.sub(_INSET, lambda inset: _reversed(inset[0]), line)
        for line in text.split("\n")
    )


def _reversed(line: str) -> str:
    line = "".join(re.findall(_ARABIC_UNIT if _ARABIC.search(line) else _HEBREW_UNIT, line)[::-1])
    # Some files name a bracket by its shape and others by its meaning, so its place has to tell.
    return re.sub(f"{_OPENING}|{_CLOSING}", lambda bracket: bracket[0].translate(_MIRRORED), line)
