"""Documents, workbooks and slides in the zipped formats, drawn for the tests."""

import io
import zipfile
from xml.sax.saxutils import escape

import docx
import pptx
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from tests.support import drawn

PICTURE = drawn.png((200, 120))
_ODF_NAMES = {
    "office": "office",
    "text": "text",
    "table": "table",
    "style": "style",
    "draw": "drawing",
    "chart": "chart",
    "presentation": "presentation",
    "svg": "svg-compatible",
    "fo": "xsl-fo-compatible",
}
_ODF = (
    " ".join(
        f'xmlns:{key}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for key, name in _ODF_NAMES.items()
    )
    + ' xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xlink="http://www.w3.org/1999/xlink"'
)


def zipped(parts):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return packed.getvalue()


def edited(data, name, old, new, more=None):
    """A zip with a text replaced in one part, and with `more` parts."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {entry: archive.read(entry) for entry in archive.namelist()}
    assert old.encode() in parts[name]
    return zipped({**parts, name: parts[name].replace(old.encode(), new.encode()), **(more or {})})


def with_part(data, owner, kind, target, content):
    """An Office Open XML file with one more part, which `owner` links to by the id `kind`."""
    folder, _, name = owner.rpartition("/")
    schema = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = f'<Relationship Id="{kind}" Type="{schema}/{kind}" Target="/{target}"/></Relationships>'
    return edited(data, f"{folder}/_rels/{name}.rels", "</Relationships>", link, {target: content})


def saved(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def run(text, settings="", tag="t"):
    return f'<w:r><w:rPr>{settings}</w:rPr><w:{tag} xml:space="preserve">{escape(text)}</w:{tag}></w:r>'


def docx_field(code, settings=""):
    edge = '<w:r><w:fldChar w:fldCharType="{}">{}</w:fldChar></w:r>'.format
    return (
        edge("begin", settings and f"<w:ffData>{settings}</w:ffData>")
        + run(code, tag="instrText")
        + edge("end", "")
    )


def word(*paragraphs):
    """A .docx. Each paragraph is text, or the XML inside a `w:p`."""
    document = docx.Document()
    for each in paragraphs:
        inner = each if each.startswith("<") else run(each)
        document.element.body.insert(-1, parse_xml(f"<w:p {nsdecls('w', 'r', 'a', 'wp', 'm')}>{inner}</w:p>"))
    return saved(document)


def deck(*titles):
    """A presentation with a slide for each title, to add to and pass to `saved`."""
    presentation = pptx.Presentation()
    for title in titles:
        presentation.slides.add_slide(presentation.slide_layouts[5]).shapes.title.text = title
    return presentation


def excel(sheets, finish=None, **options):
    """An .xlsx from rows by sheet name. A cell may be a pair of a value and its number format."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, **options}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                for column, cell in enumerate(row):
                    value, code = cell if isinstance(cell, tuple) else (cell, None)
                    sheet.write(number, column, value, code and book.add_format({"num_format": code}))
        if finish:
            finish(book, *book.worksheets())
    return file.getvalue()


def odf_content(kind, body, styles=""):
    return (
        f"<office:document-content {_ODF}><office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>"
    )


def odf(kind, body, styles="", margins="", parts=None):
    """An OpenDocument file. `kind` is "text", "spreadsheet" or "presentation"."""
    return zipped(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{kind}",
            "content.xml": odf_content(kind, body, styles),
            "styles.xml": f"<office:document-styles {_ODF}><office:master-styles><style:master-page>{margins}"
            "</style:master-page></office:master-styles></office:document-styles>",
            "Pictures/a.png": PICTURE,
            **(parts or {}),
        }
    )


def odf_table(rows, attributes=""):
    """Each cell is text, or a whole element."""
    plain = "<table:table-cell><text:p>{}</text:p></table:table-cell>"
    lines = ("".join(cell if cell.startswith("<") else plain.format(cell) for cell in row) for row in rows)
    inner = "".join(f"<table:table-row>{line}</table:table-row>" for line in lines)
    return f"<table:table {attributes}>{inner}</table:table>"


def epub(body, parts=None):
    return zipped(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": (
                '<container><rootfiles><rootfile full-path="b.opf"/></rootfiles></container>'
            ),
            "b.opf": '<package xmlns="http://www.idpf.org/2007/opf"><manifest>'
            '<item id="a" href="a.xhtml" media-type="application/xhtml+xml"/>'
            '<item id="p" href="p.png" media-type="image/png"/></manifest>'
            '<spine><itemref idref="a"/></spine></package>',
            "a.xhtml": f'<html xmlns="http://www.w3.org/1999/xhtml"><body>{body}</body></html>',
            "p.png": PICTURE,
            **(parts or {}),
        }
    )
