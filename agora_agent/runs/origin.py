"""Where a turn was sent from. It is stored, since the turn may run later and in another process."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypedDict

from django.contrib.auth import get_user_model

from agora_agent.conf import agent_settings


class Origin(TypedDict, total=False):
    user: str
    page: Mapping[str, Any]
    # OpenTelemetry's headers for the sender's span.
    trace: dict[str, str]


def origin_of(user: Any = None, page_context: Mapping[str, Any] | None = None) -> Origin:
    origin = Origin()
    if user is not None and isinstance(user, get_user_model()):
        origin["user"] = str(user.pk)
    if page_context:
        origin["page"] = page_context
    if "opentelemetry.trace" in sys.modules:
        from opentelemetry import propagate

        # Even when empty, so that it stands in for the trace of an earlier origin.
        propagate.inject(origin.setdefault("trace", {}))
    return origin


def user_of(origin: Origin) -> Any:
    settings = agent_settings()
    # Only the host's code could ask for it.
    if "user" not in origin or not (settings.agent_as_written or settings.deps or settings.files):
        return None
    return get_user_model()._default_manager.filter(pk=origin["user"]).first()


@contextmanager
def senders_trace(origin: Origin) -> Iterator[None]:
    if not origin.get("trace"):
        yield
        return
    from opentelemetry import context, propagate

    token = context.attach(propagate.extract(origin["trace"]))
    try:
        yield
    finally:
        context.detach(token)
