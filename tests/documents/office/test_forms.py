"""A form's answers are stored apart from its text, and reach the model all the same."""

import struct

import pytest

from tests.support import drawn_office as drawn
from tests.support import drawn_office_binary as binary
from tests.support.drawn_office import docx_field, run
from tests.support.drawn_office_binary import utf16

FORM = "☒ Yes ☐ No Family"


def docx_form():
    box = '<w:checkBox><w:default w:val="{}"/>{}</w:checkBox>'.format
    entries = (
        '<w:ddList><w:result w:val="1"/><w:listEntry w:val="Single"/><w:listEntry w:val="Family"/></w:ddList>'
    )
    return drawn.word(
        docx_field("FORMCHECKBOX", box(0, "<w:checked/>"))
        + run(" Yes ")
        + docx_field("FORMCHECKBOX", box(1, '<w:checked w:val="0"/>'))
        + run(" No ")
        + docx_field("FORMDROPDOWN", entries)
    )


def doc_form():
    runs, data = [], b""
    for code, kind, choice, default, after in [
        ("CHECKBOX", 1, 25, 1, " Yes "),
        ("CHECKBOX", 1, 0, 1, " No "),
        ("DROPDOWN", 2, 1, 0, "\r"),
    ]:
        form = (
            struct.pack("<iH4x", -1, kind | choice << 2)
            + utf16("Name")
            + struct.pack("<2xH", default)
            + bytes(20)
        )
        form += struct.pack("<hHH", -1, 2, 0) + utf16("Single") + utf16("Family")
        runs += [f"\x13 FORM{code} ", ("\x01", struct.pack("<HI", 0x6A03, len(data))), f"\x15{after}"]
        data += struct.pack("<I64x", 68 + len(form)) + form
    return binary.doc(runs, data=data)


def rtf_form():
    field = r"{\field{\*\fldinst {FORM%s }{{\*\formfield{%s}}}}{\fldrslt }}"
    ticked, empty = (field % ("CHECKBOX", rf"\fftype1\ffres{choice}\ffdefres1") for choice in (25, 0))
    chosen = field % ("DROPDOWN", r"\fftype2\ffres1\ffhaslistbox{\*\ffl Single}{\*\ffl Family}")
    return rf"{{\rtf1 {ticked} Yes {empty} No {chosen}}}".encode()


def odt_form():
    mark = '<f:fieldmark xmlns:f="urn:f" f:type="field.FORM{}">{}</f:fieldmark>'.format
    setting = '<f:param f:name="{}" f:value="{}"/>'.format
    entries = "".join(setting("Dropdown_ListEntry", each) for each in ("Single", "Family"))
    ticked, chosen = setting("Checkbox_Checked", "true"), entries + setting("Dropdown_Selected", 1)
    words = f"{mark('CHECKBOX', ticked)} Yes {mark('CHECKBOX', '')} No {mark('DROPDOWN', chosen)}"
    return drawn.odf("text", f"<text:p>{words}</text:p>")


def odt_controls():
    controls = (
        '<f:checkbox f:id="0" f:label="Yes" f:current-state="checked"/><f:radio f:id="1" f:label="No"/>'
    )
    controls += '<f:text f:id="2" f:current-value="Family"/>'
    places = "".join(f'<draw:control draw:control="{number}"/>' for number in range(3))
    return drawn.odf(
        "text",
        f'<office:forms xmlns:f="urn:f"><f:form>{controls}</f:form></office:forms><text:p>{places}</text:p>',
    )


@pytest.mark.parametrize("draw", [docx_form, doc_form, rtf_form, odt_form, odt_controls])
def test_a_form_gives_its_answers(read, draw):
    assert read(draw()).text.split() == FORM.split()


def test_a_prompt_is_not_taken_for_an_answer(read):
    control = (
        f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{run('Acme')}</w:sdtContent></w:sdt>"
    )

    assert read(drawn.word(run("Name: ") + control)).text == "Name: [not filled in: Acme]"
