"""The settings of one model."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter

from agora_agent.conf.types import (
    ContentTypes,
    Count,
    Flag,
    Function,
    Positive,
    Section,
    Text,
    matching,
    one_of,
    parse,
    problem,
)

_NAME = matching(r"test|[\w/-]+:\S+", 'a provider and a model name such as "openai:gpt-6.1-sol"')


class LimitSettings(Section):
    """Overrides of what the provider takes. None keeps the provider's figure."""

    max_images: Count | None = None
    max_image_bytes: Positive | None = None
    max_image_side: Positive | None = None
    max_documents: Count | None = None
    max_document_bytes: Positive | None = None
    max_pdf_pages: Count | None = None
    max_request_bytes: Positive | None = None


class ModelSettings(Section):
    """With neither a name nor a factory, it stands for the model that the host's agent has."""

    name: Annotated[str, _NAME] | None = None
    factory: Function | None = None
    base_url: Annotated[str, matching(r"https?://\S+", "an http or https URL")] | None = None
    api_key: Text | None = Field(default=None, repr=False)
    settings: dict[str, Any] = {}
    label: Text | None = None
    accepts: ContentTypes | None = None
    delivery: Annotated[str, one_of("auto", "url", "inline")] = "auto"
    allow_private_downloads: Flag = False
    limits: LimitSettings = Field(default_factory=LimitSettings)
    max_context_tokens: Positive | None = None
    tools: Flag | None = None
    timeout: Positive = 180
    _path: str = "AGORA_AGENT"

    @property
    def path(self) -> str:
        """Where the host wrote it, for messages."""
        return self._path

    def written_at(self, path: str) -> Self:
        self._path = path
        return self

    def is_same_as(self, other: "ModelSettings") -> bool:
        return vars(self) == vars(other)


def _with_one_source(model: ModelSettings) -> ModelSettings:
    if (model.name is None) == (model.factory is None):
        raise problem('needs either "NAME" or "FACTORY", and not both.')
    return model


NameOrDict = Annotated[
    ModelSettings,
    BeforeValidator(lambda value: {"NAME": value} if isinstance(value, str) else value),
    AfterValidator(_with_one_source),
]
_ONE: TypeAdapter[ModelSettings] = TypeAdapter(NameOrDict)
_BY_KEY = TypeAdapter(dict[Text, NameOrDict])


def model(value: Any, name: str) -> ModelSettings:
    return parse(_ONE, value, name).written_at(name)


def models(value: Any, name: str) -> dict[str, ModelSettings]:
    return {key: entry.written_at(f'{name}["{key}"]') for key, entry in parse(_BY_KEY, value, name).items()}
