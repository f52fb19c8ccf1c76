"""Real files with known properties, from the folder that AGORA_SAMPLES names."""

import csv
import io
import os
import re
from pathlib import Path

import pytest
from PIL import Image, ImageChops, ImageOps, ImageStat

from tests.documents.helpers import (
    ALLOWED,
    CONVERTIBLE,
    examined,
    extracted,
    for_model,
    opened,
    pages_of,
    refusal,
    text_of,
)

FOLDER = os.environ.get("AGORA_SAMPLES")
MANIFEST = (Path(FOLDER) / "MANIFEST.tsv").read_text("utf-8") if FOLDER else ""
ROWS = list(csv.DictReader(MANIFEST.splitlines(), delimiter="\t"))

pytestmark = pytest.mark.skipif(not FOLDER, reason="AGORA_SAMPLES is not set")


def samples(*prefixes):
    rows = [row for row in ROWS if row["media_type"].startswith(prefixes)]
    cases = [pytest.param(row, (Path(FOLDER) / row["file"]).read_bytes(), id=row["file"]) for row in rows]
    return pytest.mark.parametrize(("row", "data"), cases)


@samples("image/")
def test_images(row, data):
    result = examined(data)
    assert result.content_type == ("image/jpeg" if row["media_type"] in CONVERTIBLE else row["media_type"])
    image = opened(for_model(data))
    assert f"{image.width}x{image.height}" == row["upright_size"]
    assert (getattr(image, "n_frames", 1), dict(image.getexif()), image.info.get("xmp")) == (1, {}, None)
    assert image.mode in ("RGB", "L", "P")
    assert max(opened(result.thumbnail.data).size) == min(400, max(image.size))
    if row["media_type"] not in CONVERTIBLE:
        original = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
        if original.mode in ("RGB", "P") and not original.has_transparency_data:
            difference = ImageChops.difference(original.convert("RGB"), image.convert("RGB"))
            assert max(ImageStat.Stat(difference).mean) < 4


@samples("application/pdf")
def test_pdfs(row, data):
    if row["needs_password"] == "yes":
        assert refusal(data).code == "password_protected"
        return
    assert examined(data).facts.pages == int(row["pages"])
    assert refusal(data[: len(data) * 9 // 10]).code == "unreadable_file"
    expected = int(re.search(r"text_chars=(\d+)", row["notes"])[1])
    result = extracted(data)
    assert ("scan" not in result.looks) == bool(expected)
    assert len(result.text) == pytest.approx(expected, rel=0.03, abs=50)
    assert pages_of(data, [1])[0].convert("L").getextrema()[0] < 100


@samples("text/")
def test_texts(row, data):
    result = examined(data, row["file"])
    expected = data.decode(row["text_encoding"]).replace("\r\n", "\n")
    assert (result.content_type, result.facts.text_chars) == (row["media_type"], len(expected))
    assert text_of(data, result.facts.text_encoding) == expected


@samples("audio/", "video/", "application/vnd")
def test_types_that_the_host_has_to_list(row, data):
    assert refusal(data, row["file"]).code == "unsupported_type"
    assert examined(data, allowed={*ALLOWED, row["media_type"]}).content_type == row["media_type"]
