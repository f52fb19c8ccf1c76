"""Files outside any thread: for a host's own model calls, and to show a person."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from agora_agent.attachments.access import take_for_host
from agora_agent.attachments.attachment import Attachment
from agora_agent.conf import agent_settings, model_settings, offered_models
from agora_agent.llm.agent.compaction import room_in
from agora_agent.llm.citations.instruction import instruction_for
from agora_agent.llm.concurrency import Stop
from agora_agent.llm.delivery.loader import ThreadFiles
from agora_agent.llm.delivery.plan import Limits, Prompt
from agora_agent.llm.delivery.planner import plan_request
from agora_agent.llm.delivery.render import RenderedFile, Renderer
from agora_agent.llm.file_tools.toolset import definitions_for
from agora_agent.llm.providers.capability_cache import CapabilityCache
from agora_agent.llm.providers.chat_model import ChatModel, chat_model, token_budget
from agora_agent.llm.providers.limits import PROFILES, Profile, Target
from agora_agent.values import Actor


def render_message(
    actor: Actor, text: str, media_ids: Iterable[str], key: str, wire: Profile | None = None
) -> list[RenderedFile]:
    """For the model that `key` picks, and only in types that `wire` can carry."""
    target = _target_of(_model_for(actor, key))
    if wire:
        own = target.profile
        profile = replace(own, accepts=own.accepts & wire.accepts, url_types=own.url_types & wire.url_types)
        target = replace(target, profile=profile)
    loaded = _load(actor, take_for_host(actor, media_ids), target)
    files = list(loaded.by_id.values())
    for file in files:
        # The host's code gets a table that fits as it is.
        file.table_facts = file.table_facts if file.tokens > target.budget else ""
    prompt = Prompt([(file, None) for file in files], loaded.costs.of_message([text]), text)
    plan = plan_request([prompt], files, Limits(target, loaded.costs, target.budget))
    return Renderer(loaded).render(plan).files


def preview(actor: Actor, attachment: Attachment, key: str) -> RenderedFile:
    """The file alone in a new thread, for the model that `key` picks. No media part's bytes are read."""
    model, settings = _model_for(actor, key), agent_settings()
    target = _target_of(model)
    loaded = _load(actor, [attachment], target)
    files, costs = list(loaded.by_id.values()), loaded.costs
    overhead = costs.of_message([str(settings.system_prompt(actor) or ""), instruction_for(files)])
    limits = Limits(target, costs, room_in(target.budget, overhead, costs))
    if model and settings.file_tools:
        known = model.calls_tools(CapabilityCache(model.identity, actor.id))
        definitions = [] if known is False else definitions_for(target)
        tools = {tool.name: tool.name for tool in definitions}
        limits = replace(limits, tools=tools, calls_tools=bool(known), tool_definitions=definitions)
    plan = plan_request([Prompt([(files[0], None)])], files, limits)
    return Renderer(loaded, is_preview=True).render(plan).files[0]


def _model_for(actor: Actor, key: str) -> ChatModel | None:
    if not (key or offered_models(actor).default):
        return None
    settings, agents_own = model_settings(actor, key), getattr(agent_settings().agent, "model", None)
    return chat_model(settings, agents_own) if settings.name or settings.factory or agents_own else None


def _target_of(model: ChatModel | None) -> Target:
    return model.target if model else Target(PROFILES["openai-chat"], token_budget())


def _load(actor: Actor, attachments: Sequence[Attachment], target: Target) -> ThreadFiles:
    files = ThreadFiles(actor, [each.media for each in attachments], target, Stop(), checked=attachments)
    files.load(files.by_id)
    return files
