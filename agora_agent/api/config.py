"""What a client needs to know before it sends anything."""

from django.middleware.csrf import get_token
from django.utils.crypto import salted_hmac
from django.utils.decorators import method_decorator
from django.views.decorators.csrf import requires_csrf_token
from rest_framework.request import Request

from agora_agent.api.identity import is_known_by_cookie
from agora_agent.api.operations import operation
from agora_agent.api.viewset import AgentViewSet
from agora_agent.conf import agent_settings, offered_models
from agora_agent.llm.providers.catalog import catalog
from agora_agent.schemas.responses import AttachmentConfig, Catalog, Config, Identity
from agora_agent.stores.current import upload_limits
from agora_agent.values import Actor


class ConfigViewSet(AgentViewSet):
    tag = "config"

    # The token is of no use without its cookie, and the host may not have the middleware that sets it.
    @method_decorator(requires_csrf_token)
    @operation("get_config")
    def list(self, request: Request) -> Config:
        """Get the limits and the caller's identity."""
        # The key lets a browser keep each actor's drafts apart without learning the actor's id.
        key = salted_hmac("agora_agent.identity", self.actor.id, algorithm="sha256").hexdigest()[:32]
        identity = Identity(anonymous=self.actor.is_anonymous, key=key)
        if is_known_by_cookie(request, self.actor):
            identity["csrfToken"] = get_token(self.http_request)
        can_pick = bool(offered_models(self.actor).by_key)
        return {
            "attachments": _attachments(self.actor),
            "models": {"enabled": can_pick},
            "identity": identity,
        }


class ModelViewSet(AgentViewSet):
    tag = "config"

    @operation("list_models")
    def list(self, request: Request) -> Catalog:
        """List the models that a send may pick."""
        return catalog(self.actor)


def _attachments(actor: Actor) -> AttachmentConfig:
    settings = agent_settings().attachments
    limits = upload_limits(actor) if settings else None
    return {
        "enabled": settings is not None,
        "upload": ("resumable" if settings.resumable else "multipart") if settings else None,
        "maxBytes": limits.max_bytes if limits else 0,
        "allowedContentTypes": list(limits.allowed) if limits else [],
        "maxPerMessage": settings.max_per_message if settings else 0,
        "convertibleContentTypes": list(limits.convertible) if limits else [],
        "readableContentTypes": list(limits.readable) if limits else [],
        "direct": bool(settings and settings.resumable and settings.direct),
    }
