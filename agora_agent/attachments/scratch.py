"""A temporary file that cannot be written is the server's fault, never the upload's."""

from collections.abc import Iterator
from contextlib import contextmanager
from logging import getLogger

from django.http import UnreadablePostError

from agora_agent._internal.redaction import describe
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
