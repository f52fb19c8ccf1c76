"""A file's real type, from its bytes, and whether a host accepts it."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import IO

from agora_agent.documents import formats, readers, recordings
from agora_agent.documents.blocks import Source
from agora_agent.documents.refusals import locked, not_accepted
from agora_agent.documents.values import Checked, Facts

_HEAD_BYTES = 8192
_MAX_BOXES, _MAX_MOVIE_BYTES = 64, 64 * 1024 * 1024
# With no control bytes, and none of the first bytes of JPEG, PNG or ELF, a signature is chance: "BMI,age".
_READS_AS_TEXT = re.compile(rb"(?![\xff\x89\x7f])[^\x00\x02-\x08\x0e-\x19]*")
_PDF_HEADER = re.compile(rb"%PDF-\d")
_PDF_HEADER_WINDOW = 1024 + len(b"%PDF-1")
_PDF_OBJECT = re.compile(rb"\d\s+\d+\s+obj\b")
_SHEBANG = re.compile(rb"#! ?/")
_MARKUP = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype\s+)?(html|svg)[\s>]", re.IGNORECASE
)
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_OTHER_COMPOUND_FILE = "application/x-ole-storage"
# An Office or OpenDocument file of a kind that has no reader, such as a Visio drawing.
_OTHER_PACKAGE = "application/x-office-package"
# Some browsers zip an iWork document with its folder.
_IWORK_INDEX = re.compile(
    r"([^/]+\.(?:pages|numbers|key)/)?(?:Index/Document\.iwa|(?(1)Index\.zip|index\.apxl))"
)
_MAIL_HEADERS = re.compile(rb"(?:\xef\xbb\xbf)?(?:From .*\n)?(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*)+")
_MAIL_ONLY_HEADER = re.compile(rb"^(?:received|message-id|mime-version):", re.IGNORECASE | re.MULTILINE)
_IMAGE_BRANDS = {
    "image/avif": {b"avif", b"avis"},
    "image/heic": {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx"},
    "image/heif": {b"mif1", b"msf1"},
    "image/x-canon-cr3": {b"crx "},
}
_TRACK_KIND = re.compile(rb"hdlr\0{4}(?:\0{4}|mhlr)(soun|vide)")
_MATROSKA_CODEC = re.compile(rb"\x86[\x80-\xff]([AV])_")
# Types that clients cannot tell apart without reading the file.
_LOOKALIKES = (
    formats.HEIF_TYPES,
    {"audio/mp4", "video/mp4"},
    {"audio/webm", "video/webm"},
    {"audio/ogg", "video/ogg"},
)


@dataclass(frozen=True)
class Policy:
    """What a host accepts. Each set holds canonical types."""

    allowed: set[str]
    convertible: set[str]
    readable: set[str]
    host_types: set[str]

    @classmethod
    def of(
        cls,
        allowed: Collection[str],
        convertible: Collection[str],
        readable: Collection[str],
        host_types: Collection[str] = (),
    ) -> "Policy":
        listed = canonical(allowed)
        # Only if there is an allowed type to turn them into.
        decodable = (
            canonical(convertible) & formats.RASTER_TYPES if listed & {formats.JPEG, formats.PNG} else set()
        )
        return cls(listed, decodable, canonical(readable), canonical(host_types))

    @property
    def accepted(self) -> set[str]:
        return self.allowed | self.convertible | self.readable | self.host_types

    def name_for(self, content_type: str) -> str:
        """Text has endless names, such as `text/x-rust`. Where text is read, an unlisted one is plain."""
        is_unlisted = not (formats.is_known(content_type) or content_type in self.accepted)
        is_read = formats.is_text(content_type) and formats.PLAIN in self.readable
        return formats.PLAIN if is_unlisted and is_read else content_type


def canonical(content_types: Collection[str]) -> set[str]:
    return {formats.normalize_type(content_type) for content_type in content_types} - {""}


def is_detectable(encoding: str) -> bool:
    """Whether files can be in this encoding. Python also has codecs for host names and for bytes."""
    try:
        return (
            "a\n".encode(encoding, "replace").decode(encoding, "replace") == "a\n" and encoding != "punycode"
        )
    except (ValueError, LookupError):
        return False


def refuse_declared(
    name: str,
    declared_type: str,
    *,
    allowed: Collection[str],
    convertible: Collection[str],
    readable: Collection[str] = (),
) -> None:
    """Raise `unsupported_type` before any byte arrives, if the declaration and the name leave no doubt."""
    policy = Policy.of(allowed, convertible, readable)
    declared, by_extension = formats.normalize_type(declared_type), formats.type_by_extension(name)
    if not (formats.is_known(declared) or declared.startswith(("image/", "audio/", "video/", "text/"))):
        return
    possible = {policy.name_for(declared), by_extension}
    if declared == formats.XLS and by_extension != formats.XLS:
        possible.add(formats.CSV)
    if not by_extension and "." in name and not formats.is_text(declared) and not formats.is_known(declared):
        possible.add(formats.PLAIN)  # Browsers call TypeScript, for one, a video.
    possible.update(*[group for group in _LOOKALIKES if not possible.isdisjoint(group)])
    if possible.isdisjoint(policy.accepted):
        raise not_accepted(declared, policy.accepted)


def identified(claimed: Source, host_types: Collection[str] = ()) -> Source:
    """The file under its real type, in place of the declared one."""
    declared = formats.normalize_type(claimed.content_type)
    with claimed.path.open("rb") as file:
        found = sniff(file, name=claimed.name, declared=declared, host_types=host_types)
    return replace(claimed, content_type=found)


def as_read(source: Source) -> Source:
    """Clients declare one text file in many ways, so its name and bytes choose its reader where they can."""
    if not formats.is_text(source.content_type):
        return source
    found = identified(replace(source, content_type="")).content_type
    is_named = formats.is_text(formats.type_by_extension(source.name))
    says_more = formats.is_text(found) and (is_named or source.content_type == formats.PLAIN)
    return replace(source, content_type=found) if says_more else source


def check(claimed: Source, policy: Policy, encodings: Sequence[str] | None) -> Checked:
    """Runs in a worker."""
    source = identified(claimed, policy.host_types)
    content_type, facts = policy.name_for(source.content_type), Facts()
    if formats.is_text(content_type):
        from agora_agent.documents.readers import text

        # Before the allow-list, so that bytes of no known type are not refused as a text file.
        facts = text.measure(source, encodings)
    if content_type not in policy.accepted:
        raise not_accepted(content_type, policy.accepted)
    if formats.is_raster(content_type):
        return _check_image(source, policy)
    if readers.can_extract(content_type) and not formats.is_text(content_type):
        facts = readers.check(source)
    elif (
        content_type in formats.RECORDING_TYPES & policy.readable - policy.host_types
        and recordings.can_decode()
    ):
        recordings.measure(source.path, content_type)
    return Checked(content_type, facts)


def _check_image(source: Source, policy: Policy) -> Checked:
    from agora_agent.documents import images
    from agora_agent.documents.images.decoding import missing_decoder

    if missing_decoder(source.content_type) and source.content_type in policy.allowed | policy.host_types:
        return Checked(source.content_type, Facts())
    with readers.parsing(source):
        if source.content_type in policy.convertible:
            return images.converted(source, policy.allowed)
        return images.kept(source)


def sniff(file: IO[bytes], *, name: str = "", declared: str = "", host_types: Collection[str] = ()) -> str:
    """The type that the bytes show.

    Bytes with no signature get a text type, which holds only if they then decode as text. A claim to
    be one of `host_types` is believed unless the bytes show another. Raises `password_protected` for an
    encrypted Office file, which hides its type.
    """
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    claims = (declared, formats.type_by_extension(name))
    found = _signed_type(file, head, claims)
    if (
        found in ("", formats.ZIP, _OTHER_PACKAGE, _OTHER_COMPOUND_FILE)
        and declared in host_types
        and not formats.is_known(declared)
    ):
        return declared
    return found or _text_type(head, claims)


def _signed_type(file: IO[bytes], head: bytes, claims: tuple[str, str]) -> str:
    if head.startswith(b"%PDF-") and _is_pdf(head, claims):
        return formats.PDF
    for each in formats.FORMATS:
        if each.signature and re.match(each.signature, head, re.DOTALL):
            return each.content_type
    if head[4:8] == b"ftyp" and head[0] == 0:
        return _iso_media_type(file, head)
    if head.startswith(b"PK\x03\x04"):
        return _zip_type(file, claims)
    if head.startswith(_COMPOUND_FILE):
        return _compound_type(file, claims)

    import filetype

    found = formats.normalize_type(filetype.guess_mime(head) or "") if head else ""
    if _READS_AS_TEXT.fullmatch(head) and found not in claims:
        found = ""
    if found == "video/webm" and set(_MATROSKA_CODEC.findall(head)) == {b"A"}:
        return "audio/webm"
    if found == "audio/ogg" and b"\x80theora" in head:
        return "video/ogg"
    return found or (formats.PDF if _is_pdf(head, claims) else "")


def _is_pdf(head: bytes, claims: tuple[str, str]) -> bool:
    """Readers allow 1 KB of junk before the header, but a text may also just mention it."""
    header = _PDF_HEADER.search(head, 0, _PDF_HEADER_WINDOW)
    if header is None:
        return False
    opens_the_file = not head[: header.start()].strip()
    if formats.PDF in claims or (opens_the_file and not _READS_AS_TEXT.fullmatch(head)):
        return True
    has_objects = _PDF_OBJECT.search(head, header.end()) is not None
    return has_objects and (opens_the_file or not any(map(formats.is_text, claims)))


def _text_type(head: bytes, claims: tuple[str, str]) -> str:
    declared, by_extension = claims
    markup = _MARKUP.match(head)
    if _is_mail(head, claims):
        found = formats.EML
    elif formats.is_text(declared):
        found = declared
    elif formats.is_text(by_extension):
        found = by_extension
    elif formats.XLS in claims and not markup:  # What browsers on Windows call a CSV.
        found = formats.CSV
    elif markup:
        found = formats.SVG if markup[1].lower() == b"svg" else "text/html"
    else:
        found = formats.PLAIN
    return formats.SCRIPT if found in (formats.PLAIN, formats.CSV) and _SHEBANG.match(head) else found


def _is_mail(head: bytes, claims: tuple[str, str]) -> bool:
    headers = _MAIL_HEADERS.match(head)
    if headers is None:
        return False
    # A wiki's "export to Word" is one too.
    return formats.EML in claims or (
        not formats.is_text(claims[1]) and bool(_MAIL_ONLY_HEADER.search(headers[0]))
    )


def _zip_type(file: IO[bytes], claims: tuple[str, str]) -> str:
    import zipfile

    zipped = {each.content_type: each.zip_entry for each in formats.FORMATS if each.zip_entry}
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.namelist()
            if "mimetype" in entries:
                with archive.open("mimetype") as entry:
                    named = entry.read(100).decode("ascii").strip().removesuffix("-template")
                other = _OTHER_PACKAGE if "opendocument" in named else formats.ZIP
                return named if named in zipped else other
    except MemoryError:
        raise
    except Exception:  # Its reader will say that it is damaged.
        return _claimed(claims, zipped) or formats.ZIP
    found = [kind for kind, start in zipped.items() if any(e.startswith(start) for e in entries)]
    if "[Content_Types].xml" in entries:
        return found[0] if found else _OTHER_PACKAGE
    # Any archive may hold an entry of such a name, so the file must also claim the type.
    return _claimed(claims, [*found, *formats.IWORK_TYPES]) or _iwork_type(entries) or formats.ZIP


def _iwork_type(entries: list[str]) -> str:
    """Only its name tells Pages from Numbers for sure."""
    index = next(filter(None, map(_IWORK_INDEX.fullmatch, entries)), None)
    if not index:
        return ""
    if folder := index[1]:
        is_alone = all(entry.startswith((folder, "__MACOSX/")) for entry in entries)
        return formats.type_by_extension(folder[:-1]) if is_alone else ""
    has_slides = any(entry.startswith(("Index/Slide", "index.apxl")) for entry in entries)
    return formats.KEYNOTE if has_slides else formats.PAGES


def _compound_type(file: IO[bytes], claims: tuple[str, str]) -> str:
    import olefile

    streams = {stream: each.content_type for each in formats.FORMATS for stream in each.ole_streams}
    claimed = _claimed(claims, streams.values()) or _OTHER_COMPOUND_FILE
    try:
        with olefile.OleFileIO(file) as compound:
            is_encrypted = compound.exists("EncryptedPackage")
            found = [kind for stream, kind in streams.items() if compound.exists(stream)]
    except MemoryError:
        raise
    except Exception:  # Its reader will say that it is damaged.
        return claimed
    if is_encrypted:
        raise locked(next((claim for claim in claims if formats.format_of(claim).zip_entry), ""))
    return found[0] if found else claimed


def _claimed(claims: tuple[str, str], among: Collection[str]) -> str:
    return next((claim for claim in claims if claim in among), "")


def _iso_media_type(file: IO[bytes], head: bytes) -> str:
    """HEIC, AVIF, MP4 and M4A share a container. Brands tell images apart, but only tracks tell audio."""
    brand_box = head[: int.from_bytes(head[:4])]
    brands = {brand_box[at : at + 4] for at in range(8, len(brand_box), 4)}
    for image_type, image_brands in _IMAGE_BRANDS.items():
        if brands & image_brands:
            return image_type
    tracks = set(_TRACK_KIND.findall(_movie_box(file)))
    major = head[8:12]
    if major in (b"M4A ", b"M4B ") or (b"soun" in tracks and b"vide" not in tracks):
        return "audio/mp4"
    if major == b"qt  ":
        return "video/quicktime"
    return "video/3gpp" if major.startswith(b"3g") else "video/mp4"


def _movie_box(file: IO[bytes]) -> bytes:
    """It describes the tracks, and may come after their data."""
    start, end = 0, file.seek(0, os.SEEK_END)
    for _ in range(_MAX_BOXES):
        file.seek(min(start, end))
        size, kind = int.from_bytes(file.read(4)), file.read(4)
        if size == 1:
            size = int.from_bytes(file.read(8))
        if kind == b"moov":
            return file.read(min(size or end, _MAX_MOVIE_BYTES))
        start += size or end
    return b""
