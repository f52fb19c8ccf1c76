from agora_agent.models.media import ActorLock, DeliveryLesson, Media
from agora_agent.models.runs import FrameBatch, Run
from agora_agent.models.threads import Message, MessageMedia, Thread, Trace
from agora_agent.models.uploads import ResumableUpload, UploadPiece
from agora_agent.models.visitors import Visitor

__all__ = [
    "ActorLock",
    "DeliveryLesson",
    "FrameBatch",
    "Media",
    "Message",
    "MessageMedia",
    "ResumableUpload",
    "Run",
    "Thread",
    "Trace",
    "UploadPiece",
    "Visitor",
]
