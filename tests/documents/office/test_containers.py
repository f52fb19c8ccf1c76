"""Zips, notebooks and signed e-mail give what they hold. Other zipped formats are refused by name."""

import base64
import io
import json
import struct
import zipfile

import pytest
from asn1crypto import cms

from agora_agent import documents
from tests.support import drawn as plain
from tests.support import drawn_office as drawn
from tests.support.drawn_office import zipped
from tests.support.drawn_office_binary import msg, msg_item


def with_flag(data, name, offset, value):
    """Changes a field of a member's entry in the directory."""
    at = data.rindex(name.encode()) - 46 + offset
    return data[:at] + value + data[at + len(value) :]


def locked(data, name):
    return with_flag(data, name, 8, b"\x01\x00")


def test_each_member_is_read_by_its_path_with_its_tables_and_pictures(read):
    members = {
        "2030/": "",
        "2030/costs.csv": "n\n1\n2\n",
        "2031\\costs.csv": "n\n10\n",
        "../../terms.docx": drawn.word("Pay in 30 days."),
        "site.png": drawn.PICTURE,
        "inner.zip": zipped({"a/note.txt": "The key is under the mat."}),
    }
    junk = ["__MACOSX/2030/._costs.csv", ".DS_Store", "2030/Thumbs.db", "2030/~$terms.docx", "2030/._a.csv"]

    result = read(zipped(members | dict.fromkeys(junk, b"\0\5\x16\7")), "a.zip")

    assert [section.name for section in result.contents.sections] == [
        *("2030/costs.csv", "2031/costs.csv", "terms.docx", "site.png", "inner.zip")
    ]
    assert "[Attachment 3: terms.docx]\nPay in 30 days." in result.text
    assert "[Attachment 1: a/note.txt]\n```\nThe key is under the mat." in result.text
    assert result.rows('SELECT sum(n), (SELECT n FROM "2031/costs.csv") FROM "2030/costs.csv"') == [[3, 10]]
    assert (len(result.figures), result.omissions) == (1, [])


@pytest.mark.parametrize(
    ("name", "encoding", "language"),
    [
        ("Übersicht März.txt", "cp850", "en"),
        ("Übersicht März.txt", "utf-8", "en"),
        ("Договор аренды.txt", "cp866", "ru"),
        ("Договор аренды помещения.txt", "cp866", "en"),
        ("Umowa spółki.txt", "cp852", "pl"),
        ("見積書の表.txt", "cp932", "ja"),
    ],
)
def test_names_that_do_not_say_their_encoding(name, encoding, language):
    raw = name.encode(encoding)
    data = zipped({"x" * len(raw): "Words"}).replace(b"x" * len(raw), raw)

    with documents.open(io.BytesIO(data), language=language) as document:
        assert [section.name for section in document.sections] == [name]


def test_what_is_skipped_is_named_and_the_rest_is_read(read):
    link = zipfile.ZipInfo("link.txt")
    link.external_attr = 0o120777 << 16
    members = {"a.exe": b"MZ\x90\0" + bytes(200), "b.exe": b"MZ\x90\0" + bytes(99), link: "/etc/passwd"}
    members |= {"secret.txt": "x", "odd.txt": "x", "p/.git/HEAD": "x", "p/.git/config": "x"}
    members |= {"plan.numbers": zipped({"Index/Document.iwa": "x"}), "fine.txt": "Still read."}
    data = with_flag(locked(zipped(members), "secret.txt"), "odd.txt", 10, b"\x09\x00")

    result = read(data, "a.zip")

    assert "Still read." in result.text
    expected = [
        "skipped: p/.git/.",
        '"a.exe", "b.exe" were not read. This kind of program',
        '"link.txt" was not read. A link',
        '"secret.txt" was not read. The file needs a password',
        '"odd.txt" was not read. The file is damaged, or packed by a method',
        "Numbers spreadsheet cannot be read. With File > Export To, save it as a .xlsx",
    ]
    assert [words in said for words, said in zip(expected, result.omissions, strict=True)] == [True] * 6
    assert [each.is_unread for each in result.contents.omissions] == [False, *[True] * 5]


def test_a_zip_that_is_all_locked_cut_short_or_too_large_is_refused(refusal):
    data = zipped({"a.txt": "x", ".DS_Store": "x"})
    huge = with_flag(data, "a.txt", 24, struct.pack("<I", 2**31))

    codes = [refusal(each, "a.zip").code for each in (locked(data, "a.txt"), data[:-30], huge)]

    assert codes == ["password_protected", "unreadable_file", "too_large"]


