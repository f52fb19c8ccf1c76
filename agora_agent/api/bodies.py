"""Reads JSON and multipart bodies, and refuses what is malformed or too large."""

import json
from contextlib import ExitStack, suppress
from typing import IO, Any

from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler, TemporaryFileUploadHandler
from django.http import QueryDict
from django.http.multipartparser import MultiPartParser, MultiPartParserError
from rest_framework.parsers import BaseParser, DataAndFiles

from agora_agent.attachments.intake import too_large
from agora_agent.conf import agent_settings
from agora_agent.documents import clean_name
from agora_agent.documents.workers.scratch import scratch_folder
from agora_agent.errors import AgentError
from agora_agent.schemas.parsing import invalid
from agora_agent.stores.base import disk_failures
from agora_agent.stores.current import upload_limits

# A character outside the basic plane is twelve bytes as JSON escapes.
_BYTES_PER_CHAR = 12
_OTHER_FIELDS_BYTES = 64 * 1024
# Boundaries, part headers and a CSRF field.
ENVELOPE_BYTES = 64 * 1024


class BoundedJSONParser(BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        limit = agent_settings().max_message_chars * _BYTES_PER_CHAR + _OTHER_FIELDS_BYTES
        body = stream.read(limit + 1)
        if len(body) > limit:
            raise AgentError(
                "too_large", "The request is too large. Shorten the message, or attach it as a file."
            )
        return load_json(body)


class UnreadBodyParser(BaseParser):
    """The CSRF check looks for a form. This lets it pass over any other body without reading it."""

    media_type = "*/*"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        return QueryDict()


def load_json(body: bytes, **options: Any) -> Any:
    try:
        return json.loads(body, **options)
    except RecursionError:
        raise invalid("The JSON is nested too deeply.") from None
    except ValueError as error:
        raise invalid(f"The body is not valid JSON: {error}.") from None


def json_object(body: Any) -> dict[str, Any]:
    if type(body) is not dict:
        raise invalid(
            "The body must be a JSON object, sent with Content-Type: application/json and its length."
        )
    return body


class _ScratchFile(UploadedFile):  # type: ignore[type-arg]
    """In a scratch folder, since nothing would remove Django's own temporary file after a `kill -9`."""

    def __init__(self, name: str | None, content_type: str | None) -> None:
        self._stack = ExitStack()
        path = self._stack.enter_context(scratch_folder()) / "upload"
        super().__init__(self._stack.enter_context(path.open("w+b")), name, content_type)

    def close(self) -> None:
        self._stack.close()


class _ScratchHandler(FileUploadHandler):
    def new_file(self, *args: Any, **kwargs: Any) -> None:
        super().new_file(*args, **kwargs)
        self.file = _ScratchFile(self.file_name, self.content_type)

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        self.file.write(raw_data)

    def file_complete(self, file_size: int) -> _ScratchFile:
        self.file.seek(0)
        self.file.size = file_size
        return self.file

    def upload_interrupted(self) -> None:
        if hasattr(self, "file"):
            self.file.close()


class _NamePreservingParser(MultiPartParser):
    """Django would read "Q&notes" as "Q¬es", and drop the spaces and joiners of many scripts.

    `sanitize_file_name` is not documented. The names in tests/api/test_uploading.py fail if Django drops it.
    """

    def __init__(self, request: Any, stream: Any) -> None:
        self.handlers = [
            _ScratchHandler(each.request) if type(each) is TemporaryFileUploadHandler else each
            for each in request.upload_handlers
        ]
        super().__init__(request.META, stream, self.handlers, "utf-8")

    def parse(self) -> Any:
        self._names: list[str] = []
        try:
            form, files = super().parse()
        except OSError:
            # Frees at once what a half-written temporary file takes.
            for handler in self.handlers:
                with suppress(OSError):
                    handler.upload_interrupted()
            raise
        for _, uploads in files.lists():
            for upload in uploads:
                upload.name = self._names[int(upload.name or 0)]
        return form, files

    def sanitize_file_name(self, file_name: str) -> str:
        # A number meanwhile, since Django names a temporary file after it.
        self._names.append(clean_name(file_name))
        return str(len(self._names) - 1)


class UploadParser(BaseParser):
    """Refuses from the declared length, before any of the body is spooled."""

    media_type = "multipart/form-data"

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        request, max_bytes = parser_context["request"], upload_limits().max_bytes
        if int(request.META.get("CONTENT_LENGTH") or 0) > max_bytes + ENVELOPE_BYTES:
            raise too_large(max_bytes)
        try:
            with disk_failures():
                return DataAndFiles(*_NamePreservingParser(request, stream).parse())
        except (MultiPartParserError, LookupError) as error:
            raise invalid(f"The body is not valid multipart/form-data: {error}") from None
