from typing import Any

from django.apps import AppConfig, apps
from django.conf import settings
from django.core import checks
from django.db import transaction
from django.db.backends.signals import connection_created
from django.db.models.signals import post_delete

from agora_agent.actors import forget_actor, session_actor, user_actor
from agora_agent.conf import agent_settings
from agora_agent.values import Actor


class AgoraAgentConfig(AppConfig):
    name = "agora_agent"
    verbose_name = "Agora agent"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from agora_agent._internal.database import wait_longer_on_sqlite
        from agora_agent.checks import check_settings

        checks.register(check_settings)
        connection_created.connect(wait_longer_on_sqlite)
        for model in apps.get_models():
            # Deleting through a proxy sends the signal for the proxy.
            concrete = model._meta.concrete_model or model
            if concrete._meta.label_lower == settings.AUTH_USER_MODEL.lower():
                post_delete.connect(_forget_user, sender=model)


def _forget_user(instance: Any, using: str, **kwargs: Any) -> None:
    # With a host's own resolver, a user's key may be the id of somebody else's actor.
    if agent_settings().actor_resolver in (user_actor, session_actor):
        actor = Actor.of(instance)
        transaction.on_commit(lambda: forget_actor(actor), using=using, robust=True)
