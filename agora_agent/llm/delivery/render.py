"""Carries a plan out: reads the texts and bytes that it names."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from agora_agent.documents.fitting import cut_to_tokens, delimited
from agora_agent.documents.passages import passages_for
from agora_agent.llm.delivery.capacity import Capacity
from agora_agent.llm.delivery.load import ThreadFile, ThreadFiles
from agora_agent.llm.delivery.plan import FilePlan, MediaPart, Payload, kind_of, label_for
from agora_agent.llm.delivery.planner import RequestPlan, plan_request
from agora_agent.models import Rendition

_PASSAGES = "Parts of a file that best match this message. They are not the whole file."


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

    @property
    def files(self) -> list[RenderedFile]:
        return [file for files in (*self.by_prompt, self.picked) for file in files]


class Renderer:
    """For one turn. A preview leaves the media parts' `data` empty."""

    def __init__(self, files: ThreadFiles, *, is_preview: bool = False) -> None:
        self._files, self._is_preview = files, is_preview
        self._data: dict[tuple[str, str], bytes] = {}

    def render(self, plan: RequestPlan) -> RenderedRequest:
        """Plans again only if the facts prove wrong: a file is unreadable, or its pages are too large."""
        while True:
            failures = self._failures()
            by_prompt = [list(map(self._file, plans)) for plans in plan.files]
            picked = [*self._passages(plan), *map(self._file, plan.named_pages)]
            rendered = RenderedRequest(plan, by_prompt, picked)
            if failures == self._failures() and self._fits(rendered):
                return rendered
            plan = plan_request(plan.prompts, list(self._files.by_id.values()), plan.limits)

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
        file = self._files.by_id[plan.file.media.id]
        parts: list[str | RenderedPart] = []
        if not file.failure:
            with self._files.reading(file):
                parts = [*self._texts(file, plan), *self._media(file, plan.media)]
        if plan.note and parts and isinstance(parts[-1], str):
            parts[-1] += f"\n{plan.note}"
        elif plan.note:
            parts.append(plan.note)
        return RenderedFile(plan, parts)

    def _texts(self, file: ThreadFile, plan: FilePlan) -> Iterator[str]:
        count = self._files.costs.of_text
        if plan.text == "overview":
            yield delimited(file.name, file.document.overview(plan.allowance, count))
        elif plan.text == "attachments":
            contents = file.document.contents
            rest = file.document.text_between(contents.pages[-1].end, contents.size)
            yield delimited(f"{file.name}, what is not on its pages", rest.strip())
        elif plan.text == "whole":
            yield delimited(file.name, file.document.text)
            if facts := cut_to_tokens(file.table_facts, plan.allowance, count):
                yield delimited(f"{file.name}, worked out over all rows", facts)

    def _media(self, file: ThreadFile, parts: Sequence[MediaPart]) -> Iterator[RenderedPart]:
        self._files.load_media(file, parts)
        for part in parts:
            if isinstance(payload := file.payloads[part], Payload):
                rendition, url = payload.rendition, payload.url if part.by_url else ""
                key = file.media.id, rendition.key
                if not (url or self._is_preview or key in self._data):
                    self._data[key] = file.attachment.read(rendition)
                yield RenderedPart(part.name, rendition, url, b"" if url else self._data.get(key, b""))

    def _passages(self, plan: RequestPlan) -> Iterator[RenderedFile]:
        if not plan.passage_tokens:
            return
        media_ids = [file.media.id for file in plan.searched]
        self._files.load(media_ids)
        loaded = (self._files.by_id[media_id] for media_id in media_ids)
        files = {file.document: file for file in loaded if file.contents and not file.failure}
        shown = {each.file for each in plan.attached if each.text == "overview"}
        questions = [each.question for each in reversed(plan.prompts) if each.question is not None][:2]
        with ExitStack() as indexes:
            bodies = passages_for(
                questions,
                list(map(indexes.enter_context, files)),
                [document for document, file in files.items() if file not in shown],
                plan.passage_tokens,
                self._files.costs.of_text,
                lambda document: self._files.reading(files[document]),
            )
        for document, body in bodies.items():
            text = f"{_PASSAGES}\n{delimited(document.name, body)}"
            yield RenderedFile(FilePlan(files[document], "passages", is_excerpt=True), [text])
