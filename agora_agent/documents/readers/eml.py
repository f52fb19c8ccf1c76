"""E-mail as it is sent. One that Outlook saved is put together here too."""

import email
import email.policy
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from email.errors import CloseBoundaryNotFoundDefect
from email.message import EmailMessage, Message

from asn1crypto.cms import ContentInfo

from agora_agent.documents import formats
from agora_agent.documents.blocks import OPEN, Block, Paragraph, Parsed, Part, Source, aside
from agora_agent.documents.contents import Omission
from agora_agent.documents.embedded import InnerFile, attach
from agora_agent.documents.names import clean_name
from agora_agent.documents.readers.office import asides
from agora_agent.documents.readers.office.house_style import settle, tint, untinted
from agora_agent.documents.readers.office.looks import HIDDEN
from agora_agent.documents.readers.office.web import ON_THE_WEB, html_blocks, inline_pictures
from agora_agent.documents.readers.text import decode_bytes
from agora_agent.errors import AgentError

MAX_ATTACHMENTS = 100
_HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
_SIGNATURES = {"application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature"}
# Encrypted, or signed with the message inside the signature.
_SEALED = {"multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"}
_HEAD_BYTES = 256 * 1024
# What a mail program adds to the plain version: addresses, the names of pictures, and a plea for HTML.
_ADDED = re.compile(r"\bhttps?://\S+|\[[^][]*\]|<[^<>]*>|(?i:^(?=\D*$).*\b(?:html|browser)\b.*)")
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
_MARKUP = re.compile(r"\]\([^()\s]*\)|[*~`[]")
_SENTENCE_END = re.compile(r"\n|(?<=[.!?]) ")


def check(source: Source) -> None:
    with source.path.open("rb") as file:
        if parse(file.read(_HEAD_BYTES)).get_content_type() in _SEALED:
            next(_leaves(parse(source.path.read_bytes())), None)


def read(source: Source) -> Parsed:
    message = parse(source.path.read_bytes())
    headers = {name: _header(message, name, source.language) for name in _HEADERS}
    body, attachments = contents(message, source.language)
    document = assembled(source, headers, body, attachments)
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
    raise AgentError(
        "password_protected",
        "The e-mail is encrypted. Open it, save it as a PDF or as text, and attach that.",
    )


def _header(message: EmailMessage, name: str, language: str) -> str:
    """Read as free text, since an address that breaks the rules must not be lost."""
    raw = ", ".join(value for key, value in message.raw_items() if key.lower() == name.lower())
    text = decode_bytes(raw.encode("ascii", "surrogateescape") + b"\n", language).text
    return str(email.policy.default.header_factory("subject", " ".join(text.split())))


def contents(message: Message, language: str) -> tuple[list[Block], list[InnerFile]]:
    """The body, and everything else."""
    body: list[Block] = []
    attachments, plain_versions = [], []
    for part, is_alternative in _leaves(message):
        kind, name = part.get_content_type(), part.get_filename()
        data, is_attached = _payload(part), name or part.get_content_disposition() == "attachment"
        if kind in ("text/plain", "text/html") and not is_attached:
            label = part.get_content_charset("")
            # Mail that says it is ASCII often is not.
            text = decode_bytes(data, language, "" if "ascii" in label else label).text
            if kind == "text/html":
                body += html_blocks(text)
                attachments += pictures_in(text)
            elif is_alternative:
                plain_versions.append(text)
            else:
                body.append(Paragraph(text.strip()))
        elif kind not in _SIGNATURES:
            name = name or f"part {len(attachments) + 1}{formats.extension_for(kind)}"
            attachments.append(InnerFile(name, data, kind))
    return body + only_in_plain("\n".join(plain_versions), body), attachments


def only_in_plain(plain: str, shown: list[Block]) -> list[Block]:
    """The sentences of a mail's plain version that have a figure, or mostly words, which its HTML lacks."""
    html = " ".join(text for block in shown for text in block.texts()).casefold()
    known = {*_WORD.findall(html), *_WORD.findall(_MARKUP.sub("", untinted(html)))}
    own = []
    for sentence in _SENTENCE_END.split(plain):
        words = _WORD.findall(_ADDED.sub(" ", sentence).casefold())
        new = [word for word in words if word not in known]
        if len(new) > max(2, len(words) / 2) or any(len(word) > 1 and word.isdecimal() for word in new):
            own.append(sentence.strip())
    label = aside("Only in its plain-text version, which mail programs do not show")
    return [Paragraph(f"{label} {' '.join(own).join(tint(HIDDEN))}")] if own else []


def pictures_in(html: str) -> list[InnerFile]:
    found = enumerate(inline_pictures(html), 1)
    return [InnerFile(f"picture {n}{formats.extension_for(kind)}", data, kind) for n, (kind, data) in found]


def assembled(
    source: Source, headers: dict[str, str], body: list[Block], attachments: list[InnerFile]
) -> Parsed:
    lines = [f"{name}: {' '.join(headers[name].split())}" for name in _HEADERS if headers.get(name)]
    if attachments:
        lines.append(f"Attachments: {', '.join(' '.join(each.name.split()) for each in attachments)}")
    result = settle(Parsed([Part([Paragraph("\n".join(lines)), *body])]))
    unfetched = sum(text.count(OPEN + ON_THE_WEB) for block in body for text in block.texts())
    result.omissions += asides.left_out(unfetched, "picture", "nothing is fetched from the web")
    attach(
        result, source, [replace(each, name=clean_name(each.name)) for each in attachments[:MAX_ATTACHMENTS]]
    )
    unread = asides.left_out(
        len(attachments[MAX_ATTACHMENTS:]), "attachment", f"only the first {MAX_ATTACHMENTS} are read"
    )
    result.omissions += [replace(each, is_unread=True) for each in unread]
    return result


def _payload(part: Message) -> bytes:
    if part.is_multipart():
        inner = (each for each in part.get_payload() if isinstance(each, Message))
        return b"\n".join(each.as_bytes(policy=email.policy.compat32) for each in inner)
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _leaves(part: Message, *, is_body: bool = True) -> Iterator[tuple[Message, bool]]:
    """Each with whether an HTML body is its alternative. An attached e-mail is one leaf."""
    # A mailing list wraps a signed message in order to add its footer.
    is_signed = part.get_filename() == "smime.p7m" and part.get_param("smime-type") == "signed-data"
    if is_signed or (is_body and part.get_content_type() in _SEALED):
        part = unsealed(_payload(part))
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part, False
        return
    children = (child for child in part.get_payload() if isinstance(child, Message))
    leaves = [leaf for child in children for leaf in _leaves(child, is_body=False)]
    has_html = part.get_content_subtype() == "alternative" and any(
        leaf.get_content_type() == "text/html" and _payload(leaf).strip() for leaf, _ in leaves
    )
    yield from ((leaf, is_alternative or has_html) for leaf, is_alternative in leaves)
