"""Turns, threads and their queues."""

from agora_agent.chat.in_process import Answer, TurnFailed, ask, drain, send_message
from agora_agent.chat.reading import ThreadDetail, ThreadMessage, get_thread
from agora_agent.chat.threads import thread_for
from agora_agent.runs.ledger import UsageTotal, usage_of

__all__ = [
    "Answer",
    "ThreadDetail",
    "ThreadMessage",
    "TurnFailed",
    "UsageTotal",
    "ask",
    "drain",
    "get_thread",
    "send_message",
    "thread_for",
    "usage_of",
]
