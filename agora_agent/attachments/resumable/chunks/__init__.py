"""Where the bytes of an unfinished upload wait. The protocol's rules live above this."""

from agora_agent.attachments.resumable.chunks.appended import AppendedFile
from agora_agent.attachments.resumable.chunks.base import Chunks, Received, offset_mismatch
from agora_agent.attachments.resumable.chunks.direct import DirectObject, SignedPut
from agora_agent.attachments.resumable.chunks.separate import SeparateObjects
from agora_agent.models import ResumableUpload
from agora_agent.stores.backends import backend_for
from agora_agent.stores.backends.local import LocalBackend

__all__ = ["DirectObject", "SignedPut", "chunks_of", "method_for", "offset_mismatch", "received_by"]


def method_for(alias: str) -> ResumableUpload.Method:
    """How tus bytes are best kept in that storage."""
    backend = backend_for(alias)
    appendable = isinstance(backend, LocalBackend) and backend.holds_plain_files
    return ResumableUpload.Method.APPEND if appendable else ResumableUpload.Method.CHUNKS


def chunks_of(upload: ResumableUpload) -> Chunks:
    return AppendedFile(upload) if upload.method == ResumableUpload.Method.APPEND else SeparateObjects(upload)


def received_by(upload: ResumableUpload) -> Received:
    return DirectObject(upload) if upload.method == ResumableUpload.Method.DIRECT else chunks_of(upload)
