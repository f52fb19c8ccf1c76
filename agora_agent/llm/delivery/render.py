"""Carries a plan out: reads the texts and bytes that it names."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

from pydantic_ai import messages as pai

from agora_agent.documents.excerpts import Span
from agora_agent.documents.fitting import cut_to_tokens, delimited
from agora_agent.documents.overview import overview
from agora_agent.documents.passages import Selection, passages_for
from agora_agent.llm.delivery.capacity import Capacity
from agora_agent.llm.delivery.loader import ThreadFile, ThreadFiles
from agora_agent.llm.delivery.plan import ITSELF, FilePlan, MediaPart, Payload, RequestPlan, label_for
from agora_agent.llm.delivery.planner import plan_request
from agora_agent.llm.delivery.search import FileCollection
from agora_agent.llm.delivery.sources import source_of
from agora_agent.llm.messages import media_id_of, with_items
from agora_agent.llm.providers.limits import kind_of
from agora_agent.models import Rendition
from agora_agent.schemas.responses import Source

_PASSAGES = "Parts of a file that best match this message. They are not the whole file."
# For the line that says how many passages match a search.
_COUNT_TOKENS = 40

_URL_PARTS: dict[str, Any] = {
    "image": pai.ImageUrl,
    "audio": pai.AudioUrl,
    "video": pai.VideoUrl,
    "file": pai.DocumentUrl,
}


@dataclass(frozen=True)
class RenderedPart:
    """A media part. It goes by `url` if it has one, else as `data`."""

    name: str
    rendition: Rendition
    url: str = field(repr=False)
    data: bytes = field(repr=False)

    @property
    def content_type(self) -> str:
        return self.rendition.content_type

    @property
    def label(self) -> str:
        return label_for(self.name, self.content_type)

    @property
    def is_picture(self) -> bool:
        return kind_of(self.content_type) == "image"


@dataclass(frozen=True)
class RenderedFile:
    plan: FilePlan
    parts: Sequence[str | RenderedPart]
    source: Source

    @property
    def id(self) -> str:
        return self.plan.file.media.id

    @property
    def media(self) -> list[RenderedPart]:
        return [part for part in self.parts if isinstance(part, RenderedPart)]

    @property
    def labelled(self) -> Iterator[str | RenderedPart]:
        for part in self.parts:
            if isinstance(part, RenderedPart):
                yield part.label
            yield part


@dataclass(frozen=True)
class RenderedRequest:
    plan: RequestPlan
    # For each prompt.
    by_prompt: list[list[RenderedFile]]
    # The passages and pages that were picked for the newest question.
    picked: list[RenderedFile]
    # Of those that were planned for passages.
    unused_tokens: int = 0

    @property
    def files(self) -> list[RenderedFile]:
        return [file for files in (*self.by_prompt, self.picked) for file in files]


class Renderer:
    """For one turn. A preview leaves the media parts' `data` empty."""

    def __init__(self, files: ThreadFiles, *, is_preview: bool = False) -> None:
        self._files, self._is_preview = files, is_preview
        self._data: dict[tuple[str, str], bytes] = {}

    def render(self, plan: RequestPlan, searches: Sequence[str] = ()) -> RenderedRequest:
        """Plans again only if the facts prove wrong: a file is unreadable, or its pages are too large."""
        while True:
            if self._files.transcribe_unheard(plan.attached):
                plan = plan_request(plan.prompts, plan.thread_files, plan.limits)
            failures = self._failures()
            by_prompt = [list(map(self._file, plans)) for plans in plan.files]
            passages = list(self._passages(plan, searches))
            used = sum(self._files.costs.of_text(str(file.parts[0])) for file in passages)
            picked = [*passages, *map(self._file, plan.named_pages)]
            rendered = RenderedRequest(plan, by_prompt, picked, plan.passage_tokens - used)
            if failures == self._failures() and self._fits(rendered):
                return rendered
            plan = plan_request(plan.prompts, plan.thread_files, plan.limits)

    def _failures(self) -> int:
        facts = (
            fact for file in self._files.by_id.values() for fact in (file.failure, *file.payloads.values())
        )
        return sum(not isinstance(fact, Payload | None) for fact in facts)

    def _fits(self, rendered: RenderedRequest) -> bool:
        capacity = Capacity(self._files.target.profile)
        parts = (part for file in rendered.files for part in file.media)
        return all(capacity.take(kind_of(p.content_type), p.rendition.size_bytes, bool(p.url)) for p in parts)

    def _file(self, plan: FilePlan) -> RenderedFile:
        file = cast(ThreadFile, plan.file)
        parts: list[str | RenderedPart] = []
        source = source_of(file, "placeholder")
        if not file.failure and plan.form != "placeholder":
            with self._files.reading(file):
                (texts, spans), media = self._texts(file, plan), list(self._media(file, plan.media))
                parts, source = [*texts, *media], _source(file, plan, media, spans)
        if plan.note and parts and isinstance(parts[-1], str):
            parts[-1] += f"\n{plan.note}"
        elif plan.note:
            parts.append(plan.note)
        return RenderedFile(plan, parts, source)

    def _texts(self, file: ThreadFile, plan: FilePlan) -> tuple[list[str], Sequence[Span]]:
        """With the parts of the file that an overview holds."""
        count, document, texts = self._files.costs.of_text, file.document, []
        if plan.text == "overview":
            reading = overview(document, plan.allowance, count)
            return [delimited(file.name, reading.text)], reading.spans
        if plan.text == "attachments":
            stretches = document.contents.off_page
            rest = "\n\n".join(label + document.text_between(start, end) for label, start, end in stretches)
            texts.append(delimited(f"{file.name}, what is not on its pages", rest))
        elif plan.text == "whole":
            texts.append(delimited(file.name, document.text))
            if facts := cut_to_tokens(file.table_facts, plan.allowance, count):
                texts.append(delimited(f"{file.name}, worked out over all rows", facts))
        return texts, ()

    def _media(self, file: ThreadFile, parts: Sequence[MediaPart]) -> Iterator[RenderedPart]:
        self._files.load_media(file, parts)
        for part in parts:
            if isinstance(payload := file.payloads[part], Payload):
                rendition, url = payload.rendition, payload.url if part.by_url else ""
                key = file.media.id, rendition.key
                if not (url or self._is_preview or key in self._data):
                    self._data[key] = file.attachment.read(rendition)
                yield RenderedPart(part.name, rendition, url, b"" if url else self._data.get(key, b""))

    def _passages(self, plan: RequestPlan, searches: Sequence[str]) -> Iterator[RenderedFile]:
        if not plan.passage_tokens:
            return
        shown = {each.file for each in plan.attached if each.text == "overview"}
        wanted = [cast(ThreadFile, file) for file in plan.searched if not file.failure]
        with FileCollection(self._files, wanted, self._loaded) as collection:
            files = collection.opened
            bodies = passages_for(
                plan.questions,
                searches,
                collection.search,
                list(files),
                Selection(
                    plan.passage_tokens - _COUNT_TOKENS * len(searches),
                    self._files.costs.of_text,
                    collection.guard,
                ),
                unshown=[document for document, file in files.items() if file not in shown],
                nearly_whole=[document for document, file in files.items() if file in plan.nearly_whole],
            )
        for number, (document, body) in enumerate(bodies.items(), 1):
            file, text = files[document], f"{_PASSAGES}\n{delimited(document.name, body.text)}"
            if number == len(bodies):
                # A small model writes a guess as its search, and takes it for a fact if it is shown again.
                found = [each for each in searches if collection.rankings[each].with_all_words]
                text = "\n".join([text, *map(collection.count_of, found)])
            with self._files.reading(file):
                source = source_of(file, "excerpts", body.spans)
                yield RenderedFile(FilePlan(file, "passages", is_excerpt=True), [text], source)

    def _loaded(self, files: Sequence[ThreadFile]) -> Sequence[ThreadFile]:
        self._files.load(file.media.id for file in files)
        return files


