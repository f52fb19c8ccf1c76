"""What a tool gives, made fit to store: files pass intake and leave a reference."""

import json
import mimetypes
import re
from dataclasses import is_dataclass, replace
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from django.db.models import QuerySet
from pydantic import BaseModel, TypeAdapter
from pydantic_ai import messages as pai
from pydantic_ai.tools import ToolDenied
from pydantic_core import to_jsonable_python

from agora_agent._internal.logs import logger
from agora_agent.attachments.intake import stage_attachment
from agora_agent.errors import AgentError
from agora_agent.llm.delivery.delivery import Delivery
from agora_agent.llm.delivery.downloads import download
from agora_agent.llm.events import FileAttached
from agora_agent.llm.job import Job, Journal
from agora_agent.llm.messages import reference, storable
from agora_agent.llm.turn import MadeFile
from agora_agent.models import Media

MAX_RESULT_CHARS = 1_000_000
_PATH = re.compile(r"(\.*|~|\w:)[/\\]")
_ANY: TypeAdapter[Any] = TypeAdapter(Any)
_File = pai.BinaryContent | pai.FileUrl | bytes


class ToolResults:
    def __init__(self, job: Job, journal: Journal, delivery: Delivery) -> None:
        self._job, self._journal, self._delivery = job, journal, delivery
        self.has_attached = False

    async def taken_in(self, call: pai.ToolCallPart, result: Any) -> Any:
        if isinstance(result, ToolDenied):
            return result
        whole = result if isinstance(result, pai.ToolReturn) else pai.ToolReturn(result)
        found: list[tuple[_File, str]] = []

        def without_files(value: Any) -> Any:
            if isinstance(value, _File):
                found.append((value, name := _name_of(value, call.tool_name)))
                return f"[file: {name}]"
            if isinstance(value, dict):
                return {key: without_files(item) for key, item in value.items()}
            if isinstance(value, list | tuple | QuerySet):
                return [without_files(item) for item in value]
            if isinstance(value, BaseModel) or is_dataclass(value):
                # Through its own serializer, which knows the fields that it hides.
                count, fields = len(found), without_files(_ANY.dump_python(value, by_alias=True))
                return fields if len(found) > count else value
            return value

        # On a thread, since a queryset or a model's `__str__` may query.
        value, metadata = await self._job.off_loop(
            lambda: (_plain(without_files(whole.return_value)), _plain(whole.metadata))
        )
        given = [whole.content] if isinstance(whole.content, str) else whole.content or []
        content = [storable(item) for item in given if not isinstance(item, _File)]
        found += [(item, _name_of(item, call.tool_name)) for item in given if isinstance(item, _File)]
        for file, name in found:
            try:
                made = await self._job.off_loop(_read, file, name)
            except (OSError, ValueError) as error:
                logger.warning("A file from the tool %r could not be fetched: %s", call.tool_name, error)
                content.append(storable(f"The file {name!r} could not be fetched."))
            else:
                content.append(await self.attach(made))
        content += await self.attach_made(call.tool_call_id)
        return replace(whole, return_value=value, content=content or None, metadata=metadata)

    async def attach_made(self, call_id: str | None = None) -> list[pai.UserContent]:
        """Those given to `Turn.attach` by that call, or all that are left."""
        return [await self.attach(file) for file in self.take_made(call_id)]

    def take_made(self, call_id: str | None) -> list[MadeFile]:
        made = self._job.turn.made_files
        taken = [file for file in made if call_id in (None, file.call_id)]
        for file in taken:
            made.remove(file)
        return taken

    async def attach(self, file: MadeFile) -> pai.UserContent:
        """A reference to the file, or why it was refused. The tool did its work either way."""
        try:
            media = await self._job.off_loop(self._stage, file)
        except AgentError as refusal:
            return str(storable(f"The file {file.name!r} could not be attached. {refusal.message}"))
        await self._journal.attach(media.id)
        self._delivery.files.add(media)
        self.has_attached = True
        self._journal.emit(FileAttached(media.id, media.name, media.content_type))
        return reference(media)

    def _stage(self, file: MadeFile) -> Media:
        # Intake takes a name with a slash for a path, as a browser's is.
        name = file.name if _PATH.match(file.name) else re.sub(r"[/\\]", "-", file.name)
        staged = stage_attachment(self._job.turn.actor, file.data, name=name, content_type=file.content_type)
        return Media.objects.get(pk=staged.media_id)


def made_by_model(file: pai.BinaryContent) -> MadeFile:
    return MadeFile(file.data, _name_of(file, "generated"), "", file.media_type)


def _plain(value: Any) -> Any:
    plain = storable(to_jsonable_python(storable(value), fallback=str, bytes_mode="base64"))
    text = plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
    if len(text) <= MAX_RESULT_CHARS:
        return plain
    return f"{text[:MAX_RESULT_CHARS]}\n(Cut here, of {len(text):,} characters.)"


def _name_of(file: _File, fallback: str) -> str:
    if isinstance(file, pai.FileUrl):
        address = urlsplit(file.url)
        return (address.scheme != "data" and PurePosixPath(unquote(address.path)).name) or fallback
    if isinstance(file, bytes):
        return fallback
    # Unless the tool gave one, the identifier is a hash.
    extension = mimetypes.guess_extension(file.media_type) or ""
    return file.identifier if "." in file.identifier else fallback + extension


def _read(file: _File, name: str) -> MadeFile:
    if isinstance(file, pai.FileUrl):
        return MadeFile(download(file.url, allow_private=file.force_download == "allow-local"), name)
    return MadeFile(file, name) if isinstance(file, bytes) else MadeFile(file.data, name, "", file.media_type)
