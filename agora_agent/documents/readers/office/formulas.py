"""Formulas as LaTeX. anydoc knows their markup, but takes only files, so each goes to it as a document."""

from contextlib import suppress

import anydoc
from lxml import etree

from agora_agent.documents.readers.office.asides import zipped
from agora_agent.documents.readers.office.package import Element

_WORD = '<document xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><body><p>{}</p></body></document>'
_BOOK = {
    "META-INF/container.xml": '<container><rootfiles><rootfile full-path="a.opf"/></rootfiles></container>',
    "a.opf": '<package xmlns="http://www.idpf.org/2007/opf"><manifest>'
    '<item id="a" href="a.xhtml" media-type="application/xhtml+xml"/></manifest>'
    '<spine><itemref idref="a"/></spine></package>',
}


def from_office(formula: Element) -> str:
    return _latex(zipped({"word/document.xml": _WORD.format(_markup(formula))}), "docx") or _words(formula)


def from_mathml(formula: Element) -> str:
    page = f"<html><body><p>{_markup(formula)}</p></body></html>"
    return _latex(zipped({**_BOOK, "a.xhtml": page}), "epub") or _words(formula)


def from_rtf(group: str) -> str:
    return _latex(("{\\rtf1" + group + "}").encode("latin-1"), "rtf")


def _markup(formula: Element) -> str:
    return etree.tostring(formula, encoding="unicode", with_tail=False)


def _words(formula: Element) -> str:
    return " ".join(map(str, formula.itertext()))


def _latex(document: bytes, extension: anydoc.Format) -> str:
    with suppress(anydoc.ConvertError):
        return anydoc.to_markdown_bytes(document, extension).strip()
    return ""
