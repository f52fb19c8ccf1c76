"""Uploads that are opened, filled over any number of requests, and then completed or dropped."""

from agora_agent.uploads.completion import complete_upload
from agora_agent.uploads.lifecycle import drop_upload, find_upload, open_upload
from agora_agent.uploads.receiving import Chunk, offset_of, receive_chunk

__all__ = [
    "Chunk",
    "complete_upload",
    "drop_upload",
    "find_upload",
    "offset_of",
    "open_upload",
    "receive_chunk",
]
