import io
import subprocess
import sys
import zipfile

import pytest

from agora_agent.documents import (
    READABLE_TYPES,
    can_extract,
    clean_name,
    extension_for,
    is_raster,
    is_text,
    kind_of,
    normalize_type,
    refuse_declared,
)
from agora_agent.documents.detect import sniff
from agora_agent.errors import AgentError
from tests.documents import errands
from tests.documents.helpers import ALLOWED, CONVERTIBLE, examined, measured_check, refusal
from tests.support import drawn

XLS = "application/vnd.ms-excel"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
ODT = "application/vnd.oasis.opendocument.text"
TABLE = b"name,age\r\nAda,36\r\n"


def zipped(entries):
    target = io.BytesIO()
    with zipfile.ZipFile(target, "w") as archive:
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return target.getvalue()


def box(kind, body):
    return (8 + len(body)).to_bytes(4) + kind + body


def movie(brand, *tracks, media=b"media"):
    handlers = b"".join(box(b"trak", box(b"mdia", box(b"hdlr", bytes(8) + kind))) for kind in tracks)
    return box(b"ftyp", brand + bytes(4)) + box(b"mdat", media) + box(b"moov", handlers)


def webm(*codecs):
    return b"\x1a\x45\xdf\xa3\x9f\x42\x82\x84webm\x00" + b"".join(b"\x86\x86" + codec for codec in codecs)


@pytest.mark.parametrize("declared", ["", "image/png", "IMAGE/JPG", "application/octet-stream", "text/plain"])
def test_the_bytes_decide_the_type(declared):
    assert examined(drawn.jpeg(), "photo.png", declared).content_type == "image/jpeg"


@pytest.mark.parametrize(
    ("name", "declared", "expected"),
    [
        ("a.csv", XLS, "text/csv"),
        ("a.txt", "Text/CSV; charset=UTF-8", "text/csv"),
        ("a.csv", "text/plain", "text/plain"),
        ("A.CSV", "application/octet-stream", "text/csv"),
        ("a.csv", "application/csv", "text/csv"),
        ("server.out", "", "text/plain"),
        ("a.png", "image/png", "text/plain"),
    ],
)
def test_among_text_types_the_declaration_decides_then_the_extension(name, declared, expected):
    assert examined(TABLE, name, declared).content_type == expected


