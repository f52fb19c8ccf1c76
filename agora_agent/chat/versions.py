"""Showing another version of a message."""

from agora_agent.attachments.access import usable_files
from agora_agent.chat.approvals import abandon_approvals
from agora_agent.chat.threads import find_thread, thread_changed
from agora_agent.errors import not_found
from agora_agent.models import Message, Thread
from agora_agent.runs import versions
from agora_agent.runs.transcript import locked_thread, parse_id, require_idle
from agora_agent.values import Actor


def show_version(actor: Actor, thread_id: str, message_id: str, index: int) -> None:
    """It moves stored messages only: no model is asked, and no tool runs."""
    thread = find_thread(actor, thread_id)
    _, wanted = _shown_and_wanted(thread, message_id, index)
    # Before the lock, since access is for the host's code to decide.
    branch = thread.messages.filter(hidden_with=wanted.pk).values_list("unlinked_files", flat=True)
    usable = usable_files(actor, [file["id"] for files in branch for file in files or ()])
    with locked_thread(actor, thread_id) as thread:
        require_idle(thread)
        shown, still_wanted = _shown_and_wanted(thread, message_id, index)
        if still_wanted != wanted:
            raise thread_changed()
        if shown != wanted:
            abandon_approvals(thread)
            versions.hide_from(thread, shown)
            versions.show(thread, wanted, usable)


def _shown_and_wanted(thread: Thread, message_id: str, index: int) -> tuple[Message, Message]:
    shown = thread.messages.filter(pk=parse_id(message_id, "message")).first()
    if shown is None:
        raise not_found("message")
    if shown.position is None:
        raise thread_changed()
    if index >= shown.version_count:
        raise not_found("version")
    return shown, versions.versions_of(shown).get(version_index=index)
