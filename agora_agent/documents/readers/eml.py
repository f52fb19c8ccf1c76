"""E-mail as it is sent."""

import email
import email.policy
from collections.abc import Iterator
from contextlib import suppress
from email.errors import CloseBoundaryNotFoundDefect
from email.message import EmailMessage, Message

from asn1crypto.cms import ContentInfo

from agora_agent.documents import formats
from agora_agent.documents.blocks import Block, Paragraph, Parsed, Source
from agora_agent.documents.contents import Omission
from agora_agent.documents.embedded import InnerFile
from agora_agent.documents.readers.office import mail
from agora_agent.documents.readers.office.web import html_blocks
from agora_agent.documents.readers.text import decode_bytes

_SIGNATURES = {"application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature"}
# Encrypted, or signed with the message inside the signature.
_SEALED = {"multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"}
_HEAD_BYTES = 256 * 1024


def check(source: Source) -> None:
    with source.path.open("rb") as file:
        if parse(file.read(_HEAD_BYTES)).get_content_type() in _SEALED:
            next(_leaves(parse(source.path.read_bytes())), None)


def read(source: Source) -> Parsed:
    message = parse(source.path.read_bytes())
    headers = {name: _header(message, name, source.language) for name in mail.HEADERS}
    body, attachments = contents(message, source.language)
    document = mail.document(source, headers, body, attachments)
    if any(isinstance(defect, CloseBoundaryNotFoundDefect) for defect in message.defects):
        document.omissions.append(Omission("The e-mail is cut short, so its end may be missing."))
    return document


def parse(data: bytes) -> EmailMessage:
    return email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=email.policy.default)


def unsealed(data: bytes) -> EmailMessage:
    """The message inside an S/MIME signature, which is not verified."""
    with suppress(ValueError, TypeError, KeyError):
        if (sealed := ContentInfo.load(data))["content_type"].native == "signed_data":
            message = parse(bytes(sealed["content"]["encap_content_info"]["content"]))
            if message.get_content_type() not in _SEALED:
                return message
    raise mail.encrypted()


def _header(message: EmailMessage, name: str, language: str) -> str:
    """Read as free text, since an address that breaks the rules must not be lost."""
    raw = ", ".join(value for key, value in message.raw_items() if key.lower() == name.lower())
    text = decode_bytes(raw.encode("ascii", "surrogateescape") + b"\n", language).text
    return str(email.policy.default.header_factory("subject", " ".join(text.split())))


def contents(message: Message, language: str) -> tuple[list[Block], list[InnerFile]]:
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
            attachments.append(InnerFile(name, data, kind))
    return body, attachments


def _payload(part: Message) -> bytes:
    if part.is_multipart():
        inner = (each for each in part.get_payload() if isinstance(each, Message))
        return b"\n".join(each.as_bytes(policy=email.policy.compat32) for each in inner)
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _leaves(part: Message, *, is_body: bool = True) -> Iterator[Message]:
    """Of a body in several forms, only the HTML, which has the tables. An attached e-mail is one leaf."""
    # A mailing list wraps a signed message in order to add its footer.
    is_signed = part.get_filename() == "smime.p7m" and part.get_param("smime-type") == "signed-data"
    if is_signed or (is_body and part.get_content_type() in _SEALED):
        part = unsealed(_payload(part))
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    children = (child for child in part.get_payload() if isinstance(child, Message))
    leaves = [leaf for child in children for leaf in _leaves(child, is_body=False)]
    has_html = any(leaf.get_content_type() == "text/html" and _payload(leaf).strip() for leaf in leaves)
    if part.get_content_subtype() == "alternative" and has_html:
        leaves = [leaf for leaf in leaves if leaf.get_content_type() != "text/plain" or leaf.get_filename()]
    yield from leaves
