"""Every format that the app knows: its names, how it is recognised, and which module reads it.

The well-known ones are listed here, since `mimetypes` answers differently from machine to machine. A new
module in `readers` needs no entry: it declares its own `FORMATS`.
"""

import pkgutil
import re
from dataclasses import dataclass, replace
from importlib import import_module
from types import ModuleType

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
XLSB = "application/vnd.ms-excel.sheet.binary.macroenabled.12"
PAGES, NUMBERS, KEYNOTE = (f"application/vnd.apple.{name}" for name in ("pages", "numbers", "keynote"))
BMP = "image/bmp"
TIFF = "image/tiff"
EML = "message/rfc822"
MSG = "application/vnd.ms-outlook"
HEIF_TYPES = frozenset({"image/heic", "image/heif"})
IWORK_TYPES = (PAGES, NUMBERS, KEYNOTE)
AUDIO_TYPES = frozenset(f"audio/{name}" for name in ("aac", "flac", "mp4", "mpeg", "ogg", "wav", "webm"))
RECORDING_TYPES = AUDIO_TYPES | {
    f"video/{name}" for name in ("3gpp", "mp4", "quicktime", "webm", "x-matroska")
}
RASTER_TYPES = HEIF_TYPES | {JPEG, PNG, GIF, WEBP, "image/avif", BMP, TIFF}


@dataclass(frozen=True)
class Format:
    content_type: str
    # Each of these two is a list with spaces between. The usual extension comes first.
    extensions: str
    aliases: str = ""
    # What people call it, if not "CSV file" or "PNG image".
    kind: str = ""
    # The type to suggest where this one is refused.
    save_as: str = ""
    # How it is recognised: by a pattern for its first bytes, by a stream of a compound file, or by how the
    # name of an entry in a zip starts. The entry "mimetype" must hold the type. A `text/*` type is known by
    # its extension.
    signature: bytes = b""
    ole_streams: tuple[str, ...] = ()
    zip_entry: str = ""
    # Its module in `readers`. Text and images need none.
    reader: str = ""


