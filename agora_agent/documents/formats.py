"""The names of types: canonical spellings, extensions and families.

The tables are our own because `mimetypes` answers differently from machine to machine.
"""

import re
from functools import lru_cache

JPEG = "image/jpeg"
PNG = "image/png"
GIF = "image/gif"
WEBP = "image/webp"
SVG = "image/svg+xml"
PDF = "application/pdf"
PLAIN = "text/plain"
CSV = "text/csv"
SCRIPT = "text/x-shellscript"
DOC = "application/msword"
XLS = "application/vnd.ms-excel"
PPT = "application/vnd.ms-powerpoint"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
PPTX = "application/vnd.openxmlformats-officedocument.presentationml.presentation"
ODT = "application/vnd.oasis.opendocument.text"
ODS = "application/vnd.oasis.opendocument.spreadsheet"
ODP = "application/vnd.oasis.opendocument.presentation"
RTF = "application/rtf"
EPUB = "application/epub+zip"
TSV = "text/tab-separated-values"
MARKDOWN = "text/markdown"
ZIP = "application/zip"
BMP = "image/bmp"
TIFF = "image/tiff"
EML = "message/rfc822"
MSG = "application/vnd.ms-outlook"
HEIF_TYPES = frozenset({"image/heic", "image/heif"})
RASTER_TYPES = HEIF_TYPES | {JPEG, PNG, GIF, WEBP, "image/avif", BMP, TIFF}

# Canonical type: (extensions, the usual one first; other spellings of the type).
_TYPES = {
    JPEG: ("jpg jpeg jpe jfif mpo", "image/jpg image/pjpeg image/mpo"),
    PNG: ("png apng", "image/x-png image/apng"),
    GIF: ("gif", ""),
    WEBP: ("webp", ""),
    "image/avif": ("avif", "image/avif-sequence"),
    "image/heic": ("heic", "image/heic-sequence"),
    "image/heif": ("heif hif", "image/heif-sequence"),
    BMP: ("bmp", "image/x-bmp image/x-ms-bmp"),
    TIFF: ("tiff tif", "image/tif image/x-tiff"),
    SVG: ("svg", ""),
    PDF: ("pdf", "application/x-pdf application/acrobat"),
    PLAIN: ("txt text log", "text/x-log"),
    CSV: ("csv", "application/csv application/x-csv text/x-csv text/comma-separated-values"),
    TSV: ("tsv", "text/tsv"),
    MARKDOWN: ("md markdown", "text/x-markdown"),
    "text/html": ("html htm", ""),
    "text/css": ("css", ""),
    "text/calendar": ("ics", ""),
    "text/javascript": ("js mjs", "application/javascript application/x-javascript"),
    "text/x-python": ("py", "text/x-python-script"),
    SCRIPT: ("sh", "application/x-sh application/x-shellscript text/x-sh"),
    "application/json": ("json", "text/json"),
    "application/x-ndjson": ("jsonl ndjson", "application/jsonl"),
    "application/xml": ("xml", "text/xml"),
    "application/xhtml+xml": ("xhtml", ""),
    "application/yaml": ("yaml yml", "application/x-yaml text/yaml text/x-yaml"),
    "application/toml": ("toml", ""),
    "application/sql": ("sql", ""),
    "audio/mpeg": ("mp3", "audio/mp3 audio/x-mp3 audio/x-mpeg"),
    "audio/wav": ("wav", "audio/x-wav audio/wave audio/vnd.wave"),
    "audio/mp4": ("m4a", "audio/m4a audio/x-m4a"),
    "audio/aac": ("aac", "audio/x-aac"),
    "audio/ogg": ("ogg oga opus", "application/ogg"),
    "audio/flac": ("flac", "audio/x-flac"),
    "audio/aiff": ("aiff aif", "audio/x-aiff"),
    "audio/amr": ("amr", ""),
    "audio/webm": ("weba", ""),
    "video/mp4": ("mp4 m4v", "video/x-m4v"),
    "video/quicktime": ("mov", ""),
    "video/webm": ("webm", ""),
    "video/ogg": ("ogv", ""),
    "video/x-matroska": ("mkv", "video/matroska"),
    "video/x-msvideo": ("avi", "video/avi"),
    "video/mpeg": ("mpeg mpg", ""),
    "video/3gpp": ("3gp", ""),
    "video/x-ms-wmv": ("wmv", ""),
    "video/x-flv": ("flv", ""),
    DOC: ("doc", ""),
    XLS: ("xls", "application/excel application/x-excel application/msexcel"),
    PPT: ("ppt", ""),
    DOCX: ("docx", ""),
    XLSX: ("xlsx", ""),
    PPTX: ("pptx", ""),
    ODT: ("odt", ""),
    ODS: ("ods", ""),
    ODP: ("odp", ""),
    RTF: ("rtf", "text/rtf"),
    "application/postscript": ("ps eps", ""),
    EPUB: ("epub", ""),
    EML: ("eml", ""),
    MSG: ("msg", "application/x-msg"),
    ZIP: ("zip", "application/x-zip application/x-zip-compressed"),
    "application/gzip": ("gz tgz", "application/x-gzip"),
    "application/x-tar": ("tar", ""),
    "application/x-7z-compressed": ("7z", ""),
    "application/vnd.rar": ("rar", "application/x-rar-compressed"),
    "application/x-msdownload": ("exe dll", "application/x-msdos-program application/x-dosexec"),
}
_BY_EXTENSION = {extension: name for name, (known, _) in _TYPES.items() for extension in known.split()}
_BY_ALIAS = {alias: name for name, (_, aliases) in _TYPES.items() for alias in aliases.split()}
_TEXT_APPLICATION_SUBTYPES = {"json", "x-ndjson", "xml", "yaml", "toml", "sql"}
_WELL_FORMED = re.compile(r"[a-z0-9][a-z0-9!#$&^_.+-]{0,126}/[a-z0-9][a-z0-9!#$&^_.+-]{0,126}")


@lru_cache(maxsize=512)
def normalize_type(declared: str) -> str:
    """`normalize_type("Image/JPG; q=1") == "image/jpeg"`. Anything that is no type gives `""`."""
    name = declared.partition(";")[0].strip().lower()
    return _BY_ALIAS.get(name, name) if _WELL_FORMED.fullmatch(name) else ""


def extension_for(content_type: str) -> str:
    """`extension_for("image/jpeg") == ".jpg"`, and `".bin"` for an unknown type."""
    extensions, _ = _TYPES.get(normalize_type(content_type), ("bin", ""))
    return "." + extensions.split()[0]


def type_by_extension(name: str) -> str:
    """The type that a file's name suggests, or `""`."""
    _, dot, extension = name.rpartition(".")
    return _BY_EXTENSION.get(extension.strip().lower(), "") if dot else ""


def is_known(content_type: str) -> bool:
    return content_type in _TYPES


def is_text(content_type: str) -> bool:
    """Whether files of this type are read as characters: `text/*`, SVG, JSON, XML and the like."""
    family, _, subtype = normalize_type(content_type).partition("/")
    return (
        family == "text"
        or subtype.endswith(("+xml", "+json", "+yaml"))
        or (family == "application" and subtype in _TEXT_APPLICATION_SUBTYPES)
    )


def is_raster(content_type: str) -> bool:
    """Whether this is an image of pixels, which a browser can show without running anything. Never SVG."""
    return normalize_type(content_type) in RASTER_TYPES


TEXT_TYPES = frozenset(filter(is_text, _TYPES))
ZIPPED_TYPES = frozenset({DOCX, XLSX, PPTX, ODT, ODS, ODP, EPUB})
