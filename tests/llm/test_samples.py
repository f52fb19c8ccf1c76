"""Real files from the folder that AGORA_SAMPLES names, checked on what the provider got."""

import io
import re

import pytest
from PIL import Image, ImageChops, ImageOps, ImageStat

from tests.documents.test_samples import pytestmark, samples  # noqa: F401
from tests.llm.helpers import codes, opened
from tests.support.client import refusal


def as_a_person_sees(data):
    image = Image.open(io.BytesIO(data))
    if image.mode == "I;16":
        image = image.point(lambda value: value / 257)
    upright = ImageOps.exif_transpose(image).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")


def text_in(request):
    return re.search(r"<(file-\w+) name=[^\n]*>\n(.*)\n</\1>", request.text, re.DOTALL)[2]


@samples("image/")
def test_images(row, data, host, provider, alice):
    host.agent(MODELS={"all": provider.model("anthropic"), "png and jpeg": provider.model(ACCEPTS=None)})
    if row["media_type"] == "image/heic":
        import pillow_heif

        expected = pillow_heif.open_heif(data).to_pillow().convert("RGB")
    else:
        expected = as_a_person_sees(data)
    media_id = alice.upload(data, row["file"])

    for model in ("all", "png and jpeg"):
        told = codes(alice.send("Look", media_id, model=model))
        assert told == ({row["file"]: "incomplete"} if row["file"] == "animated.gif" else {})
        (part,) = provider.last.images
        image = opened(part.data)
        assert f"{image.width}x{image.height}" == row["upright_size"]
        assert (getattr(image, "n_frames", 1), dict(image.getexif()), image.info.get("xmp")) == (1, {}, None)
        assert (Image.MIME[image.format], image.mode in ("RGB", "L", "P")) == (part.media_type, True)
        assert max(ImageStat.Stat(ImageChops.difference(expected, image.convert("RGB"))).mean) < 6
        assert f"[image: {row['file']}]" in provider.last.text
    assert part.media_type in ("image/png", "image/jpeg")
    assert len(provider.requests) == 2


@samples("application/pdf")
def test_pdfs(row, data, host, provider, alice):
    if row["needs_password"] == "yes":
        assert refusal(alice.try_upload(data, row["file"])) == (422, "password_protected")
        return
    wires = ("openai", "anthropic", "ollama")
    host.agent(MODELS={wire: provider.model(wire, MAX_CONTEXT_TOKENS=30_000) for wire in wires})
    media_id = alice.upload(data, row["file"])
    chars = int(re.search(r"text_chars=(\d+)", row["notes"])[1])

    assert alice.send("Look", media_id, model="openai").notices == []
    assert provider.last.files[0].data == data

    turn = alice.send("Look", media_id, model="anthropic")
    if "encrypted" in row["notes"]:
        assert (codes(turn), len(text_in(provider.last)) >= chars) == ({row["file"]: "refused"}, True)
    else:
        assert provider.last.files[0].data == data

    alice.send("Look", media_id, model="ollama")
    if chars:
        assert len(text_in(provider.last)) == pytest.approx(chars, rel=0.03, abs=40)
        assert provider.last.text.count("[Page ") == int(row["pages"])
    else:
        assert len(provider.last.images) == int(row["pages"])
        assert opened(provider.last.images[0].data).convert("L").getextrema()[0] < 100


@samples("text/")
def test_texts(row, data, use, provider, alice):
    # The largest is mostly digits, and passes the default budget.
    use("anthropic", MAX_CONTEXT_TOKENS=400_000)
    declared = "application/vnd.ms-excel" if row["media_type"] == "text/csv" else "text/plain"
    turn = alice.send("Look", alice.upload(data, row["file"], declared))
    assert codes(turn) == ({row["file"]: "encoding"} if row["text_encoding"] == "cp1252" else {})
    assert text_in(provider.last) == data.decode(row["text_encoding"]).replace("\r\n", "\n")


@samples("application/vnd")
def test_office_files_go_as_text(row, data, use, provider, alice):
    use("google")
    alice.send("Look", alice.upload(data, row["file"]))
    assert (provider.last.files, "|---|" in text_in(provider.last).replace(" ", "")) == ([], True)


@samples("audio/", "video/")
def test_recordings_need_a_model_that_takes_them(row, data, use, provider, alice):
    use("anthropic")
    assert refusal(alice.try_upload(data, row["file"])) == (415, "unsupported_type")
    use("google")
    alice.send("Look", alice.upload(data, row["file"]))
    assert [(part.media_type, part.data) for part in provider.last.media] == [(row["media_type"], data)]