@pytest.mark.parametrize(
    ("data", "name", "declared", "real"),
    [
        (b"<p>hi</p>", "a.txt", "text/html", "text/html"),
        (b"# Title", "a.md", "", "text/markdown"),
        (b'<?xml version="1.0"?><svg xmlns="x"/>', "a.png", "image/png", "image/svg+xml"),
        (b"<!DOCTYPE html>\n<title>404</title>", "a.pdf", "application/pdf", "text/html"),
        (b"#!/usr/bin/env python\nprint(1)", "a.py", "", "text/x-python"),
        (b"#!/bin/sh\necho hi", "a.txt", "text/plain", "text/x-shellscript"),
        (b"#!/bin/sh\necho hi", "a.png", "image/png", "text/x-shellscript"),
        (b"{\\rtf1\\ansi hi}", "a.txt", "text/plain", "application/rtf"),
        (b"MZ\x90\x00\x03" + b"A" * 2000, "a.txt", "text/plain", "application/x-msdownload"),
        (b"\x7fELF\x02\x01\x01" + bytes(200), "a.png", "image/png", "application/x-executable"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(4096), "a.xls", XLS, XLS),
        (zipped({"a.pdf": drawn.pdf(["hi"])}), "a.pdf", "application/pdf", "application/zip"),
        (zipped({"media": bytes(9000), "word/document.xml": "", "[Content_Types].xml": ""}), "a", "", DOCX),
        (movie(b"mp42", b"soun"), "a.mp4", "video/mp4", "audio/mp4"),
        (movie(b"mp42", b"soun", b"vide"), "a.m4a", "", "video/mp4"),
        (movie(b"qt  ", b"vide"), "a", "", "video/quicktime"),
        (webm(b"A_OPUS"), "a.webm", "video/webm", "audio/webm"),
        (webm(b"A_OPUS", b"V_VP9"), "a.webm", "", "video/webm"),
        (b"RIFF\x24\x00\x00\x00WAVEfmt " + bytes(32), "a", "", "audio/wav"),
        (b"ID3\x04\x00" + bytes(64), "a", "", "audio/mpeg"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_type_is_refused_by_its_real_name_until_it_is_listed(data, name, declared, real):
    error = refusal(data, name, declared)
    assert (error.status, "/" in error.message) == (415, False)
    assert error.message.lower().startswith(kind_of(real).lower())
    assert sniff(io.BytesIO(data), name=name, declared=declared) == real
    if not can_extract(real) or is_text(real):
        assert examined(data, name, declared, allowed={real}).content_type == real


def test_a_refusal_speaks_of_kinds_of_files():
    word = zipped({"word/document.xml": "", "[Content_Types].xml": ""})
    assert refusal(word, allowed={"application/pdf", "image/png"}, convertible=()).message == (
        "Word documents are not accepted here. Save it as a .pdf file and attach that. "
        "Accepted: PDFs, PNG images."
    )
    assert refusal(b"7z\xbc\xaf\x27\x1c" + bytes(32), readable=READABLE_TYPES).message.endswith(
        "Accepted: documents, images, text files."
    )


@pytest.mark.parametrize(
    ("data", "name", "expected"),
    [
        (zipped({"a": "", "mimetype": "application/epub+zip"}), "a", "application/epub+zip"),
        (zipped({"mimetype": "application/vnd.oasis.opendocument.text-template"}), "a", ODT),
        (zipped({"word/document.xml": "", "[Content_Types].xml": ""})[:-30], "a.docx", DOCX),
        (b"From: a@b.c\r\nSubject: Hi\r\n\r\nBody", "a.eml", "message/rfc822"),
        (b"From: a@b.c\nMessage-ID: <1@b.c>\n\nBody", "download", "message/rfc822"),
        (b"From: a@b.c\nMessage-ID: <1@b.c>\n\nBody", "a.txt", "text/plain"),
        (b"Just words", "a.eml", "text/plain"),
    ],
    ids=range(7),
)
def test_a_container_is_known_by_what_it_holds(data, name, expected):
    assert sniff(io.BytesIO(data), name=name) == expected


def test_a_hosts_own_format_is_believed_unless_the_bytes_show_another():
    own = {"host_types": ["application/x-ledger"]}
    assert (
        examined(bytes(99), "a.ledger", "application/x-ledger", **own).content_type == "application/x-ledger"
    )
    assert examined(drawn.png(), "a.ledger", "application/x-ledger", **own).content_type == "image/png"
    assert refusal(bytes(99), "a.ledger", "application/x-ledger").status == 415


def test_a_document_that_unpacks_to_too_much_is_refused_from_its_directory():
    data = bytearray(zipped({"[Content_Types].xml": "", "word/document.xml": ""}))
    size_at = data.rindex(b"PK\x01\x02") + 24
    data[size_at : size_at + 4] = (2 * 1024**3).to_bytes(4, "little")
    error = refusal(bytes(data), allowed={DOCX})
    assert (error.code, error.message.startswith("The Word document unpacks to")) == ("too_large", True)


def test_a_refused_workbook_is_told_what_to_save_as():
    workbook = zipped({"[Content_Types].xml": "", "xl/workbook.xml": ""})
    assert "Save it as a .csv file" in refusal(workbook).message
    assert "Save it as" not in refusal(workbook, allowed={"image/png"}).message


@pytest.mark.parametrize(
    "data", [b"\xcf\xfa\xed\xfe\x07\x00\x00\x01" + bytes(99), bytes(500), bytes(range(256)), b"\x00\x01\x02"]
)
def test_bytes_of_no_known_type_are_not_text(data):
    error = refusal(data, "a.txt", "text/plain")
    assert (error.code, "no known type" in error.message) == ("unsupported_type", True)


def test_an_alias_on_the_allow_list_counts():
    assert examined(drawn.jpeg(), allowed={"image/jpg"}).content_type == "image/jpeg"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("kind", ["video/mp4", "application/pdf"])
def test_a_large_file_is_judged_without_reading_it(kind):
    data = (
        movie(b"isom", b"vide", media=bytes(4_000_000))
        if kind == "video/mp4"
        else drawn.pdf(["x" * 2_000_000])
    )
    result, total = measured_check(errands.with_bytes_read, data, {kind})
    assert (result.content_type, total < 200_000) == (kind, True)


@pytest.mark.parametrize(
    ("name", "declared", "extra", "refused"),
    [
        ("a.zip", "application/zip", [], True),
        ("a", "video/mp4", [], True),
        ("a.xls", XLS, [], True),
        ("a.md", "text/markdown", [], True),
        ("a.zip", "", [], False),
        ("a.zip", "application/octet-stream", [], False),
        ("a.png", "application/zip", [], False),
        ("a", "image/JPG", [], False),
        ("a.csv", XLS, [], False),
        ("a.heic", "image/heic", [], False),
        ("a.ts", "video/mp2t", [], False),
        ("a.mp4", "video/mp4", ["audio/mp4"], False),
    ],
)
def test_a_declaration_is_refused_only_when_it_leaves_no_doubt(name, declared, extra, refused):
    try:
        refuse_declared(name, declared, allowed={*ALLOWED, *extra}, convertible=CONVERTIBLE)
        code = None
    except AgentError as error:
        code = error.code
    assert code == ("unsupported_type" if refused else None)


def test_type_names():
    spellings = [" Audio/X-WAV ; rate=1", "text/xml", "image/png\r\nX: 1", "png", ""]
    assert [normalize_type(name) for name in spellings] == ["audio/wav", "application/xml", "", "", ""]
    types = ["image/jpg", "audio/mp4", "a/../b", "application/x-new"]
    assert [extension_for(name) for name in types] == [".jpg", ".m4a", ".bin", ".bin"]
    types = ["text/csv", "image/svg+xml", "application/json", "image/png", "application/pdf", DOCX]
    assert [name for name in types if is_text(name)] == types[:3]
    assert [name for name in types if is_raster(name)] == ["image/png"]


@pytest.mark.parametrize("name", ["报告 (1).pdf", "John's résumé.pdf", "می‌خواهم.txt", "👩‍🔬.png", ".env"])
def test_names_survive_in_any_script(name):
    assert clean_name(name) == name


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("C:\\Users\\me\\a.pdf", "a.pdf"),
        ("../../etc/passwd", "passwd"),
        ("a\r\n\x00\x85b.txt ", "ab.txt"),
        ("photo\u202egnp.exe", "photognp.exe"),
        ("a\udcff.txt", "a.txt"),
        ("报" * 300 + ".pdf", "报" * 251 + ".pdf"),
        ("a." + "b" * 300, "a." + "b" * 253),
        ("", "file"),
        ("a/..", "file"),
    ],
    ids=range(9),
)
def test_names_lose_folders_controls_and_length(raw, expected):
    assert clean_name(raw) == expected


def test_importing_loads_no_heavy_library():
    heavy = "{'PIL', 'pypdfium2', 'chardet', 'olefile', 'pillow_heif', 'django'}"
    script = f"import sys, agora_agent.documents; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
