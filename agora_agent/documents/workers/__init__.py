"""The subprocesses in which files are parsed, their limits, and the temporary folders that they work in."""

from agora_agent.documents.workers.pool import in_worker

__all__ = ["in_worker"]
