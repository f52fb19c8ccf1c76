"""Temporary files."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from logging import getLogger
from pathlib import Path
from typing import IO

from django.http import UnreadablePostError

from agora_agent._internal.redaction import describe
from agora_agent.documents import on_disk
from agora_agent.errors import AgentError

logger = getLogger("agora_agent")


def no_room(error: OSError) -> AgentError:
    logger.error("A temporary file could not be written: %s", describe(error))
    return AgentError("storage_unavailable", "The server has no room for the file just now. Try again later.")


@contextmanager
def disk_failures() -> Iterator[None]:
    try:
        yield
    except UnreadablePostError:
        raise
    except OSError as error:
        raise no_room(error) from None


@contextmanager
def path_of(file: IO[bytes], folder: Path) -> Iterator[Path]:
    """A small upload is in memory, and goes into the scratch folder in one write."""
    if isinstance(file, BytesIO):
        path = folder / "upload"
        path.write_bytes(file.getvalue())
        yield path
    else:
        with on_disk(file) as path:
            yield path
