"""System checks. Each has a number, and docs/settings.md lists them."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.core.checks import CheckMessage, Error, Warning
from django.core.files.storage import storages

from agora_agent.actors import actors_are_users
from agora_agent.conf import AgentSettings, AttachmentSettings, SettingError, agent_settings
from agora_agent.llm.providers.catalog import is_importable, missing_extra
from agora_agent.stores import MediaStore
from agora_agent.stores.backends import backend_for, is_s3
from agora_agent.stores.current import get_store, store_can
from agora_agent.stores.writing import FIX_FOR_EXPOSURE

_S3_MAX_EXPIRY = 7 * 86400


def check_settings(**kwargs: Any) -> list[CheckMessage]:
    try:
        settings = agent_settings()
    except SettingError as error:
        return [Error(message, id=check_id) for check_id, message in error.problems]
    attachments = settings.attachments
    return [*_installed(settings), *(_attachments(attachments) if attachments else ())]


def _installed(settings: AgentSettings) -> Iterator[CheckMessage]:
    if not apps.is_installed("rest_framework"):
        yield Error('Add "rest_framework" to INSTALLED_APPS.', id="agora_agent.E005")
    if settings.redis_url and not is_importable("redis"):
        yield Error('"REDIS_URL" needs the "redis" extra of django-agora-agent.', id="agora_agent.E006")
    if settings.transcriber and not is_importable("av"):
        message = 'Without the "media" extra, long recordings are not split and videos give no frames.'
        yield Warning(message, id="agora_agent.W005")
    transcriber = None if callable(settings.transcriber) else settings.transcriber
    for model in filter(None, [settings.model, *settings.models.values(), transcriber]):
        if extra := missing_extra(model):
            message = (
                f'{model.path} cannot answer until the "{extra}" extra of django-agora-agent is installed.'
            )
            yield Warning(message, id="agora_agent.W002")
    if not (actors_are_users() or settings.actors_of_user):
        yield Warning(
            'With your own "ACTOR_RESOLVER", deleting a user leaves their chats and files. Set '
            '"ACTORS_OF_USER" to a function that returns the actors to erase with a user.',
            hint="If your actors are not users, it returns an empty list.",
            id="agora_agent.W004",
        )


def _attachments(settings: AttachmentSettings) -> Iterator[CheckMessage]:
    try:
        store = get_store()
    except TypeError as error:
        yield Error(
            f'"BACKEND" must be a store class that takes no arguments: {error}', id="agora_agent.E007"
        )
        return
    if not store_can("stage", "resolve"):
        yield Error('"BACKEND" needs the methods `stage` and `resolve`.', id="agora_agent.E007")
    yield from store.check() if store_can("check") else ()
    in_storage = isinstance(store, MediaStore)
    if in_storage and settings.storage not in storages.backends:
        yield Error(f'"STORAGE" is {settings.storage!r}. Add that alias to STORAGES.', id="agora_agent.E008")
        return
    if settings.resumable and not in_storage:
        yield Error('"RESUMABLE" needs MediaStore as the "BACKEND". Turn it off.', id="agora_agent.E009")
    if settings.direct and not (settings.resumable and in_storage and is_s3(settings.storage)):
        yield Error('"DIRECT" needs "RESUMABLE" and an S3 storage. Turn it off.', id="agora_agent.E010")
    if in_storage and settings.visibility == "private":
        yield from _privacy(settings)


def _privacy(settings: AttachmentSettings) -> Iterator[CheckMessage]:
    if exposure := backend_for(settings.storage).exposure():
        yield Error(
            f"The storage {settings.storage!r} would publish private attachments: {exposure}.",
            hint=FIX_FOR_EXPOSURE,
            id="agora_agent.E012",
        )
    if is_s3(settings.storage) and settings.url_expires_in > _S3_MAX_EXPIRY:
        yield Error(
            f'S3 refuses links that last so long. Lower "URL_EXPIRES_IN" to {_S3_MAX_EXPIRY}.',
            id="agora_agent.E011",
        )
