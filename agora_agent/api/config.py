"""What a client needs to know before it sends anything."""

from typing import Any

from django.middleware.csrf import CsrfViewMiddleware, get_token
from django.utils.crypto import salted_hmac
from rest_framework.request import Request
from rest_framework.response import Response

from agora_agent.api.base import AgentViewSet
from agora_agent.api.identity import is_known_by_cookie
from agora_agent.conf import agent_settings, offered_models
from agora_agent.llm.catalog import catalog
from agora_agent.stores.current import upload_limits


class ConfigViewSet(AgentViewSet):
    def list(self, request: Request) -> Response:
        # The key lets a browser keep each actor's drafts apart without learning the actor's id.
        key = salted_hmac("agora_agent.identity", self.actor.id, algorithm="sha256").hexdigest()[:32]
        identity: dict[str, Any] = {"anonymous": self.actor.is_anonymous, "key": key}
        if is_known_by_cookie(request, self.actor):
            identity["csrfToken"] = get_token(request._request)
        models = {"enabled": bool(offered_models(self.actor).by_key)}
        response = Response({"attachments": _attachments(), "models": models, "identity": identity})
        # The token is of no use without its cookie, and the host may not have this middleware.
        CsrfViewMiddleware(lambda request: response).process_response(request._request, response)
        return response


class ModelViewSet(AgentViewSet):
    def list(self, request: Request) -> Response:
        return Response(catalog(self.actor))


def _attachments() -> dict[str, Any]:
    settings = agent_settings().attachments
    limits = settings and upload_limits()
    return {
        "enabled": settings is not None,
        "upload": settings and ("resumable" if settings.resumable else "multipart"),
        "maxBytes": limits.max_bytes if limits else 0,
        "allowedContentTypes": limits.allowed if limits else [],
        "maxPerMessage": settings.max_per_message if settings else 0,
        "convertibleContentTypes": limits.convertible if limits else [],
        "readableContentTypes": limits.readable if limits else [],
        "direct": bool(settings and settings.resumable and settings.direct),
    }
