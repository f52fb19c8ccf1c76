"""Text of any kind. chardet names the encoding."""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import dropwhile, islice
from typing import IO

import chardet
import webencodings

from agora_agent.content._tokens import estimate_tokens
from agora_agent.documents.blocks import Block, Parsed, Part, Source, Verbatim
from agora_agent.documents.contents import Omission
from agora_agent.documents.refusals import not_text
from agora_agent.documents.values import Facts

_PIECE_CHARS = 1024 * 1024
# The detector learns nothing from plain ASCII.
_JUDGED_PIECES, _JUDGED_PIECE_BYTES = 4, 64 * 1024
# Left out, as real text has them: white space, escape, DOS's end of file, and field separators.
_BINARY_CHARACTERS = re.compile(r"[\x00\x02-\x08\x0e-\x19]")
# The detector would take a text with one of these for binary data.
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\r"))
# The legacy encodings of each language, Windows's first. Any other language is taken for a Western one.
_LATIN = {
    "cp1250 iso8859-2": "pl cs sk hu ro hr sl bs sq hsb dsb sr-latn",
    "cp1252": "en",
    "cp1254": "tr az",
    "cp1257": "lt lv",
    "cp1258": "vi",
}
_OTHER_SCRIPTS = {
    "cp1251 koi8-r": "ru uk be bg mk sr kk ky tg tt mn",
    "cp1253": "el",
    "cp1255": "he yi",
    "cp1256": "ar fa ur ps ckb",
    "cp874": "th",
    "cp932 euc_jis_2004": "ja",
    "cp949": "ko",
    "gb18030": "zh",
    "big5hkscs": "zh-tw zh-hk zh-mo zh-hant",
}
_DOS = {"cp1250": "cp852", "cp1251": "cp866", "cp1252": "cp850", "cp1253": "cp737", "cp1254": "cp857"}
_DOS |= {"cp1255": "cp862", "cp1256": "cp720", "cp1257": "cp775"}
_BY_LANGUAGE = {tag: names for names, tags in (_LATIN | _OTHER_SCRIPTS).items() for tag in tags.split()}
_KNOWN = " ".join(_LATIN | _OTHER_SCRIPTS).split()
_ALL_LATIN = set(" ".join(_LATIN).split())
# Another language's Latin encoding must be so many times as likely as the expected one. Below the noise,
# the detector takes "Muñoz" for Polish.
_CLEAR_LEAD, _NOISE = 3, 0.02
# Latin text has a byte beyond ASCII here and there. Whole words of them are in another script.
_FOREIGN_WORD = re.compile(rb"[\x80-\xff]{4}")
# Labels whose decoder on the web is another one than Python's of that name.
_WEB_DECODERS = {"gbk": "gb18030"}


@dataclass(frozen=True)
class Decoded:
    """Text with no BOM or NUL, and with every line ending in a line feed."""

    text: str = field(repr=False)
    encoding: str

    @property
    def guessed(self) -> bool:
        return not self.encoding.startswith(("ascii", "utf"))


def read(source: Source, blocks_of: Callable[[str], Iterable[Block]] | None = None) -> Parsed:
    """`blocks_of` finds the structure of a format that is written as text."""
    decoded = decode(source)
    document = Parsed([Part([*blocks_of(decoded.text)] if blocks_of else [Verbatim(decoded.text)])])
    document.guessed_encoding = decoded.encoding if decoded.guessed else ""
    if lost := decoded.text.count("\ufffd"):
        document.omissions.append(
            Omission(f"{lost:,} of its characters could not be read. Each is shown as \ufffd.")
        )
    return document


def decode(source: Source) -> Decoded:
    with source.path.open("rb") as file:
        return _decoded(file, source.language, source.encoding)


def decode_bytes(data: bytes, language: str = "", encoding: str = "") -> Decoded:
    """`encoding` is a label that the bytes came with. One that is not known is ignored."""
    labelled = webencodings.lookup(encoding)
    return _decoded(io.BytesIO(data), language, _codec_name(labelled) if labelled else "")


def encoding_of_names(names: bytes, language: str) -> str:
    """Of the names in a zip, if they are in UTF-8 or as Windows wrote them."""
    return _encoding(io.BytesIO(names), "", [_DOS.get(each, each) for each in _candidates(language, names)])


