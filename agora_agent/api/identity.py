"""Who is asking, and whether a browser was tricked into asking."""

from django.conf import settings as django_settings
from django.core.exceptions import ImproperlyConfigured
from rest_framework.authentication import SessionAuthentication
from rest_framework.request import Request

from agora_agent.conf import agent_settings
from agora_agent.errors import AgentError
from agora_agent.values import Actor

# Another site can make a browser send these. It cannot set any other Authorization header.
_SENT_BY_BROWSERS = ("basic", "digest", "negotiate", "ntlm")


def resolve_actor(request: Request) -> Actor:
    actor = agent_settings().actor_resolver(request)
    if actor is None:
        raise AgentError("unauthorized", "Sign in, or send your credentials with the request.")
    if not isinstance(actor, Actor):
        raise ImproperlyConfigured("ACTOR_RESOLVER must return an agora_agent.Actor or None.")
    if is_known_by_cookie(request, actor):
        SessionAuthentication().enforce_csrf(request)
    return actor


def is_known_by_cookie(request: Request, actor: Actor) -> bool:
    """A host's resolver or authenticator may read any cookie, so in doubt the answer is yes."""
    authenticator = request.successful_authenticator
    if actor.is_anonymous or isinstance(authenticator, SessionAuthentication):
        return True
    scheme = request.headers.get("Authorization", "").partition(" ")[0].lower()
    if scheme and (authenticator is not None or scheme not in _SENT_BY_BROWSERS):
        return False
    return any(name != django_settings.CSRF_COOKIE_NAME for name in request.COOKIES)
