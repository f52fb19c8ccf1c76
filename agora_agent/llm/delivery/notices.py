"""Every reason for which a model gets less than a file, in words for the person and words for the model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from agora_agent.documents import Omission, Section, page_list
from agora_agent.documents.tables.grid import listed
from agora_agent.errors import AgentError
from agora_agent.stores.deadlines import StillWorking

_MAX_LIST_CHARS, _MAX_NAMED = 120, 5
_USES = {
    "read_file": "for any page or line",
    "search_files": "to find words",
    "query_table": "for any figure or row",
    "view_file": "to look",
}
_READ, _VIEW = ("read_file", "search_files"), ("view_file",)


@dataclass(frozen=True)
class Notice:
    code: str
    # For the person.
    reason: str
    # For the model. Blank where it has what it needs.
    note: str = ""
    # The file tools that make up for it.
    tools: tuple[str, ...] = ()
    # The pages of which the model has nothing.
    pages: tuple[int, ...] = ()
    # A page, an inner file or a recording's sound could not be read at all.
    is_unread: bool = False


UNAVAILABLE = Notice("unavailable", "The file is no longer available.", "It is no longer available.")
UNREADABLE = Notice("unreadable", "The file could not be read.", "It could not be read.")
NOT_NOW = replace(UNREADABLE, reason="The file could not be read just now. Ask again in a moment.")
STILL_READING = Notice(
    "unreadable",
    "The file could not be read in time. Ask again in a moment.",
    "It is still being read. Tell the user to ask again in a moment.",
)
UNSUPPORTED = Notice(
    "unsupported", "This model cannot read this kind of file.", "You cannot take this kind of file."
)
TOO_LARGE = Notice("too_large", "The file is larger than this model takes.", "It is too large to send you.")
REFUSED = Notice("refused", "The model's provider refused the file.", "Your provider refused it.")
REQUEST_FULL = Notice(
    "request_full",
    "The conversation has more files than this model takes at once.",
    "Newer files fill this request.",
    _VIEW,
)
NO_ROOM = Notice(
    "no_room", "There is no room for the file in the model's context.", "There is no room for it.", _READ
)
NO_ROOM_TO_SHOW = replace(NO_ROOM, tools=_VIEW)
NOT_HEARD = Notice(
    "unsupported",
    "This model cannot hear it, and there is no transcriber for it.",
    "You have not heard its sound.",
    is_unread=True,
)
FIRST_FRAME = Notice(
    "incomplete",
    "It is animated, and only its first frame is shown.",
    "You see only this animation's first frame.",
)
SUMMARIZED = Notice("summarized", "Its message is now part of a summary, so it is no longer shown whole.")
LEFT_OUT = Notice("left_out", "Its message was left out this time, for lack of room.")


def for_error(error: Exception) -> Notice:
    if isinstance(error, StillWorking):
        return STILL_READING
    if isinstance(error, FileNotFoundError) or getattr(error, "code", "") == "not_found":
        return UNAVAILABLE
    if isinstance(error, AgentError) and error.status < 500:
        return Notice("unreadable", error.message, error.message)
    if isinstance(error, AgentError) and error.code == "run_failed":
        return Notice("unreadable", error.message, error.message)
    return NOT_NOW if getattr(error, "status", None) == 503 else UNREADABLE


def as_text(cause: Notice, *, is_pdf: bool) -> Notice:
    reason = f"{cause.reason} Its extracted text is given instead."
    return Notice(cause.code, reason, "This is its extracted text.", _VIEW if is_pdf else ())


def as_transcript(cause: Notice | None) -> Notice:
    code, why = (cause.code, cause.reason) if cause else ("unsupported", "This model cannot hear it.")
    return Notice(code, f"{why} Its transcript is given instead.", "Words in it may be misheard.")


def as_overview(extent: str, is_table: bool) -> Notice:
    reason = f"Too long to show whole ({extent}): the model gets an overview, and parts as it needs them."
    note = f"This is only an overview. The file has {extent}."
    return Notice("truncated", reason, note, ("query_table", *_READ) if is_table else _READ)


def scans_shown(unit: str, numbers: Sequence[int]) -> Notice:
    return Notice("scan", f"Scanned, and given as images: {numbered(unit, numbers)}.")


def scans_missed(unit: str, numbers: Sequence[int], cause: Notice | None) -> Notice:
    why = {
        "unsupported": "this model could not be given them",
        "refused": "the model's provider refused them",
        "unreadable": "they could not be drawn",
        "unavailable": "the file is no longer available",
    }.get(cause.code if cause else "")
    pages = numbered(unit, numbers)
    reason = f"These hold no text and are left out, as {why or 'there was no room for them'}: {pages}."
    note = f"You have not seen {pages}: scanned, with no text."
    return Notice("scan", reason, note, () if why else _VIEW, tuple(numbers))


def pictures_missed(unit: str, numbers: Sequence[int | None], *, are_pages: bool) -> Notice:
    """`numbers` has each picture's page. With `are_pages`, it is the look of those pages that is missed."""
    if not all(numbers):
        reason = f"Pictures in the file that are not shown: {len(numbers):,}."
        return Notice(
            "incomplete", reason, f"Pictures in it that you have not seen: {len(numbers):,}.", _VIEW
        )
    pages = numbered(unit, list(filter(None, numbers)))
    what = "pictures, charts or colours" if are_pages else "pictures"
    note = f"You have not seen the {what} on {pages}."
    return Notice("incomplete", f"{what.capitalize()} are not shown for {pages}.", note, _VIEW)


def inner_pictures_missed(attachments: Sequence[Section]) -> Notice:
    names = [f'"{each.name}"' for each in attachments]
    # With its number, which `view_file` takes.
    note = f"You have not seen the pictures in {listed([each.place for each in attachments], _MAX_NAMED)}."
    return Notice("incomplete", f"Pictures are not shown for {listed(names, _MAX_NAMED)}.", note, _VIEW)


def as_frames(count: int, *, can_view: bool) -> Notice:
    tools = _VIEW if can_view else ()
    if not count:
        return Notice(
            "incomplete", "The video's picture is not shown.", "You have not seen its picture.", tools
        )
    reason = f"It sees the video as {count} still frame{'s' * (count > 1)}."
    return Notice("incomplete", reason, "You see only these frames of the video.", tools)


def omitted(omission: Omission) -> Notice:
    return Notice("incomplete", omission.message, omission.message, is_unread=omission.is_unread)


def guessed_encoding(encoding: str) -> Notice:
    reason = f"The file does not say how its text is encoded. It was read as {encoding}."
    return Notice("encoding", reason, f"Its encoding was guessed to be {encoding}, so letters may be wrong.")


def for_model(notices: Sequence[Notice], tools: Mapping[str, str]) -> str:
    """`tools` has the name under which each file tool is offered."""
    useful = dict.fromkeys(tool for notice in notices for tool in notice.tools if tool in tools)
    advice = ", or ".join(f"{tools[tool]} {_USES[tool]}" for tool in useful)
    return " ".join(filter(None, [*(notice.note for notice in notices), advice and f"Call {advice}."]))


def numbered(unit: str, numbers: Collection[int]) -> str:
    """Such as "pages 2-4, 9"."""
    pages = page_list(numbers, unit)
    if len(pages) <= _MAX_LIST_CHARS:
        return pages
    return f"{pages[:_MAX_LIST_CHARS].rpartition(',')[0]} and others, {len(set(numbers)):,} in all"
