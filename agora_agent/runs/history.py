"""What a turn needs from the database, read once at its start."""

from dataclasses import dataclass
from uuid import UUID

from agora_agent._internal.database import borrowed_connection, release_connections
from agora_agent.attachments.access import UsableFile, carried_files
from agora_agent.chat.transcript import files_by_message, said
from agora_agent.conf import DEFAULT_MODEL_KEY, agent_settings
from agora_agent.llm import lessons
from agora_agent.llm.delivery.choice import Overrides
from agora_agent.llm.targets import ChatModel
from agora_agent.models import Media, Message, Thread
from agora_agent.runs.live import Stopped
from agora_agent.values import Actor


@dataclass(frozen=True)
class StoredMessage:
    position: int
    role: str
    text: str
    files: list[Media]


@dataclass(frozen=True)
class History:
    thread: Thread
    actor: Actor
    system_prompt: str
    # Those that no summary covers. The last is the one to answer.
    messages: list[StoredMessage]
    usable: dict[str, UsableFile]
    # The last message that carries each file.
    attached_to: dict[str, UUID]
    # Files that this model has already answered about, and so are unlikely to be what it refuses.
    accepted_before: set[str]
    # What earlier retries learned about this model.
    remembered: Overrides

    @property
    def is_first_turn(self) -> bool:
        return self.thread.last_position == 1


def load_history(thread_id: UUID, run_id: UUID, model: ChatModel) -> History:
    with borrowed_connection():
        thread = Thread.objects.filter(pk=thread_id, active_run_id=run_id).first()
        if thread is None:
            raise Stopped
        messages, attached_to, accepted = _read_messages(thread, _keys_of(model))
        remembered = lessons.recall(model.identity, attached_to) if attached_to else {}
    # The rest runs the host's code, which may be slow, and makes no query of ours.
    actor = Actor(thread.owner_id)
    usable = carried_files(actor, (row for message in messages for row in message.files))
    system_prompt = str(agent_settings().system_prompt(actor) or "")
    release_connections()
    return History(thread, actor, system_prompt, messages, usable, attached_to, accepted, remembered)


def _keys_of(model: ChatModel) -> set[str]:
    """`MODEL` is picked by no key, by the default key, and by its own entry in `MODELS`."""
    settings = agent_settings()
    offered = {"": settings.model, DEFAULT_MODEL_KEY: settings.model, **settings.models}
    return {key for key, other in offered.items() if other and other.raw == model.settings.raw}


def _read_messages(
    thread: Thread, model_keys: set[str]
) -> tuple[list[StoredMessage], dict[str, UUID], set[str]]:
    files = files_by_message(thread.id, after=thread.summary_through)
    rows = said(thread).filter(position__gt=thread.summary_through)
    messages: list[StoredMessage] = []
    attached_to: dict[str, UUID] = {}
    accepted: set[str] = set()
    for message_id, position, role, text, answered_by, notices in rows.values_list(
        "id", "position", "role", "content", "model_key", "notices"
    ):
        messages.append(StoredMessage(position or 0, role, text, files.get(message_id, [])))
        attached_to.update((row.id, message_id) for row in messages[-1].files)
        if role == Message.Role.ASSISTANT and answered_by in model_keys:
            accepted = attached_to.keys() - {notice["mediaId"] for notice in notices or ()}
    return messages, attached_to, accepted