def measure(source: Source, encodings: Sequence[str] | None = None) -> Facts:
    """Raises `unsupported_type` for bytes that are not text, or are in none of `encodings`."""
    chars = line_ends = tokens = 0
    is_ascii = ends_a_line = True
    with source.path.open("rb") as file:
        encoding = _listed_encoding(file, encodings) if encodings else _encoding(file, source.language)
        file.seek(0)
        start = file.read(_JUDGED_PIECE_BYTES)
        if _is_binary(start.decode(encoding, "replace")):
            raise not_text()
        for text in _pieces(file, encoding):
            chars += len(text)
            line_ends += text.count("\n")
            ends_a_line = text.endswith("\n") if text else ends_a_line
            tokens += estimate_tokens(text)
            is_ascii = is_ascii and text.isascii()
    is_plain = is_ascii and start.isascii() and b"\x00" not in start
    return Facts(
        text_chars=chars,
        text_lines=line_ends + (not ends_a_line),
        text_tokens=tokens,
        text_encoding="ascii" if is_plain else encoding,
    )


def _decoded(file: IO[bytes], language: str, encoding: str) -> Decoded:
    encoding = encoding or _encoding(file, language)
    return Decoded("".join(_pieces(file, encoding)), encoding)


def _encoding(file: IO[bytes], language: str, listed: Sequence[str] = ()) -> str:
    """UTF-8 or one of `listed`, if there are any. A BOM has the last word."""
    file.seek(0)
    start = file.read(3)
    file.seek(0)
    pieces = dropwhile(bytes.isascii, iter(partial(file.read, _JUDGED_PIECE_BYTES), b""))
    sample = b"\n" + b"".join(islice(pieces, _JUDGED_PIECES)).translate(None, _CONTROLS)
    usual, *_ = expected = listed or _candidates(language, sample)
    others = set() if listed or usual not in _ALL_LATIN else _ALL_LATIN.difference(expected)
    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        include_encodings=["utf-8", *expected, *others],
        no_match_encoding=usual,
        compat_names=False,
    )
    ranked = [(codecs.lookup(each["encoding"] or usual).name, each["confidence"]) for each in guesses]
    likely, score = next((each for each in ranked if each[0] not in others), (usual, 0))
    marked = webencodings.decode(start, "ascii")[1]
    if marked.name.startswith("utf"):
        return _codec_name(marked)
    return ranked[0][0] if ranked[0][1] > max(_NOISE, score * _CLEAR_LEAD) else likely


def _listed_encoding(file: IO[bytes], encodings: Sequence[str]) -> str:
    """The detector's choice if the host lists it, and otherwise the first of the host's that fits."""
    listed = [codecs.lookup(name).name for name in encodings]
    # On the web, a name such as "latin-1" or "big5" stands for the larger encoding that contains it.
    on_the_web = filter(None, (webencodings.lookup(name.replace("_", "-")) for name in listed))
    known = [name for name in (*listed, *map(_codec_name, on_the_web)) if name in _KNOWN]
    guess = _encoding(file, "", known)
    if guess.startswith("utf"):
        return guess
    for encoding in [guess] * (guess in known) + listed:
        if not encoding.startswith(("utf-16", "utf-32")):  # Nearly any bytes would pass for these.
            with suppress(UnicodeError):
                if all(True for _ in _pieces(file, encoding, "strict")):
                    return encoding
    raise not_text()


def _candidates(language: str, sample: bytes) -> list[str]:
    """Given more to choose from, the detector takes "£3" for Russian."""
    first, *rest = language.lower().replace("_", "-").split("-")
    own = _BY_LANGUAGE.get("-".join([first, *rest[:1]])) or _BY_LANGUAGE.get(first, "cp1252")
    is_foreign = own in _LATIN and _FOREIGN_WORD.search(sample)
    return " ".join([own, *_OTHER_SCRIPTS] if is_foreign else [own]).split()


def _codec_name(encoding: webencodings.Encoding) -> str:
    return _WEB_DECODERS.get(encoding.name) or str(encoding.codec_info.name)


def _pieces(file: IO[bytes], encoding: str, errors: str = "replace") -> Iterator[str]:
    file.seek(0)
    reader = io.TextIOWrapper(file, encoding, errors)
    try:
        for index, text in enumerate(iter(partial(reader.read, _PIECE_CHARS), "")):
            yield (text if index else text.lstrip("\ufeff")).replace("\x00", "")
    finally:
        reader.detach()


def _is_binary(start: str) -> bool:
    """A stray control character or two, or NUL padding at the end, does not make a text binary."""
    text = start.rstrip("\x00")
    if start and not text:
        return True
    tolerated = max(len(text) // 100, min(2, len(text) // 3))
    return len(_BINARY_CHARACTERS.findall(text)) > tolerated
