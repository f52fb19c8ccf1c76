"""Every key of `AGORA_AGENT`, with its type and its default."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from django.utils.functional import Promise
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    model_validator,
)

from agora_agent.conf.model import ModelSettings, NameOrDict
from agora_agent.conf.types import (
    ContentType,
    ContentTypes,
    Count,
    Flag,
    FlagOrFunction,
    Function,
    Positive,
    Rate,
    Section,
    Text,
    imported,
    matching,
    one_of,
    parse,
    problem,
)
from agora_agent.documents import is_detectable
from agora_agent.values import Actor

ROOT = "AGORA_AGENT"

_FOLDER = matching(
    r"(?a)(?=.{1,64}$)\w[\w.-]*(/\w[\w.-]*)*", "a folder name of up to 64 letters, digits or -_./"
)
# Not Celery's `a;b` list of brokers, which redis-py would misread.
_REDIS_URL = matching(r"(?!.*;\w+://)(rediss?|unix)://\S+", "one redis://, rediss:// or unix:// URL")
_BYTES: TypeAdapter[int | None] = TypeAdapter(Count | None)
_RATE: TypeAdapter[tuple[int, int] | None] = TypeAdapter(Rate | None)
_MODEL: TypeAdapter[ModelSettings] = TypeAdapter(NameOrDict)
_IMPORTED: TypeAdapter[Any] = TypeAdapter(Annotated[Any, BeforeValidator(imported)])


def _written(default: object) -> Any:
    """A default as a host would write it, which is then parsed like one."""
    return default


def _quota_bytes(value: Any) -> Any:
    if isinstance(value, str) or callable(value):
        return imported(value)
    limit = _BYTES.validate_python(value)
    return lambda actor: limit


def _token_quota(value: Any) -> Any:
    if callable(value) or (isinstance(value, str) and "." in value and "/" not in value):
        quota_of = imported(value)
        return lambda actor: parse(_RATE, quota_of(actor), 'What "TOKEN_QUOTA" returned')
    quota = _RATE.validate_python(value)
    return lambda actor: quota


def _transcriber(value: Any) -> Any:
    """A model's name has a colon, and a dotted path has none."""
    if value is None or callable(value):
        return value
    if isinstance(value, str) and "." in value and ":" not in value:
        return imported(value)
    return _MODEL.validate_python(value).written_at(f'{ROOT}["TRANSCRIBER"]')


class _PromptFactory(Section):
    factory: Function


def _system_prompt(value: Any) -> Any:
    if value is None or isinstance(value, str | Promise):
        return lambda actor: str(value or "")
    return _PromptFactory.model_validate(value).factory


def _detectable(encodings: tuple[str, ...]) -> tuple[str, ...]:
    if not encodings:
        raise problem('needs at least one encoding, such as "utf-8".')
    for encoding in encodings:
        if not is_detectable(encoding):
            raise problem(f'has {encoding!r}, which cannot be detected. Use one like "cp1250".')
    return encodings


class _RateLimits(Section):
    model_config = ConfigDict(alias_generator=str.lower)

    upload: Rate | None = _written("600/min")
    chat: Rate | None = _written("120/min")


def _rate_limits(value: Any) -> Any:
    """None lifts them all."""
    lifted = dict.fromkeys(_RateLimits.model_fields)
    return lifted if value is None else dict(_RateLimits.model_validate(value))


class AttachmentSettings(Section):
    backend: Function = _written("agora_agent.stores.MediaStore")
    storage: Text = "default"
    max_bytes: Positive = 20 * 1024 * 1024
    allowed_content_types: ContentTypes | None = None
    convert_content_types: ContentTypes | None = None
    read_content_types: ContentTypes | None = None
    extractors: dict[ContentType, Function] = {}
    ocr: FlagOrFunction = True
    max_per_message: Positive = 10
    collection: Annotated[str, _FOLDER] = "agent-attachments"
    owner_type: Annotated[str, matching(r".{1,64}", "a string of 1 to 64 characters")] = "agent-actor"
    visibility: Annotated[str, one_of("private", "public")] = "private"
    url_expires_in: Positive = 3600
    resolve_url: Function | None = None
    can_access: Function | None = None
    references: tuple[Function, ...] | None = None
    validators: tuple[Function, ...] = ()
    quota_bytes: Annotated[Callable[[Actor], int | None], BeforeValidator(_quota_bytes)] = _written(None)
    text_encodings: Annotated[tuple[Text, ...], AfterValidator(_detectable)] | None = None
    resumable: Flag = False
    direct: Flag = False
    upload_expires_in: Positive = 86400


class TracingSettings(Section):
    log_data: Flag = False
    payloads: Flag = True
    sinks: tuple[Function, ...] = _written(["agora_agent.tracing.database_sink"])


class WorkerSettings(Section):
    count: Positive | None = None
    memory: Positive | None = None


class AgentSettings(Section):
    model: NameOrDict | None = None
    models: dict[Text, NameOrDict] = {}
    models_for: Function | None = None
    # Not imported here: it brings pydantic-ai, which takes seconds.
    agent_as_written: Any = Field(None, alias="AGENT")
    deps: Function | None = None
    files: Function | None = None
    file_tools: Flag = True
    citations: Flag = True
    transcriber: Annotated[ModelSettings | Callable[[Actor], Any] | None, PlainValidator(_transcriber)] = None
    # Tokens, and the seconds that they are for.
    token_quota: Annotated[Callable[[Actor], tuple[int, int] | None], BeforeValidator(_token_quota)] = (
        _written(None)
    )
    account_of: Function | None = None
    system_prompt: Annotated[Callable[[Actor], str | None], BeforeValidator(_system_prompt)] = _written(None)
    actor_resolver: Function = _written("agora_agent.actors.user_actor")
    actors_of_user: Function | None = None
    permission_classes: tuple[Function, ...] = ()
    rate_limits: Annotated[dict[str, tuple[int, int] | None], BeforeValidator(_rate_limits)] = {}
    max_message_chars: Positive = 200_000
    max_context_tokens: Positive | None = None
    token_counter: Function = _written("agora_agent.content.default_token_counter")
    count_media_tokens: Flag = False
    tracing: TracingSettings | None = None
    turn_timeout: Positive = 900
    runner: Annotated[str, one_of("local", "celery")] = "local"
    redis_url: Annotated[str, _REDIS_URL] | None = Field(None, repr=False)
    workers: WorkerSettings = _written({})
    attachments: AttachmentSettings | None = None

    @property
    def agent(self) -> Any:
        return parse(_IMPORTED, self.agent_as_written, f'{ROOT}["AGENT"]')

    @model_validator(mode="after")
    def _files_need_attachments(self) -> Self:
        if self.files and self.attachments is None:
            raise problem('has "FILES", which needs "ATTACHMENTS". Set that to {} at least.')
        return self

    @model_validator(mode="after")
    def _name_the_models(self) -> Self:
        if self.model:
            self.model.written_at(f'{ROOT}["MODEL"]')
        for key, model in self.models.items():
            model.written_at(f'{ROOT}["MODELS"]["{key}"]')
        return self