def _source(file: ThreadFile, plan: FilePlan, media: Sequence[RenderedPart], spans: Sequence[Span]) -> Source:
    if plan.text == "overview":
        return source_of(file, "overview", spans)
    if ITSELF in plan.media:
        is_upload = all(part.rendition.key == file.attachment.source().key for part in media)
        return source_of(file, "file" if is_upload else "picture")
    if plan.is_excerpt:
        return source_of(file, "excerpts", pages=(part.page for part in plan.media))
    unseen = {page for notice in plan.notices for page in notice.pages}
    pages = file.document.contents.pages if unseen else ()
    seen = (page.number for page in pages if page.number not in unseen)
    return source_of(file, "text" if plan.text else "picture", pages=seen)


def content_of(files: Iterable[RenderedFile]) -> list[pai.UserContent]:
    return [part if isinstance(part, str) else _media(part) for file in files for part in file.labelled]


def with_files(request: pai.ModelRequest, files: Sequence[RenderedFile]) -> pai.ModelRequest:
    """Each in the place of its reference. A reference to none of the thread's files stays a label."""
    if all(isinstance(part.content, str) for part in request.parts if isinstance(part, pai.UserPromptPart)):
        return request
    waiting = list(files)

    def filled(item: pai.UserContent) -> list[pai.UserContent]:
        if not (isinstance(item, pai.TextContent) and (media_id := media_id_of(item))):
            return [item]
        return content_of([waiting.pop(0)]) if waiting and waiting[0].id == media_id else [item.content]

    parts = [
        with_items(part, [new for item in part.content for new in filled(item)])
        if isinstance(part, pai.UserPromptPart) and not isinstance(part.content, str)
        else part
        for part in request.parts
    ]
    return replace(request, parts=parts)


def _media(part: RenderedPart) -> pai.UserContent:
    if part.url:
        return cast(
            pai.UserContent, _URL_PARTS[kind_of(part.content_type)](part.url, media_type=part.content_type)
        )
    return pai.BinaryContent(part.data, media_type=part.content_type)
