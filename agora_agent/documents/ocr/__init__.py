"""Optical character recognition, by Tesseract or by a host's function.

Extraction lists a file's unread scans. `recognize` reads one, and the next extraction is given the results.
"""

import re
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from shutil import which
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from agora_agent.documents import readers
from agora_agent.documents.blocks import Source
from agora_agent.documents.refusals import TooCostly
from agora_agent.documents.values import Region, Scan
from agora_agent.documents.workers import in_worker
from agora_agent.errors import AgentError

if TYPE_CHECKING:
    from PIL.Image import Image

# True is Tesseract, where it is installed. A function takes a Pillow image.
Engine = bool | Callable[[Any], str]

# Of the picture that is read: about 250 dots to the inch of an ordinary page.
_SIDE = 3000
_SECONDS = 60
# Django's language codes, and Tesseract's.
_CODES = """af afr ar ara az aze be bel bg bul bn ben bs bos ca cat cs ces cy cym da dan de deu el ell es spa
et est eu eus fa fas fi fin fr fra ga gle gl glg he heb hi hin hr hrv hu hun hy hye id ind is isl it ita
ja jpn ka kat kk kaz km khm kn kan ko kor lt lit lv lav mk mkd ml mal mn mon mr mar ms msa my mya nb nor
ne nep nl nld nn nor no nor pa pan pl pol pt por ro ron ru rus sk slk sl slv sq sqi sr srp sv swe sw swa
ta tam te tel th tha tr tur uk ukr ur urd uz uzb vi vie zh chi_sim zh-hant chi_tra zh-tw chi_tra"""
_LANGUAGES = dict(re.findall(r"(\S+)\s+(\S+)", _CODES))


class Recognition(TypedDict):
    """What was read in one picture, as it is stored. One that could not be read has no keys."""

    # From a host's function.
    text: NotRequired[str]
    # From Tesseract: each word's text and box, on the picture after `turns` quarter turns clockwise.
    lines: NotRequired[list[list[tuple[str, Region]]]]
    turns: NotRequired[int]
    # That picture's width over its height.
    aspect: NotRequired[float]
    is_unsure: NotRequired[bool]


def is_available(engine: Engine) -> bool:
    return callable(engine) or (engine and which("tesseract") is not None)


def packs_for(languages: Sequence[str]) -> list[str]:
    """Tesseract's installed language packs for them. English is always read, and is not listed."""
    spellings = [(each.lower(), each.lower().split("-")[0]) for each in languages]
    codes = dict.fromkeys(_LANGUAGES.get(whole) or _LANGUAGES.get(base) for whole, base in spellings)
    return [code for code in codes if code and code in _installed_packs(minute=time.monotonic() // 60)]


def recognize(scan: Scan, engine: Engine, languages: Sequence[str], owner: str = "") -> Recognition:
    """Each scan is a job of its own, so that other people's jobs get their turn in between."""
    try:
        if not callable(engine):
            return in_worker(_by_tesseract, scan, packs_for(languages), owner=owner, seconds=_SECONDS)
        picture = in_worker(picture_of, scan, owner=owner, seconds=_SECONDS)
    except AgentError as error:
        if isinstance(error, TooCostly) or error.status < 500:
            return {}
        raise
    if not isinstance(text := engine(picture), str):
        raise TypeError(f"An OCR function returns a string, not {type(text).__name__}.")
    return {"text": text}


def turned_back(region: Region, turns: int) -> Region:
    """Where it was before its picture was given so many quarter turns clockwise."""
    left, top, right, bottom = region
    for _ in range(turns):
        left, top, right, bottom = top, 1 - right, bottom, 1 - left
    return left, top, right, bottom


@lru_cache(maxsize=1)
def _installed_packs(minute: float) -> list[str]:
    try:
        listing = subprocess.run(
            ["tesseract", "--list-langs"], capture_output=True, timeout=_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    return listing.stdout.decode(errors="replace").split()


def _by_tesseract(scan: Scan, packs: Sequence[str]) -> Recognition:
    from agora_agent.documents.ocr import tesseract

    return tesseract.read(picture_of(scan), packs)


def picture_of(scan: Scan, side: int = _SIDE) -> "Image":
    source = Source(scan.path, scan.content_type, scan.path.parent)
    with readers.parsing(source):
        picture: Image = readers.reader_of(scan.content_type).page_picture(source, scan.page, side)
        return picture
