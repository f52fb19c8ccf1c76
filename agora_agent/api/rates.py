"""`RATE_LIMITS`, counted in the host's default cache."""

import hashlib
import math
import time
from typing import Literal

from django.core.cache import cache
from rest_framework.request import Request

from agora_agent._internal.logs import logger
from agora_agent.conf import agent_settings
from agora_agent.errors import AgentError
from agora_agent.values import Actor
from agora_agent.visitors.arrival import address_of


def count_request(scope: Literal["upload", "chat"], request: Request, actor: Actor) -> None:
    rate = agent_settings().rate_limits[scope]
    if not rate:
        return
    # An anonymous actor can become another by dropping a cookie.
    for subject in [f"actor {actor.id}", *([f"address {address_of(request)}"] if actor.is_anonymous else [])]:
        key = f"agora_agent:{scope}:{hashlib.sha256(subject.encode(errors='replace')).hexdigest()[:32]}"
        if wait := _seconds_to_wait(key, *rate):
            raise AgentError("rate_limited", f"Too many requests. Try again in {wait} s.", retry_after=wait)


def _seconds_to_wait(key: str, allowed: int, period: int) -> int:
    """A window opens with the first request. `incr` is atomic, unlike DRF's list of times."""
    now = time.time()
    try:
        opened = float(cache.get_or_set(key, now, period) or now)
        counter = f"{key}:{opened}"
        used = 1 if cache.add(counter, 1, period + 1) else cache.incr(counter)
    except Exception as error:
        logger.warning("The cache failed, so a request was not rate-limited: %s", error)
        return 0
    return max(1, math.ceil(opened + period - now)) if used > allowed else 0
