"""The settings of one model."""

from typing import Any

from agora_agent.conf import parsers as p
from agora_agent.conf.section import Key, Section


class LimitSettings(Section):
    """Overrides of what the provider takes. None keeps the provider's figure."""

    max_images = Key(p.optional(p.count))
    max_image_bytes = Key(p.optional(p.positive))
    max_image_side = Key(p.optional(p.positive))
    max_documents = Key(p.optional(p.count))
    max_document_bytes = Key(p.optional(p.positive))
    max_pdf_pages = Key(p.optional(p.count))
    max_request_bytes = Key(p.optional(p.positive))


class ModelSettings(Section):
    name = Key(
        p.optional(
            p.matching(r"test|[\w/-]+:\S+", 'a provider and a model name such as "openai:gpt-6.1-sol"')
        )
    )
    factory = Key(p.optional(p.function))
    base_url = Key(p.optional(p.matching(r"https?://\S+", "an http or https URL")))
    api_key = Key(p.optional(p.text))
    settings = Key(p.mapping, {})
    label = Key(p.optional(p.text))
    accepts = Key(p.optional(p.list_of(p.content_type)))
    delivery = Key(p.one_of("auto", "url", "inline"), "auto")
    allow_private_downloads = Key(p.boolean, False)
    limits = Key(LimitSettings, {})
    max_context_tokens = Key(p.optional(p.positive))
    tools = Key(p.optional(p.boolean))
    timeout = Key(p.positive, 180)


def model(value: Any, name: str) -> ModelSettings:
    parsed = ModelSettings({"NAME": value} if isinstance(value, str) else value, name)
    if (parsed.raw.get("NAME") is None) == (parsed.raw.get("FACTORY") is None):
        raise p.SettingError(f'{name} needs either "NAME" or "FACTORY", and not both.')
    return parsed


def models(value: Any, name: str) -> dict[str, ModelSettings]:
    return {key: model(entry, f'{name}["{key}"]') for key, entry in p.mapping(value, name).items()}
