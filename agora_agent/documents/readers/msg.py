"""E-mail as Outlook saves it. Property ids are those of [MS-OXPROPS]."""

import struct
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.utils import format_datetime

import olefile
from compressed_rtf import decompress

from agora_agent.documents.blocks import Block, Paragraph, Parsed, Part, Source
from agora_agent.documents.embedded import MAX_DEPTH, TOO_DEEP, InnerFile, not_read
from agora_agent.documents.readers import eml
from agora_agent.documents.readers.office.web import html_blocks
from agora_agent.documents.readers.rtf import html_in, read_rtf
from agora_agent.documents.readers.text import decode_bytes
from agora_agent.errors import AgentError

_CLASS, _SUBJECT, _SENT, _RECEIVED, _RECIPIENT_KIND = 0x001A, 0x0037, 0x0039, 0x0E06, 0x0C15
_SENDER, _SENDER_SMTP, _SENDER_ADDRESS = 0x0C1A, 0x5D01, 0x0C1F
_NAME, _SMTP, _ADDRESS = 0x3001, 0x39FE, 0x3003
_TEXT, _RTF, _HTML, _HTML_CODE_PAGE, _CODE_PAGE = 0x1000, 0x1009, 0x1013, 0x3FDE, 0x3FFD
_DATA, _SHORT_NAME, _LONG_NAME, _MIME_TYPE = 0x3701, 0x3704, 0x3707, 0x370E
_SHOWN_RECIPIENTS = {"To": 0x0E04, "Cc": 0x0E03, "Bcc": 0x0E02}
_PROPERTIES = "__properties_version1.0"
_ATTACHMENT, _INNER_MESSAGE = "__attach_version1.0_", "__substg1.0_3701000D"
# The web's labels for the code pages that are not "windows-" and their number.
_LABELS = {65001: "utf-8", 932: "shift_jis", 936: "gbk", 949: "euc-kr", 950: "big5", 20866: "koi8-r"}
_LABELS |= {50220: "iso-2022-jp", 51932: "euc-jp", **{28590 + n: f"iso-8859-{n}" for n in range(1, 16)}}


