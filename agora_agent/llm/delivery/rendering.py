"""From messages with references to the messages that one model is sent. Slow to import."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from pydantic_ai import messages as pai

from agora_agent.llm.costs import Costs
from agora_agent.llm.delivery import prompts
from agora_agent.llm.delivery.attached import AttachedFile, ThreadFiles
from agora_agent.llm.delivery.learning import Learned
from agora_agent.llm.delivery.passages import named_pages, passages_for
from agora_agent.llm.delivery.pictures import is_only_pictures, pictures_in
from agora_agent.llm.delivery.planner import Planner
from agora_agent.llm.delivery.references import View, media_id_of, view_in
from agora_agent.llm.delivery.sent import Native, SentFile, kind_of
from agora_agent.llm.targets import Target

# Of a big file, with its overview and the notes on it.
_UP_FRONT_TOKENS = 7600
_PASSAGE_TOKENS, _PASSAGE_SHARE = 5000, 0.35
_MAX_SEARCHED_FILES = 8
_MAX_NAMED_PICTURES = 3


class Rendering:
    """One request. `with_passages` is for a model that may call no tools."""

    def __init__(
        self,
        messages: Sequence[pai.ModelMessage],
        files: ThreadFiles,
        target: Target,
        learned: Learned,
        room: int,
        *,
        with_passages: bool,
        describes_tables: bool = True,
    ) -> None:
        self._messages = messages
        self._files = files
        self._target = target
        self._learned = learned
        self._room = room
        self._with_passages = with_passages
        self._describes_tables = describes_tables
        self._costs = Costs(target.profile)
        self._text_costs = [
            self._costs.of_message(message.kind, list(prompts.texts_in(message))) for message in messages
        ]
        self._questions = list(islice(prompts.questions_in(messages), 2))
        self._referenced = [key for key in prompts.media_ids_in(messages) if key in files.by_id]
        if self._referenced:
            files.prepare(self._referenced)

    def costs(self) -> list[int]:
        planned, named = self._plan(spare=10**12)
        costs = [own + _tokens(files) for own, files in zip(self._text_costs, planned, strict=True)]
        if self._searched(planned):
            costs[self._questions[0][0]] += self._passage_tokens(planned) + _tokens(named)
        return costs

    def messages(self, budget: int) -> tuple[list[pai.ModelMessage], list[SentFile]]:
        """Planned again whenever a file turns out not to be readable, which then becomes a placeholder."""
        spare = budget - sum(self._text_costs)
        while True:
            planned, named = self._plan(spare)
            failures = self._failures()
            extras = [*self._passages(planned, spare - sum(map(_tokens, [*planned, named]))), *named]
            for sent in (*extras, *(file for files in planned for file in files)):
                self._load(sent)
            if failures == self._failures():
                return self._assemble(planned, extras)

    def data_of(self, sent: SentFile, part: Native) -> bytes:
        return b"" if part.url else self._files.by_id[sent.media.id].data(part.rendition)

    def _failures(self) -> int:
        return sum(file.failure is not None for file in self._files.by_id.values())

    def _plan(self, spare: int) -> tuple[list[list[SentFile]], list[SentFile]]:
        """Each message's files, in the order of its references, and the pages that the question names."""
        planner = Planner(self._files, self._target, self._learned, self._describes_tables)
        planned = []
        for message, own in zip(reversed(self._messages), reversed(self._text_costs), strict=True):
            known = [
                (self._files.by_id[reference.metadata["media_id"]], view_in(reference))
                for reference in prompts.references_in([message])
                if reference.metadata["media_id"] in self._files.by_id
            ]
            views = iter([planner.view(file, view) for file, view in known if view])
            whole = [file for file, view in known if not view]
            attached = iter(planner.attached(whole, self._room - own, spare) if whole else ())
            planned.append([next(views if view else attached) for _, view in known])
            spare -= _tokens(planned[-1])
        planned.reverse()
        named = (planner.view(file, view) for file, view in self._named_pictures(planned))
        return planned, list(islice((view for view in named if view.natives), _MAX_NAMED_PICTURES))

    def _searched(self, planned: list[list[SentFile]]) -> list[AttachedFile]:
        """The newest files of the thread whose text the request does not hold whole."""
        if not (self._with_passages and self._questions):
            return []
        sent = [file for files in planned for file in files if not file.is_excerpt]
        whole = {file.media.id for file in sent if file.form not in ("overview", "placeholder")}
        partial = [
            file
            for file in reversed(self._files.by_id.values())
            if file.media.id not in whole
            and kind_of(file.media.content_type) != "image"
            and not (file.failure or file.extraction_failure)
            and not (file.contents and is_only_pictures(file.contents))
            and self._learned.restraint(file.media.id).shown
        ]
        return partial[:_MAX_SEARCHED_FILES]

    def _passage_tokens(self, planned: list[list[SentFile]]) -> int:
        overviews = [file.tokens for files in planned for file in files if file.form == "overview"]
        asked = self._questions[0][0]
        return min(
            _PASSAGE_TOKENS,
            _UP_FRONT_TOKENS - max(overviews, default=0),
            int(self._room * _PASSAGE_SHARE),
            max(0, self._room - self._text_costs[asked] - _tokens(planned[asked])),
        )

    def _passages(self, planned: list[list[SentFile]], spare: int) -> list[SentFile]:
        if not (searched := self._searched(planned)):
            return []
        self._files.prepare(file.media.id for file in searched)
        shown = {file.media.id for files in planned for file in files if file.form == "overview"}
        searched = [file for file in searched if file.contents and not file.failure]
        unshown = [file for file in searched if file.media.id not in shown]
        limit = min(spare, self._passage_tokens(planned))
        questions = [text for _, text in self._questions]
        return passages_for(questions, searched, unshown, self._files, limit, self._costs.of_text)

    def _named_pictures(self, planned: list[list[SentFile]]) -> Iterator[tuple[AttachedFile, View]]:
        """Pages that the question names, whose text is not enough, and which the request does not show."""
        if not (self._with_passages and self._questions):
            return
        ranges = named_pages(self._questions[0][1])
        shown = {part.name for files in planned for file in files for part in file.natives}
        for file in (self._files.by_id[key] for key in dict.fromkeys(reversed(self._referenced))):
            if ranges and file.name not in shown:
                numbers = (p.number for p in pictures_in(file) if p.number and p.name not in shown)
                wanted = (n for n in numbers if any(first <= n <= last for first, last in ranges))
                yield from ((file, View(n)) for n in list(dict.fromkeys(wanted))[:_MAX_NAMED_PICTURES])

    def _load(self, sent: SentFile) -> None:
        file = self._files.by_id[sent.media.id]
        for part in sent.natives:
            if not file.failure:
                with self._files.reading(file):
                    self.data_of(sent, part)

    def _assemble(
        self, planned: list[list[SentFile]], extras: list[SentFile]
    ) -> tuple[list[pai.ModelMessage], list[SentFile]]:
        rendered: list[pai.ModelMessage] = []
        placed: list[SentFile] = []
        for index, (message, files) in enumerate(zip(self._messages, planned, strict=True)):
            if isinstance(message, pai.ModelResponse):
                rendered.append(message)
                continue
            waiting = iter(files)
            parts = [
                self._prompt(part, waiting) if isinstance(part, pai.UserPromptPart) else part
                for part in message.parts
            ]
            # Only after the newest question, so that all before it is the same from turn to turn.
            if extras and index == self._questions[0][0]:
                parts.append(pai.UserPromptPart([item for file in extras for item in self._content(file)]))
                files = [*files, *extras]
            prompts.append_merged(rendered, replace(message, parts=parts))
            placed += [replace(file, message=len(rendered) - 1) for file in files]
        return rendered, placed

    def _prompt(self, prompt: pai.UserPromptPart, files: Iterator[SentFile]) -> pai.UserPromptPart:
        items: list[pai.UserContent] = []
        for item in prompts.items_of(prompt):
            if (media_id := media_id_of(item)) in self._files.by_id:
                items += self._content(next(files))
            else:
                items.append(item.content if media_id and isinstance(item, pai.TextContent) else item)
        return prompts.with_items(prompt, items)

    def _content(self, sent: SentFile) -> Iterator[pai.UserContent]:
        for part in sent.parts:
            if isinstance(part, str):
                yield part
            else:
                yield part.label
                yield prompts.native_content(part, self.data_of(sent, part))


def _tokens(files: Sequence[SentFile]) -> int:
    return sum(file.tokens for file in files)
