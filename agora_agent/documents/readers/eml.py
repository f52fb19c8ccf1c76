"""E-mail as it is sent."""

import email
import email.policy
from collections.abc import Iterator
from email.errors import CloseBoundaryNotFoundDefect
from email.message import EmailMessage, Message

from agora_agent.documents import formats
from agora_agent.documents.blocks import Block, Paragraph, Parsed, Source
from agora_agent.documents.contents import Omission
from agora_agent.documents.readers.office import mail
from agora_agent.documents.readers.office.mail import AttachedFile
from agora_agent.documents.readers.office.web import html_blocks
from agora_agent.documents.readers.text import decode_bytes

_SIGNATURES = {"application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature"}
_SEALED = {"multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"}
_HEAD_BYTES = 256 * 1024


def check(source: Source) -> None:
    with source.path.open("rb") as file:
        _parse(file.read(_HEAD_BYTES))


def read(source: Source) -> Parsed:
    message = _parse(source.path.read_bytes())
    headers = {name: _header(message, name, source.language) for name in mail.HEADERS}
    body, attachments = contents(message, source.language)
    document = mail.document(source, headers, body, attachments)
    if any(isinstance(defect, CloseBoundaryNotFoundDefect) for defect in message.defects):
        document.omissions.append(Omission("The e-mail is cut short, so its end may be missing."))
    return document


def _parse(data: bytes) -> EmailMessage:
    message = email.message_from_bytes(
        data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=email.policy.default
    )
    if message.get_content_type() in _SEALED and message.get_param("smime-type") != "signed-data":
        raise mail.encrypted()
    return message


def _header(message: EmailMessage, name: str, language: str) -> str:
    """Read as free text, since an address that breaks the rules must not be lost."""
    raw = ", ".join(value for key, value in message.raw_items() if key.lower() == name.lower())
    text = decode_bytes(raw.encode("ascii", "surrogateescape") + b"\n", language).text
    return str(email.policy.default.header_factory("subject", " ".join(text.split())))


def contents(message: Message, language: str) -> tuple[list[Block], list[AttachedFile]]:
    """The body, and everything else."""
    body: list[Block] = []
    attachments = []
    for part in _leaves(message):
        kind, name = part.get_content_type(), part.get_filename()
        data = _payload(part)
        if (
            kind in ("text/plain", "text/html")
            and not name
            and part.get_content_disposition() != "attachment"
        ):
            label = part.get_content_charset("")
            # Mail that says it is ASCII often is not.
            text = decode_bytes(data, language, "" if "ascii" in label else label).text
            body += html_blocks(text) if kind == "text/html" else [Paragraph(text.strip())]
            attachments += mail.pictures_in(text) if kind == "text/html" else []
        elif kind not in _SIGNATURES:
            name = name or f"part {len(attachments) + 1}{formats.extension_for(kind)}"
            attachments.append(AttachedFile(name, kind, data))
    return body, attachments


def _payload(part: Message) -> bytes:
    if part.is_multipart():
        inner = (each for each in part.get_payload() if isinstance(each, Message))
        return b"\n".join(each.as_bytes(policy=email.policy.compat32) for each in inner)
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _leaves(part: Message) -> Iterator[Message]:
    """Of a body in several forms, only the HTML, which has the tables. An attached e-mail is one leaf."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    leaves = [leaf for child in part.get_payload() if isinstance(child, Message) for leaf in _leaves(child)]
    has_html = any(leaf.get_content_type() == "text/html" and _payload(leaf).strip() for leaf in leaves)
    if part.get_content_subtype() == "alternative" and has_html:
        leaves = [leaf for leaf in leaves if leaf.get_content_type() != "text/plain" or leaf.get_filename()]
    yield from leaves
