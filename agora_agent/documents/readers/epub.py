"""EPUB books."""

import re

from agora_agent.documents.blocks import Parsed, Part, Source
from agora_agent.documents.readers.office.conversion import convert
from agora_agent.documents.readers.office.package import Package, attribute, opened
from agora_agent.documents.readers.office.web import mark_html, positions_in
from agora_agent.errors import AgentError

_ENCRYPTION = "META-INF/encryption.xml"
_PAGE = re.compile(r"\.(?:x?html?|xml)$", re.IGNORECASE)


def check(source: Source) -> None:
    with opened(source) as package:
        _refuse_protected(package)
        package.xml("META-INF/container.xml")


def read(source: Source) -> Parsed:
    with opened(source) as package:
        _refuse_protected(package)
        classes = positions_in(b"".join(map(package.read, package.named(".css"))))
        data = package.rewritten(lambda name, page: mark_html(page, classes) if _PAGE.search(name) else page)
    blocks, pictures = convert(data, "epub")
    return Parsed([Part([*blocks], pictures=pictures)])


def _refuse_protected(package: Package) -> None:
    """A book that is free to read may still have its fonts scrambled."""
    listed = package.xml(_ENCRYPTION).iter("{*}CipherReference") if _ENCRYPTION in package else ()
    if any(_PAGE.search(attribute(each, "URI")) for each in listed):
        raise AgentError(
            "password_protected", "The EPUB book is copy-protected (DRM). Attach a copy that is not."
        )