FORMATS = [
    Format(JPEG, "jpg jpeg jpe jfif mpo", "image/jpg image/pjpeg image/mpo", kind="JPEG image"),
    Format(PNG, "png apng", "image/x-png image/apng"),
    Format(GIF, "gif"),
    Format(WEBP, "webp", kind="WebP image"),
    Format("image/avif", "avif", "image/avif-sequence"),
    Format("image/heic", "heic", "image/heic-sequence"),
    Format("image/heif", "heif hif", "image/heif-sequence"),
    Format(BMP, "bmp", "image/x-bmp image/x-ms-bmp"),
    Format(TIFF, "tiff tif", "image/tif image/x-tiff"),
    Format(SVG, "svg"),
    Format(PDF, "pdf", "application/x-pdf application/acrobat", kind="PDF", reader="pdf"),
    Format(PLAIN, "txt text log", "text/x-log", kind="text file", reader="delimited"),
    Format(
        CSV,
        "csv",
        "application/csv application/x-csv text/x-csv text/comma-separated-values",
        reader="delimited",
    ),
    Format(TSV, "tsv", "text/tsv", reader="delimited"),
    Format(MARKDOWN, "md markdown", "text/x-markdown", kind="Markdown file", reader="markdown"),
    Format("text/html", "html htm", reader="html"),
    Format("text/css", "css"),
    Format("text/calendar", "ics"),
    Format("text/javascript", "js mjs", "application/javascript application/x-javascript"),
    Format("text/x-python", "py", "text/x-python-script", kind="Python file"),
    Format(SCRIPT, "sh", "application/x-sh application/x-shellscript text/x-sh", kind="shell script"),
    Format("application/json", "json", "text/json", reader="records"),
    Format("application/x-ndjson", "jsonl ndjson", "application/jsonl", reader="records"),
    Format("application/x-ipynb+json", "ipynb", kind="Jupyter notebook", reader="notebook"),
    Format("application/xml", "xml", "text/xml", reader="spreadsheetml"),
    Format("application/xhtml+xml", "xhtml"),
    Format("application/yaml", "yaml yml", "application/x-yaml text/yaml text/x-yaml"),
    Format(
        "application/vnd.apache.parquet",
        "parquet",
        "application/x-parquet application/parquet",
        kind="Parquet file",
        reader="parquet",
        save_as=CSV,
        signature=b"PAR1\x15",
    ),
    Format("application/toml", "toml"),
    Format("application/sql", "sql"),
    Format("audio/mpeg", "mp3", "audio/mp3 audio/x-mp3 audio/x-mpeg"),
    Format("audio/wav", "wav", "audio/x-wav audio/wave audio/vnd.wave"),
    Format("audio/mp4", "m4a", "audio/m4a audio/x-m4a"),
    Format("audio/aac", "aac", "audio/x-aac"),
    Format("audio/ogg", "ogg oga opus", "application/ogg"),
    Format("audio/flac", "flac", "audio/x-flac"),
    Format("audio/aiff", "aiff aif", "audio/x-aiff"),
    Format("audio/amr", "amr"),
    Format("audio/webm", "weba"),
    Format("video/mp4", "mp4 m4v", "video/x-m4v"),
    Format("video/quicktime", "mov"),
    Format("video/webm", "webm"),
    Format("video/ogg", "ogv"),
    Format("video/x-matroska", "mkv", "video/matroska"),
    Format("video/x-msvideo", "avi", "video/avi"),
    Format("video/mpeg", "mpeg mpg"),
    Format("video/3gpp", "3gp"),
    Format("video/x-ms-wmv", "wmv"),
    Format("video/x-flv", "flv"),
    Format(DOC, "doc", kind="Word document", reader="doc", save_as=PDF, ole_streams=("WordDocument",)),
    Format(
        XLS,
        "xls",
        "application/excel application/x-excel application/msexcel",
        kind="Excel workbook",
        reader="xls",
        save_as=CSV,
        ole_streams=("Workbook", "Book"),
    ),
    Format(
        PPT,
        "ppt",
        kind="PowerPoint presentation",
        reader="ppt",
        save_as=PDF,
        ole_streams=("PowerPoint Document",),
    ),
    Format(DOCX, "docx", kind="Word document", reader="docx", save_as=PDF, zip_entry="word/document"),
    Format(XLSX, "xlsx", kind="Excel workbook", reader="xlsx", save_as=CSV, zip_entry="xl/workbook.xml"),
    Format(
        PPTX, "pptx", kind="PowerPoint presentation", reader="pptx", save_as=PDF, zip_entry="ppt/presentation"
    ),
    Format(XLSB, "xlsb", kind="binary Excel workbook", save_as=XLSX, zip_entry="xl/workbook.bin"),
    Format(PAGES, "pages", "application/x-iwork-pages-sffpages", kind="Pages document", save_as=DOCX),
    Format(
        NUMBERS, "numbers", "application/x-iwork-numbers-sffnumbers", kind="Numbers spreadsheet", save_as=XLSX
    ),
    Format(KEYNOTE, "key", "application/x-iwork-keynote-sffkey", kind="Keynote presentation", save_as=PPTX),
    Format(ODT, "odt", kind="OpenDocument file", reader="odt", save_as=PDF, zip_entry="mimetype"),
    Format(ODS, "ods", kind="OpenDocument file", reader="ods", save_as=CSV, zip_entry="mimetype"),
    Format(ODP, "odp", kind="OpenDocument file", reader="odp", save_as=PDF, zip_entry="mimetype"),
    Format(RTF, "rtf", "text/rtf", reader="rtf", save_as=PDF, signature=rb"\{\\rtf"),
    Format("application/postscript", "ps eps", signature=b"%!PS"),
    Format(EPUB, "epub", kind="EPUB book", reader="epub", zip_entry="mimetype"),
    Format(EML, "eml", kind="e-mail", reader="eml"),
    Format(
        MSG, "msg", "application/x-msg", kind="e-mail", reader="msg", ole_streams=("__properties_version1.0",)
    ),
    Format(
        ZIP, "zip", "application/x-zip application/x-zip-compressed", kind="zip archive", reader="archive"
    ),
    Format("application/gzip", "gz tgz", "application/x-gzip"),
    Format("application/x-tar", "tar"),
    Format("application/x-7z-compressed", "7z"),
    Format("application/vnd.rar", "rar", "application/x-rar-compressed"),
    Format("application/x-executable", "elf", kind="program"),
    Format(
        "application/x-msdownload",
        "exe dll",
        "application/x-msdos-program application/x-dosexec",
        kind="program",
    ),
]
_BY_TYPE: dict[str, Format] = {}
_BY_EXTENSION: dict[str, str] = {}
_BY_ALIAS: dict[str, str] = {}
# The modules of `readers` that serve the others.
_SHARED_MODULES = {"office", "symbols", "text"}
_TEXT_APPLICATION_SUBTYPES = {"json", "x-ndjson", "xml", "yaml", "toml", "sql"}
_WELL_FORMED = re.compile(r"[a-z0-9][a-z0-9!#$&^_.+-]{0,126}/[a-z0-9][a-z0-9!#$&^_.+-]{0,126}")


def register(readers: ModuleType) -> None:
    """Called once. Only the readers that the list does not name are imported, to ask for their formats."""
    listed = {each.reader for each in FORMATS} | _SHARED_MODULES
    for module in pkgutil.iter_modules(readers.__path__):
        if module.name not in listed:
            declared = getattr(import_module(f"{readers.__name__}.{module.name}"), "FORMATS", ())
            FORMATS.extend(replace(each, reader=module.name) for each in declared)
    for each in FORMATS:
        _BY_TYPE[each.content_type] = each
        _BY_EXTENSION.update(dict.fromkeys(each.extensions.split(), each.content_type))
        _BY_ALIAS.update(dict.fromkeys(each.aliases.split(), each.content_type))


def readable_types() -> tuple[str, ...]:
    """Those that a model gets as text or as pages. It takes the other images as they are."""
    readable = (name for name, each in _BY_TYPE.items() if each.reader or is_text(name))
    return tuple(sorted({*readable, BMP, TIFF}))


def normalize_type(declared: str) -> str:
    """`normalize_type("Image/JPG; q=1") == "image/jpeg"`. Anything that is no type gives `""`."""
    if declared in _BY_TYPE:
        return declared
    name = declared.partition(";")[0].strip().lower()
    return _BY_ALIAS.get(name, name) if _WELL_FORMED.fullmatch(name) else ""


def format_of(content_type: str) -> Format:
    return _BY_TYPE.get(content_type) or Format(content_type, "bin")


def extension_for(content_type: str) -> str:
    """`extension_for("image/jpeg") == ".jpg"`, and `".bin"` for an unknown type."""
    return "." + format_of(normalize_type(content_type)).extensions.split()[0]


def type_by_extension(name: str) -> str:
    """The type that a file's name suggests, or `""`."""
    _, dot, extension = name.rpartition(".")
    return _BY_EXTENSION.get(extension.strip().lower(), "") if dot else ""


def is_known(content_type: str) -> bool:
    return content_type in _BY_TYPE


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
