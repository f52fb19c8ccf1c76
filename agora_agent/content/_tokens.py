"""Token counts that need no tokenizer."""


def default_token_counter(text: str) -> int:
    """Estimate tokens as `ceil(ascii / 4 + other / 1.5)`, counting characters."""
    if not isinstance(text, str):
        return 0
    ascii_chars = len(text) if text.isascii() else len(text.encode("ascii", "ignore"))
    twelfths = 3 * ascii_chars + 8 * (len(text) - ascii_chars)
    return (twelfths + 11) // 12


def _class_of(char: str) -> str:
    return "0" if char.isdecimal() else "a" if char.isalpha() else "," if char in ",;|\t" else " "


_SAMPLES, _SAMPLE_CHARS = 128, 1024
_CLASSES = "".join(_class_of(chr(byte)) if byte < 128 else "a" for byte in range(256)).encode()


def estimate_tokens(text: str) -> int:
    """`default_token_counter`, plus what figures and tables cost beyond prose.

    Many tokenizers spend a token on each digit, on what comes before a number, and on a cell's delimiter.
    """
    if len(text) > _SAMPLES * _SAMPLE_CHARS * 2:
        # Counting all of a long text would take longer than parsing it.
        sample = "".join(text[at : at + _SAMPLE_CHARS] for at in range(0, len(text), len(text) // _SAMPLES))
        return default_token_counter(text) + _beyond_prose(sample) * len(text) // len(sample)
    return default_token_counter(text) + _beyond_prose(text)


def _beyond_prose(text: str) -> int:
    classes = text.encode(errors="replace").translate(_CLASSES)
    breaks = sum(map(classes.count, (b" 0", b"a0", b",0", b",a")))
    # Each digit has been counted as a quarter.
    return classes.count(b"0") * 3 // 4 + breaks
