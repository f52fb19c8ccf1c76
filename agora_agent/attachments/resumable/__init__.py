"""Uploads that are opened, filled over any number of requests, and then completed or dropped."""

from agora_agent.attachments.resumable.completion import complete_upload
from agora_agent.attachments.resumable.lifecycle import drop_upload, find_upload, open_upload
from agora_agent.attachments.resumable.receiving import Chunk, offset_of, receive_chunk

__all__ = [
    "Chunk",
    "complete_upload",
    "drop_upload",
    "find_upload",
    "offset_of",
    "open_upload",
    "receive_chunk",
]
