"""Which visitors still have a session.

Sessions in the database are read. Other backends cannot be listed, and the sweep's process may not even
see them. There a session can only be extended by a request that carries its cookie, so those are noted.
"""

import time
from datetime import datetime, timedelta
from functools import lru_cache
from importlib import import_module
from typing import Any

from django.conf import settings
from django.contrib.sessions.backends import signed_cookies
from django.db import router
from django.http.cookie import parse_cookie
from django.utils import timezone

from agora_agent._internal.batches import in_batches
from agora_agent._internal.logs import logger
from agora_agent.models import Media, Thread, Visitor
from agora_agent.values import Actor

SESSION_KEY = "agora_agent_actor"
_SIGNED_IN_KEY = "_auth_user_id"


def _session_store() -> Any:
    return import_module(settings.SESSION_ENGINE).SessionStore


def _in_database() -> bool:
    return hasattr(_session_store(), "get_model_class")


def _in_cookies() -> bool:
    return issubclass(_session_store(), signed_cookies.SessionStore)


def _seconds_between_notes() -> float:
    return min(3600, (settings.SESSION_COOKIE_AGE or 1) / 10)


def lifetime_of(session: Any) -> dict[str, Any]:
    """The fields of a `Visitor` that follow its session."""
    age = max(session.get_expiry_age(), settings.SESSION_COOKIE_AGE) + 2 * _seconds_between_notes()
    # A signed-in session's key is a credential, and is not ours to copy.
    keeps_key = not (_in_database() or _in_cookies() or _SIGNED_IN_KEY in session)
    return {
        "expires_at": timezone.now() + timedelta(seconds=age),
        "session_key": session.session_key if keeps_key else "",
    }


def note_request(environ: Any, scope: Any) -> None:
    """Call for every request, since any page of the site may extend a session."""
    try:
        if _in_database():
            return
        if environ:
            header = environ.get("HTTP_COOKIE", "")
        else:
            headers = (scope or {}).get("headers", ())
            header = "; ".join(value.decode("latin-1") for name, value in headers if name == b"cookie")
        if cookie := parse_cookie(header).get(settings.SESSION_COOKIE_NAME):
            _note_cookie(cookie, time.time() // _seconds_between_notes())
    except Exception as error:
        logger.warning("A visitor's session could not be noted: %s", error)


@lru_cache(maxsize=2048)
def _note_cookie(cookie: str, period: float) -> None:
    """Cached, so that it runs once in each period."""
    session = _session_store()(cookie)
    if not (actor_id := session.get(SESSION_KEY)):
        return
    fields = lifetime_of(session)
    # A signed cookie may change with every request, and need not cost a write each time.
    soon_enough = fields["expires_at"] - timedelta(seconds=_seconds_between_notes())
    if Visitor.objects.filter(pk=actor_id, session_key=fields["session_key"], expires_at__gte=soon_enough):
        return
    Visitor.objects.bulk_create(
        [Visitor(actor_id, **fields)],
        update_conflicts=True,
        unique_fields=["actor_id"],
        update_fields=list(fields),
    )


def ended_visitors(idle_since: datetime) -> list[Actor]:
    """Those with no session left, who have stored nothing since `idle_since`."""
    visitors = Visitor.objects.all()
    if _in_database():
        ended = set(visitors.values_list("pk", flat=True))
        ended = _in_no_session_row(ended) if ended else ended
    else:
        expired = visitors.filter(expires_at__lt=timezone.now()).values_list("pk", "session_key")
        ended = {pk for pk, key in expired if not key or _session_store()(key).get(SESSION_KEY) != pk}
    for rows in (
        Thread.objects.filter(updated_at__gte=idle_since),
        Media.objects.filter(created_at__gte=idle_since),
    ):
        for ids in in_batches(list(ended)):
            ended.difference_update(rows.filter(owner_id__in=ids).values_list("owner_id", flat=True))
    return [Actor(actor_id) for actor_id in sorted(ended)]


def _in_no_session_row(actor_ids: set[str]) -> set[str]:
    store = _session_store()()
    model = store.get_model_class()
    live = model._base_manager.using(router.db_for_write(model)).filter(expire_date__gt=timezone.now())
    left, empty_length, readable = set(actor_ids), len(store.encode({})), set()
    # One statement, so that a session whose key changes meanwhile is not missed.
    for encoded in live.values_list("session_data", flat=True).iterator():
        if len(encoded) > empty_length:
            data = store.decode(encoded)
            left.discard(data.get(SESSION_KEY))
            readable.add(bool(data))
    if readable == {False}:
        logger.error("No session can be read, so no visitor is erased. Is SECRET_KEY the web servers'?")
        return set()
    return left
