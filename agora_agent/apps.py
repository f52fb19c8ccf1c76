from contextlib import suppress
from typing import Any

from django.apps import AppConfig, apps
from django.conf import settings
from django.core import checks
from django.core.signals import request_finished, request_started
from django.db import transaction
from django.db.models import FileField
from django.db.models.signals import post_save, pre_delete

from agora_agent.actors import actors_of_user, forget_actor, user_actor
from agora_agent.conf import SettingError, agent_settings
from agora_agent.documents.workers import limits
from agora_agent.documents.workers.scratch import remove_abandoned


class AgoraAgentConfig(AppConfig):
    name = "agora_agent"
    verbose_name = "Agora agent"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from agora_agent.attachments import background, field_files, transcripts
        from agora_agent.checks import check_settings
        from agora_agent.llm.providers.catalog import recording_types
        from agora_agent.stores import current

        checks.register(check_settings)
        limits.options = _worker_options
        current.recording_types, transcripts.open_transcriber = recording_types, _open_transcriber
        remove_abandoned()
        request_started.connect(_note_visitor)
        request_started.connect(background.note_request_started)
        request_finished.connect(background.note_request_finished)
        for model in apps.get_models():
            if any(isinstance(field, FileField) for field in model._meta.concrete_fields):
                post_save.connect(field_files.note_saved, sender=model)
            # Deleting through a proxy sends the signal for the proxy.
            concrete = model._meta.concrete_model or model
            if concrete._meta.label_lower == settings.AUTH_USER_MODEL.lower():
                pre_delete.connect(_forget_user, sender=model)


def _worker_options() -> limits.Options:
    # A wrong setting is for the checks to report.
    with suppress(SettingError):
        workers = agent_settings().workers
        return limits.Options(workers.count, workers.memory, settings.FILE_UPLOAD_TEMP_DIR)
    return limits.Options()


def _open_transcriber(actor: Any) -> Any:
    from agora_agent.runs.transcription import open_transcriber

    return open_transcriber(actor)


def _note_visitor(environ: Any = None, scope: Any = None, **kwargs: Any) -> None:
    from agora_agent.visitors.sessions import note_request

    # A wrong setting is for the checks to report. It must not fail the host's own pages.
    with suppress(SettingError):
        if agent_settings().actor_resolver is not user_actor:
            note_request(environ, scope)


def _forget_user(instance: Any, using: str, **kwargs: Any) -> None:
    # Before the delete, while the rows that ACTORS_OF_USER reads are still there.
    for actor in actors_of_user(instance):
        # A lambda, since Django logs a failed callback by a name that `partial` lacks.
        transaction.on_commit(lambda actor=actor: forget_actor(actor), using=using, robust=True)  # type: ignore[misc]
