"""A damaged file is refused with an AgentError, or is accepted and then usable."""

import contextlib
import os
import random

import pytest

from agora_agent.documents import is_raster, is_text, prepare_image
from agora_agent.errors import AgentError
from tests.documents.helpers import ALLOWED, examined, extracted, for_model, pages_of, text_of
from tests.documents.test_colour import SWAPPED
from tests.documents.test_types import movie
from tests.support import drawn

ROUNDS = int(os.environ.get("AGORA_FUZZ_ROUNDS", "60"))
WIDE = {*ALLOWED, "image/bmp", "image/tiff", "video/mp4"}
SEEDS = {
    "jpeg": drawn.jpeg(orientation=6, gps=True),
    "profiled": drawn.saved(drawn.marked(), "JPEG", icc_profile=SWAPPED, progressive=True),
    "png": drawn.png(colour=(0, 0, 0, 90)),
    "gif": drawn.gif(frames=2),
    "webp": drawn.saved(drawn.marked(), "WEBP", exif=drawn.exif(6)),
    "heic": drawn.heic(gps=True),
    **{kind: drawn.saved(drawn.marked((8, 8)), kind) for kind in ("AVIF", "BMP", "TIFF")},
    "pdf": drawn.pdf(["One", "Two"]),
    "mp4": movie(b"isom", b"vide", b"soun"),
    **{name: "名前,住所\r\n山田,東京\r\n".encode(name) for name in ("utf-8", "utf-16", "cp932")},
}


def mutated(data, chance):
    changed = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(changed))
        changed[at : at + chance.choice([0, 1, 1, 1, 4])] = chance.randbytes(1)
    return bytes(changed[: chance.randint(1, len(changed))] if chance.random() < 0.25 else changed)


@pytest.mark.parametrize("kind", SEEDS)
def test_mutated_files(kind):
    chance = random.Random(kind)
    for _ in range(ROUNDS):
        data = mutated(SEEDS[kind], chance)
        try:
            result = examined(data, allowed=WIDE)
        except AgentError:
            continue
        if is_raster(result.content_type):
            assert prepare_image(for_model(data, allowed=WIDE)) is None
        elif is_text(result.content_type):
            assert len(text_of(data, result.facts.text_encoding)) == result.facts.text_chars
        elif result.content_type == "application/pdf":
            assert len(extracted(data).looks) == result.facts.pages
            with contextlib.suppress(AgentError):
                pages_of(data, [1])
