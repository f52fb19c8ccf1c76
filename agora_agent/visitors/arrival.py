"""Gives a browser its actor. Reading stores nothing: the id waits in a cookie for the first write."""

import ipaddress
import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils import timezone
from django.utils.crypto import salted_hmac
from rest_framework.settings import api_settings
from rest_framework.throttling import BaseThrottle

from agora_agent.models import Visitor
from agora_agent.values import ANONYMOUS_PREFIX, Actor
from agora_agent.visitors.sessions import SESSION_KEY, lifetime_of

_COOKIE = "agora_visitor"
_REQUEST_ATTRIBUTE = "_agora_visit"
# First writes that left together, such as several uploads, may come in this far apart.
_FIRST_WRITES = timedelta(hours=1)


@dataclass
class VisitorRequest:
    """A request to one of our routes, which stores a visitor only once it has admitted a write."""

    request: HttpRequest
    actor_id: str = ""
    drops_cookie: bool = False

    def __post_init__(self) -> None:
        setattr(self.request, _REQUEST_ATTRIBUTE, self)

    def admit(self, *, writes: bool) -> None:
        if self.actor_id and writes:
            _store(self.request, self.actor_id)
        self.drops_cookie = not self.actor_id or SESSION_KEY in self.request.session

    def update_cookie(self, response: HttpResponseBase) -> None:
        scope: dict[str, Any] = {
            "path": settings.SESSION_COOKIE_PATH,
            "domain": settings.SESSION_COOKIE_DOMAIN,
            "samesite": settings.SESSION_COOKIE_SAMESITE or None,
        }
        if self.drops_cookie:
            if _COOKIE in self.request.COOKIES:
                response.delete_cookie(_COOKIE, **scope)
        # A forged POST comes without cookies. One in its answer would replace the real one.
        elif self.request.method == "GET" and self.actor_id not in ("", _in_cookie(self.request)):
            secure = settings.SESSION_COOKIE_SECURE
            response.set_signed_cookie(_COOKIE, self.actor_id, secure=secure, httponly=True, **scope)


def visitor_of(request: Any) -> Actor:
    known = request.session.get(SESSION_KEY)
    if visit := getattr(request, _REQUEST_ATTRIBUTE, None):
        visit.actor_id = visit.actor_id or known or _new_actor_id(request)
        return Actor(visit.actor_id)
    # A host's own view may store something for this actor, whatever its method.
    return Actor(_store(request, known or _new_actor_id(request)))


def _in_cookie(request: HttpRequest) -> str:
    return request.get_signed_cookie(_COOKIE, default="") or ""


def _new_actor_id(request: HttpRequest) -> str:
    offered = _in_cookie(request)
    # A copy of the cookie must not reopen what a session has since held.
    held = Visitor.objects.filter(pk=offered, created_at__lt=timezone.now() - _FIRST_WRITES)
    return offered if offered and not held.exists() else f"{ANONYMOUS_PREFIX}{secrets.token_urlsafe(24)}"


def _store(request: HttpRequest, actor_id: str) -> str:
    visitor = Visitor.objects.filter(pk=actor_id)
    if SESSION_KEY not in request.session:
        request.session[SESSION_KEY] = actor_id
        # Now, so that the sweep finds the session while this request is still running.
        request.session.save()
    elif visitor.exclude(address="").exists():
        return actor_id
    Visitor.objects.bulk_create([Visitor(actor_id, **lifetime_of(request.session))], ignore_conflicts=True)
    visitor.filter(address="").update(address=address_of(request))
    return actor_id


def address_of(request: Any) -> str:
    """A visitor can drop a cookie, but not easily move. Hashed, so that no address is ever stored."""
    # Anyone can send X-Forwarded-For, so it counts only once the host has said how many proxies it has.
    if api_settings.NUM_PROXIES is None:
        address = request.META.get("REMOTE_ADDR")
    else:
        address = BaseThrottle().get_ident(request)
    return salted_hmac("agora_agent.address", ascii(_network(str(address))), algorithm="sha256").hexdigest()


def _network(address: str) -> str:
    """One IPv6 subscriber has a whole /64 to pick from."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
