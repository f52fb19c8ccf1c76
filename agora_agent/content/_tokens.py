"""The count of tokens that the budget goes by."""

from ._messages import default_token_counter


def _class_of(char: str) -> str:
    return "0" if char.isdecimal() else "a" if char.isalpha() else "," if char in ",;|\t" else " "


_CLASSES = "".join(_class_of(chr(byte)) if byte < 128 else "a" for byte in range(256)).encode()


def estimate_tokens(text: str) -> int:
    """`default_token_counter`, plus what figures and tables cost beyond prose.

    Many tokenizers spend a token on each digit, on what comes before a number, and on a cell's delimiter.
    """
    classes = text.encode(errors="replace").translate(_CLASSES)
    breaks = sum(map(classes.count, (b" 0", b"a0", b",0", b",a")))
    # Each digit has been counted as a quarter.
    return default_token_counter(text) + classes.count(b"0") * 3 // 4 + breaks
