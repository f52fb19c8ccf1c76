"""What every file tool is given. Slow to import."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pydantic_ai.exceptions import ToolFailed

from agora_agent.documents import Document
from agora_agent.errors import AgentError
from agora_agent.llm.delivery.loader import ThreadFile, ThreadFiles

_MAX_LISTED_FILES = 50


@dataclass(frozen=True)
class ToolContext:
    """A tool reaches a file only by a name in `files`, and access to it is checked on each call."""

    files: ThreadFiles
    # The most tokens that a result may take.
    limit: int

    def count(self, text: str) -> int:
        return self.files.costs.of_text(text)

    def named(self, name: str) -> ThreadFile:
        if found := self.files.named(name.strip()):
            return found
        names = [file.name for file in self.files.by_id.values()][-_MAX_LISTED_FILES:]
        raise ToolFailed(f"This conversation has no file of that name. It has: {', '.join(names)}")

    @contextmanager
    def opened(self, name: str) -> Iterator[ThreadFile]:
        (file,) = self.files.reopened([self.named(name)])
        with self.explained(file):
            yield file

    @contextmanager
    def explained(self, file: ThreadFile) -> Iterator[None]:
        """A file that cannot be read fails the call, never the turn."""
        if file.failure:
            raise ToolFailed(f"{file.name}: {file.failure.reason}")
        try:
            with file.document:
                yield
        except ToolFailed:
            raise
        except Exception as error:
            if isinstance(error, AgentError) and error.code == "invalid_request":
                raise ToolFailed(error.message) from None
            raise ToolFailed(f"{file.name}: {self.files.explain(file, error).reason}") from None


def document_of(file: ThreadFile) -> Document:
    if file.contents is None:
        raise ToolFailed(
            f"{file.name}: {file.text_failure.reason if file.text_failure else 'It has no text.'}"
        )
    return file.document