def test_nested_zips_share_their_limits(read):
    large = with_flag(zipped({"large.txt": "x"}), "large.txt", 24, struct.pack("<I", 150 * 10**6))
    many = zipped({f"{n}.png": b"\x89PNG\r\n\x1a\n" for n in range(600)})
    deep = zipped({"b.zip": zipped({"c.zip": zipped({"d.txt": "x"})})})

    said = " ".join(
        read(zipped({"1.zip": large, "2.zip": large, "a.zip": deep, "3.zip": many, "4.zip": many})).omissions
    )

    assert '"2.zip": The attachment "large.txt" was not read. Unpacking may add only' in said
    assert '"1.zip"' not in said
    assert '"d.txt" was not read. It is nested more than 3' in said
    assert "more were not read. Only the first 1,000 files" in said


def test_a_member_that_understates_its_size_is_not_unpacked(read):
    data = with_flag(zipped({"bomb.txt": b"a" * 10**7}), "bomb.txt", 24, struct.pack("<I", 10))

    assert "is damaged" in read(data).omissions[0]


@pytest.mark.parametrize(
    ("name", "entries", "words"),
    [
        (
            "a.xlsb",
            "[Content_Types].xml xl/workbook.bin",
            "(.xlsb) are not accepted here. Save it as a .xlsx",
        ),
        (
            "a.pages",
            "index.xml",
            "With File > Export To, save it as a .docx",
        ),
        ("a.numbers", "Index/Document.iwa", "Numbers spreadsheets"),
        ("a.zip", "a.numbers/Index.zip __MACOSX/a", "Numbers spreadsheets"),
        ("a", "Index/Document.iwa Index/Slide-1.iwa", "Keynote presentations"),
        ("a.vsdx", "[Content_Types].xml visio/document.xml", "Files of this kind"),
    ],
)
def test_a_document_that_is_stored_as_a_zip_is_never_unpacked(refusal, name, entries, words):
    error = refusal(zipped(dict.fromkeys(entries.split(), "x")), name)

    assert (error.code, words in error.message) == ("unsupported_type", True)


def test_a_notebook_gives_cells_tables_and_pictures(read):
    picture, pasted = (base64.b64encode(plain.png(size)).decode() for size in ((200, 99), (99, 99)))
    frame = "<table><tr><th>town<th>n<tr><td>Ayr<td>4<tr><td>Rye<td>5</table>"
    outputs = [
        {"output_type": "stream", "text": [" 10%\r100%\n", "loss 0.8731\n"]},
        {"data": {"text/html": [frame], "text/plain": ["town n"]}},
        {"data": {"image/png": picture + "\n", "text/plain": "<Figure>"}},
        {"data": {"application/vnd.plotly.v1+json": {}, "text/html": "<script>draw()</script>"}},
        {"ename": "KeyError", "evalue": "'a'", "traceback": ["\x1b[0;31mKeyError\x1b[0m: 'a'"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Fit\n", f"![map](data:image/png;base64,{pasted})"]},
        {"cell_type": "code", "source": "fit()", "outputs": outputs},
    ]
    notebook = json.dumps({"cells": cells, "metadata": {"language_info": {"name": "python"}}}).encode()

    for result in (read(notebook, "a.ipynb"), read(zipped({"a.ipynb": notebook}))):
        assert (
            "[Cell 2]\n\n```python\nfit()\n```\n\n[Output]\n\n```\n100%\nloss 0.8731\n```\n\n| town"
            in result.text
        )
        assert result.text.endswith("[Picture 2, of cell 2]\n\n```\nKeyError: 'a'\n```")
        assert ("iVBOR" in result.text, len(result.figures), result.contents.headings[0].title) == (
            False,
            2,
            "Fit",
        )
        assert result.rows("SELECT sum(n) FROM data") == [[9]]
        assert "1 output was left out" in result.omissions[0]


def test_a_notebook_that_is_cut_short_is_read_as_text(read):
    assert read(b'{"cells": [{"source": "x = 1', "a.ipynb").text.endswith("x = 1")


def signature(content=b"Content-Type: text/plain\r\n\r\nThe fee is 4,750.\r\n"):
    signed = {"version": "v1", "digest_algorithms": [], "signer_infos": []}
    signed["encap_content_info"] = {"content_type": "data", "content": content}
    return cms.ContentInfo({"content_type": "signed_data", "content": signed}).dump()


@pytest.mark.parametrize("kind", ["pkcs7-mime; smime-type=signed-data", "x-pkcs7-mime"])
def test_signed_mail_gives_its_body(read, kind):
    head = f"Subject: Fee\nContent-Type: application/{kind}\nContent-Transfer-Encoding: base64\n\n"

    result = read(head.encode() + base64.encodebytes(signature()), "a.eml")

    assert (result.text, result.omissions) == ("Subject: Fee\n\nThe fee is 4,750.", [])


def test_signed_mail_from_outlook_gives_its_body(read):
    data = msg({0x001A: "IPM.Note.SMIME"}, attach=[msg_item({0x3707: "smime.p7m", 0x3701: signature()})])

    assert read(data).text == "The fee is 4,750."
