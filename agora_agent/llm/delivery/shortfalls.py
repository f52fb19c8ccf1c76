"""Every reason for which a model gets less than a file."""

from agora_agent.llm.delivery.parts import Shortfall

UNAVAILABLE = Shortfall("unavailable", "The file is no longer available.")
UNREADABLE = Shortfall("unreadable", "The file could not be read.")
UNSUPPORTED = Shortfall("unsupported", "This model cannot read this kind of file.")
TOO_LARGE = Shortfall("too_large", "The file is larger than this model takes.")
REQUEST_FULL = Shortfall("request_full", "The conversation has more files than this model takes at once.")
REFUSED = Shortfall("refused", "The model's provider refused the file.")
NO_ROOM = Shortfall("no_room", "There is no room for the file in the model's context.")
SCAN = Shortfall("scan", "The PDF is a scan with no text, and this model could not be given its pages.")
SUMMARIZED = Shortfall("summarized", "Its message is now part of a summary. Attach it again to ask about it.")
LEFT_OUT = Shortfall("left_out", "Its message no longer fits in the model's context.")


def pdf_as_text(cause: Shortfall) -> Shortfall:
    return Shortfall(cause.code, f"{cause.reason} Its extracted text is given, without pictures or layout.")


def scan_as_images(shown: int, pages: int) -> Shortfall:
    if pages == 1:
        return Shortfall("scan", "The PDF is a scan, given as an image.")
    which = f"all {pages:,}" if shown == pages else f"the first {shown:,} of {pages:,}"
    return Shortfall("scan", f"The PDF is a scan, given as images: {which} pages.")


def cut(shown_chars: int, of: str, earlier: Shortfall | None) -> Shortfall:
    reason = f"Cut to fit: only the first {shown_chars:,} characters of {of} are shown."
    return Shortfall("truncated", f"{earlier.reason} {reason}" if earlier else reason)
