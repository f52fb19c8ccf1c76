from agora_agent.models.media import ActorLock, CapabilityFact, Erasure, Media
from agora_agent.models.renditions import IndexShard, Rendition, RenditionBlock
from agora_agent.models.runs import FrameBatch, Run
from agora_agent.models.threads import Message, MessageMedia, Receipt, Thread, ToolCall, Trace
from agora_agent.models.uploads import ResumableUpload, UploadPiece
from agora_agent.models.usage import Usage
from agora_agent.models.visitors import Visitor

__all__ = [
    "ActorLock",
    "CapabilityFact",
    "Erasure",
    "FrameBatch",
    "IndexShard",
    "Media",
    "Message",
    "MessageMedia",
    "Receipt",
    "Rendition",
    "RenditionBlock",
    "ResumableUpload",
    "Run",
    "Thread",
    "ToolCall",
    "Trace",
    "UploadPiece",
    "Usage",
    "Visitor",
]
