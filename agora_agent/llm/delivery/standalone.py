"""Files outside any thread: for a host's own model calls, and to show a person. Slow to import."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic_ai import messages as pai

from agora_agent.attachments.attachment import Attachment
from agora_agent.conf import agent_settings, model_settings, offered_models
from agora_agent.llm.delivery.attached import ThreadFiles
from agora_agent.llm.delivery.learning import Learned
from agora_agent.llm.delivery.planner import Planner
from agora_agent.llm.delivery.references import reference
from agora_agent.llm.delivery.rendering import Rendering
from agora_agent.llm.delivery.sent import Native
from agora_agent.llm.loop import Stop
from agora_agent.llm.profiles import PROFILES
from agora_agent.llm.targets import Target, chat_model, token_budget
from agora_agent.values import Actor


def target_for(actor: Actor, key: str) -> Target:
    """Of the model that `key` picks, else of the default, else OpenAI's limits."""
    if key or offered_models(actor).default:
        settings, agents_own = model_settings(actor, key), getattr(agent_settings().agent, "model", None)
        if settings.name or settings.factory or agents_own:
            return chat_model(settings, agents_own).target
    return Target(PROFILES["openai-chat"], token_budget())


def parts_for(
    actor: Actor, text: str, usable: Sequence[Attachment], target: Target
) -> list[str | tuple[Native, bytes]]:
    """Each text, and each native part with its bytes, which are empty if it goes by URL."""
    files = ThreadFiles(actor, [file.media for file in usable], target, Stop(), checked=usable)
    request = pai.ModelRequest([pai.UserPromptPart([text, *(reference(file.media) for file in usable)])])
    rendering = Rendering(
        [request], files, target, Learned(), target.budget, with_passages=True, describes_tables=False
    )
    # Anthropic refuses a blank text block.
    parts: list[str | tuple[Native, bytes]] = [text] if text.strip() else []
    for file in rendering.messages(target.budget)[1]:
        for part in file.parts:
            parts += [part] if isinstance(part, str) else [part.label, (part, rendering.data_of(file, part))]
    return parts


class Reading:
    """One file as the model that `key` picks would get it, with none of its pictures read yet."""

    def __init__(self, actor: Actor, usable: Attachment, key: str) -> None:
        target = replace(target_for(actor, key), delivery="inline")
        files = ThreadFiles(actor, [usable.media], target, Stop(), checked=[usable])
        files.prepare(files.by_id)
        self._file = files.by_id[usable.media.id]
        # A turn keeps this much for its summary and instructions.
        room = target.budget - min(target.budget // 6, 2200)
        (self.sent,) = Planner(files, target, Learned(), describes_tables=True).attached(
            [self._file], room, room
        )

    def data_of(self, part: Native) -> bytes:
        return self._file.data(part.rendition)
