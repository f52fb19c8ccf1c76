"""Where files live: the seam, and the two stores that ship."""

from agora_agent.stores.base import AttachmentStore, Limits, Upload
from agora_agent.stores.current import get_store
from agora_agent.stores.media_store import MediaStore
from agora_agent.stores.memory import MemoryStore

__all__ = ["AttachmentStore", "Limits", "MediaStore", "MemoryStore", "Upload", "get_store"]
