"""gevent and eventlet turn threads into greenlets, which all share one real thread."""

import sys


def is_patched() -> bool:
    """If so, an asyncio loop on any of them would make Django refuse every query of the process."""
    gevent, eventlet = sys.modules.get("gevent.monkey"), sys.modules.get("eventlet.patcher")
    return bool(
        (gevent and gevent.is_module_patched("threading"))
        or (eventlet and eventlet.is_monkey_patched("thread"))
    )
