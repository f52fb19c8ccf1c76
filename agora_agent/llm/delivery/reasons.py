"""Every reason for which a model gets less than a file, in words for the person and the model alike."""

from collections.abc import Collection, Iterable, Sequence

from agora_agent.documents import page_list
from agora_agent.errors import AgentError
from agora_agent.llm.delivery.sent import Shortfall
from agora_agent.stores.deadlines import StillWorking

UNAVAILABLE = Shortfall("unavailable", "The file is no longer available.")
UNREADABLE = Shortfall("unreadable", "The file could not be read.")
STILL_READING = Shortfall("unreadable", "The file could not be read in time. Ask again in a moment.")
UNSUPPORTED = Shortfall("unsupported", "This model cannot read this kind of file.")
TOO_LARGE = Shortfall("too_large", "The file is larger than this model takes.")
REQUEST_FULL = Shortfall("request_full", "The conversation has more files than this model takes at once.")
REFUSED = Shortfall("refused", "The model's provider refused the file.")
NO_ROOM = Shortfall("no_room", "There is no room for the file in the model's context.")
SUMMARIZED = Shortfall("summarized", "Its message is now part of a summary, so it is no longer shown whole.")

_MAX_LIST_CHARS = 120


def for_error(error: Exception) -> Shortfall:
    if isinstance(error, StillWorking):
        return STILL_READING
    if isinstance(error, FileNotFoundError) or getattr(error, "code", "") == "not_found":
        return UNAVAILABLE
    if isinstance(error, AgentError) and error.status < 500:
        return Shortfall("unreadable", error.message)
    return UNREADABLE


def as_text(cause: Shortfall) -> Shortfall:
    return Shortfall(cause.code, f"{cause.reason} Its extracted text is given instead.")


def as_overview(extent: str) -> Shortfall:
    return Shortfall(
        "truncated",
        f"Too long to show whole ({extent}): the model gets an overview, and parts as it needs them.",
    )


def scans_shown(unit: str, numbers: Sequence[int]) -> Shortfall:
    return Shortfall("scan", f"Scanned, and given as images: {numbered(unit, numbers)}.")


def scans_missed(unit: str, numbers: Sequence[int], cause: Shortfall | None) -> Shortfall:
    why = {
        "unsupported": "this model could not be given them",
        "refused": "the model's provider refused them",
        "unreadable": "they could not be drawn",
        "unavailable": "the file is no longer available",
    }.get(cause.code if cause else "", "there was no room for them")
    return Shortfall("scan", f"These hold no text and are left out, as {why}: {numbered(unit, numbers)}.")


def pictures_missed(count: int, unit: str, numbers: Sequence[int]) -> Shortfall:
    if numbers:
        return Shortfall("incomplete", f"Pictures are not shown for {numbered(unit, numbers)}.")
    return Shortfall("incomplete", f"Pictures in the file that are not shown: {count:,}.")


def guessed_encoding(encoding: str) -> Shortfall:
    return Shortfall("encoding", f"The file does not say how its text is encoded. It was read as {encoding}.")


def together(shortfalls: Iterable[Shortfall | None]) -> Shortfall | None:
    """Under the code of the first."""
    given = [shortfall for shortfall in shortfalls if shortfall]
    return Shortfall(given[0].code, " ".join(each.reason for each in given)) if given else None


def numbered(unit: str, numbers: Collection[int]) -> str:
    """Such as "pages 2-4, 9"."""
    listed = page_list(numbers, unit)
    if len(listed) <= _MAX_LIST_CHARS:
        return listed
    return f"{listed[:_MAX_LIST_CHARS].rpartition(',')[0]} and others, {len(set(numbers)):,} in all"
