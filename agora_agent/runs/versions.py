"""What Regenerate and edits replace is hidden, not deleted. Call these under the thread's lock.

The versions of one message share a `version_group`. A hidden version is a branch: that message and all that
followed it, each with the first one's id as its `hidden_with`. A branch holds no file against the sweep.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from uuid import UUID

from django.db.models import Count, F, QuerySet

from agora_agent._internal.batches import in_batches
from agora_agent.attachments.access import hold_against_deletion
from agora_agent.attachments.attachment import Attachment
from agora_agent.errors import AgentError
from agora_agent.models import Media, Message, MessageMedia, Thread
from agora_agent.models.threads import unlinked, with_unlinked
from agora_agent.runs.messages import discard_summary_of, shown_messages, with_files

MAX_VERSIONS = 30


def versions_of(message: Message) -> QuerySet[Message]:
    """In order, and with the message itself."""
    rows = Message.objects.filter(thread=message.thread_id).order_by("version_index")
    if message.version_group is None:
        return rows.filter(pk=message.pk)
    return rows.filter(version_group=message.version_group)


def replace_with(thread: Thread, old: Message, new: Message) -> None:
    """Hides `old` and all after it. `new` becomes its last version, and is the caller's to save."""
    hide_from(thread, old)
    versions = list(versions_of(old).only("status", "thread"))
    if len(versions) >= MAX_VERSIONS:
        evicted = _least_worth([version for version in versions if version != old])
        versions.remove(evicted)
        delete_with_versions(thread, thread.messages.filter(hidden_with=evicted.pk), spared=old.version_group)
    for index, version in enumerate([*versions, new]):
        version.version_group = old.version_group or old.pk
        version.version_index, version.version_count = index, len(versions) + 1
    Message.objects.bulk_update(versions, ["version_group", "version_index", "version_count"])


def _least_worth(versions: Sequence[Message]) -> Message:
    """The shortest branch. Among those a fragment, and then the oldest."""
    rows = Message.objects.filter(
        thread=versions[0].thread_id, hidden_with__in=[each.pk for each in versions]
    )
    sizes = dict(rows.values_list("hidden_with").annotate(Count("pk")))
    return min(versions, key=lambda version: (sizes[version.pk], not version.status))


def hide_from(thread: Thread, first: Message) -> None:
    assert first.position is not None
    branch = shown_messages(thread).filter(position__gte=first.position)
    for message, files in with_files(branch):
        if files:
            Message.objects.filter(pk=message.id).update(unlinked_files=unlinked(files))
    MessageMedia.objects.filter(message__in=branch).delete()
    branch.update(hidden_with=first.pk, hidden_position=F("position"), position=None)
    discard_summary_of(thread, first.position)


def show(thread: Thread, first: Message, usable: Mapping[str, Attachment]) -> None:
    """A position is never given twice, so the branch's own are free. It takes back its `usable` files."""
    branch = thread.messages.filter(hidden_with=first.pk)
    for message in branch.filter(unlinked_files__isnull=False).only("unlinked_files", "thread"):
        lost = []
        for file in message.unlinked_files or ():
            if not _link(message, usable.get(file["id"]), file["position"]):
                lost.append(file)
        message.unlinked_files = lost or None
        message.save(update_fields=["unlinked_files"])
    branch.update(position=F("hidden_position"), hidden_position=None, hidden_with=None)


def _link(message: Message, file: Attachment | None, position: int) -> bool:
    # The sweep may have taken it just now.
    with suppress(AgentError):
        if file:
            hold_against_deletion([file])
            MessageMedia.objects.create(message=message, media=file.media, position=position)
            return True
    return False


def files_still_there(thread: Thread, version: Message) -> dict[str, Media]:
    """Those that a hidden version's tools made, and the sweep has not taken."""
    ids = [file["id"] for file in version.unlinked_files or ()]
    return Media.objects.ready().filter(owner_id=thread.owner_id).in_bulk(ids)


def copy_files(thread: Thread, old: Message, new: Message) -> None:
    """They go before those that the new answer made itself."""
    linked = [link.media for link in old.links.select_related("media").order_by("position")]
    there = {file.id: file for file in linked} | files_still_there(thread, old)
    files, own = with_unlinked(linked, old.unlinked_files), set(new.links.values_list("media", flat=True))
    lost = []
    for file in unlinked(files):
        found = Attachment(there[file["id"]]) if file["id"] in there else None
        if file["id"] not in own and not _link(new, found, file["position"] - len(files)):
            lost.append(file)
    new.unlinked_files = lost or None


def delete_with_versions(thread: Thread, messages: QuerySet[Message], spared: UUID | None = None) -> None:
    """Also deletes each one's other versions and what followed those, except in the `spared` group."""
    doomed = [messages]
    while doomed:
        rows = doomed.pop()
        groups = set(rows.values_list("version_group", flat=True)) - {None, spared}
        rows.only("thread").delete()
        for batch in in_batches(groups):
            firsts = thread.messages.filter(version_group__in=batch).values_list("pk", flat=True)
            doomed += (thread.messages.filter(hidden_with__in=some) for some in in_batches(firsts))


def most_calls(answer: Message) -> Message:
    """The version that Regenerate goes on from, so that it knows of every tool that has run."""
    if answer.version_group is None:
        return answer
    return (
        versions_of(answer).filter(call_count__gt=answer.call_count).order_by("call_count").last() or answer
    )
