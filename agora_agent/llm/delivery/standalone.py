"""Files outside any thread: for a host's own model calls, and to show a person. Slow to import."""

from collections.abc import Sequence
from dataclasses import replace

from agora_agent.attachments.attachment import Attachment
from agora_agent.conf import agent_settings, model_settings, offered_models
from agora_agent.llm.delivery.load import ThreadFiles
from agora_agent.llm.delivery.planner import Limits, Prompt, plan_request
from agora_agent.llm.delivery.render import RenderedFile, Renderer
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


def render_message(
    actor: Actor, text: str, attachments: Sequence[Attachment], target: Target
) -> list[RenderedFile]:
    loaded = _load(actor, attachments, target)
    files = list(loaded.by_id.values())
    for file in files:
        # The host's code gets a table that fits as it is.
        file.table_facts = file.table_facts if file.tokens > target.budget else ""
    prompt = Prompt([(file, None) for file in files], loaded.costs.of_message([text]), text)
    plan = plan_request([prompt], files, Limits(target, loaded.costs, target.budget))
    return Renderer(loaded).render(plan).files


def preview(actor: Actor, attachment: Attachment, key: str) -> RenderedFile:
    """The file alone in a new thread, for the model that `key` picks. No media part's bytes are read."""
    target = replace(target_for(actor, key), delivery="inline")
    loaded = _load(actor, [attachment], target)
    # A turn keeps this much for its summary and instructions.
    limits = Limits(target, loaded.costs, target.budget - min(target.budget // 6, 2200))
    plan = plan_request([Prompt([(loaded.by_id[attachment.media.id], None)])], [], limits)
    return Renderer(loaded, is_preview=True).render(plan).files[0]


def _load(actor: Actor, attachments: Sequence[Attachment], target: Target) -> ThreadFiles:
    files = ThreadFiles(actor, [each.media for each in attachments], target, Stop(), checked=attachments)
    files.load(files.by_id)
    return files