class _Item:
    """A message, a recipient or an attachment: a folder of properties."""

    def __init__(
        self,
        container: olefile.OleFileIO,
        path: list[str],
        header_bytes: int,
        language: str,
        code_page: int = 0,
    ) -> None:
        self._container, self._path, self._language = container, path, language
        fixed = self._stream(_PROPERTIES)[header_bytes:]
        entries = struct.iter_unpack("<2xH4xQ", fixed[: len(fixed) // 16 * 16])
        self.numbers: dict[int, int] = dict(entries)
        self._code_page = self.numbers.get(_CODE_PAGE, code_page) & 0xFFFF

    def _stream(self, name: str) -> bytes:
        path = [*self._path, name]
        return self._container.openstream(path).read() if self._container.exists(path) else b""

    def data(self, key: int) -> bytes:
        return self._stream(f"__substg1.0_{key:04X}0102")

    def decode(self, data: bytes, code_page: int) -> str:
        return decode_bytes(data, self._language, _LABELS.get(code_page, f"windows-{code_page}")).text

    def text(self, *keys: int) -> str:
        """The first of these properties that is there."""
        for key in keys:
            if wide := self._stream(f"__substg1.0_{key:04X}001F"):
                return wide.decode("utf-16-le", "replace").replace("\r\n", "\n").rstrip("\0")
            if narrow := self._stream(f"__substg1.0_{key:04X}001E"):
                return self.decode(narrow, self._code_page)
        return ""

    def children(self, prefix: str) -> list["_Item"]:
        depth = len(self._path)
        paths = (path for path in self._container.listdir(False, True) if path[:-1] == self._path)
        found = sorted(path for path in paths if path[depth].startswith(prefix))
        return [_Item(self._container, path, 8, self._language, self._code_page) for path in found]

    def inner_message(self) -> "_Item | None":
        path = [*self._path, _INNER_MESSAGE]
        is_there = self._container.exists([*path, _PROPERTIES])
        return _Item(self._container, path, 24, self._language, self._code_page) if is_there else None


def check(source: Source) -> None:
    with olefile.OleFileIO(source.path) as container:
        _signed(_Item(container, [], 32, source.language))


def read(source: Source) -> Parsed:
    with olefile.OleFileIO(source.path) as container:
        return _document(source, _Item(container, [], 32, source.language))


def _signed(message: _Item) -> EmailMessage | None:
    """A signed or encrypted message is all in its one attachment."""
    first = message.children(_ATTACHMENT)[:1]
    if first and first[0].text(_MIME_TYPE) == "multipart/signed":
        return eml.parse(first[0].data(_DATA))
    if message.text(_CLASS).lower() == "ipm.note.smime":
        return eml.unsealed(first[0].data(_DATA) if first else b"")
    return None


def _document(source: Source, message: _Item) -> Parsed:
    if (signed := _signed(message)) is not None:
        return eml.assembled(source, _headers(message), *eml.contents(signed, source.language))
    (body, attachments), inner, unread = _body(message), [], []
    for number, item in enumerate(message.children(_ATTACHMENT), 1):
        name = item.text(_LONG_NAME, _SHORT_NAME, _NAME) or f"part {number}"
        if (forwarded := item.inner_message()) and source.depth < MAX_DEPTH:
            try:
                inner.append((name, _document(replace(source, depth=source.depth + 1), forwarded)))
            except AgentError as error:
                unread.append((name, error.message))
        elif data := item.data(_DATA):
            attachments.append(InnerFile(name, data, item.text(_MIME_TYPE)))
        else:
            unread.append((name, TOO_DEEP if forwarded else "It is a link, or an object of another program."))
    document = eml.assembled(source, _headers(message), body, attachments)
    for number, (name, each) in enumerate(inner, len(attachments) + 1):
        document.parts.append(Part([*each.parts], "attachment", number, name))
        document.omissions += each.omissions
    document.omissions += [not_read([name], why) for name, why in unread]
    return document


def _body(message: _Item) -> tuple[list[Block], list[InnerFile]]:
    """With the pictures that are inside it."""
    code_page = message.numbers.get(_HTML_CODE_PAGE, 0) & 0xFFFF
    text, html = (
        message.text(_TEXT).strip(),
        message.text(_HTML) or message.decode(message.data(_HTML), code_page),
    )
    rtf = decompress(message.data(_RTF)) if message.data(_RTF) and not html else b""
    if html := html or (b"\\fromhtml" in rtf[:200] and html_in(rtf)) or "":
        body = html_blocks(html)
        return body + eml.only_in_plain(text, body), eml.pictures_in(html)
    if rtf and not (text and b"\\fromtext" in rtf[:200]):
        (part,) = read_rtf(rtf).parts
        return [block for _, block in part.walk()], [
            InnerFile(each.label, each.data) for each in part.pictures
        ]
    return [Paragraph(text)], []


def _address(name: str, address: str) -> str:
    """An Exchange server's own addresses are of no use to a reader."""
    return f"{name} <{address}>".strip() if "@" in address and address != name else name


def _headers(message: _Item) -> dict[str, str]:
    recipients = defaultdict(list)
    for each in message.children("__recip_version1.0_"):
        kind = {2: "Cc", 3: "Bcc"}.get(each.numbers.get(_RECIPIENT_KIND, 1) & 0xF, "To")
        recipients[kind].append(_address(each.text(_NAME), each.text(_SMTP, _ADDRESS)))
    headers = {
        name: ", ".join(recipients[name]) or message.text(key) for name, key in _SHOWN_RECIPIENTS.items()
    }
    headers["From"] = _address(message.text(_SENDER), message.text(_SENDER_SMTP, _SENDER_ADDRESS))
    headers["Subject"] = message.text(_SUBJECT)
    if ticks := message.numbers.get(_SENT) or message.numbers.get(_RECEIVED):
        headers["Date"] = format_datetime(
            datetime(1601, 1, 1, tzinfo=UTC) + timedelta(microseconds=ticks // 10)
        )
    return headers
