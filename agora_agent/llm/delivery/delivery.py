"""Load, plan and render for each request of one turn, and the record of what the model got."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pydantic_ai import ToolDefinition
from pydantic_ai import messages as pai

from agora_agent._internal.logs import logger
from agora_agent.conf import agent_settings
from agora_agent.errors import AgentError
from agora_agent.llm.delivery import notices
from agora_agent.llm.delivery.fallbacks import Fallbacks
from agora_agent.llm.delivery.host_files import ThreadLibrary
from agora_agent.llm.delivery.loader import ThreadFiles
from agora_agent.llm.delivery.pictures import pictures_in
from agora_agent.llm.delivery.plan import ITSELF, FilePlan, Limits, MediaPart, Prompt, RequestPlan
from agora_agent.llm.delivery.planner import plan_request
from agora_agent.llm.delivery.render import RenderedFile, RenderedRequest, Renderer
from agora_agent.llm.delivery.sources import SOURCES, merged
from agora_agent.llm.events import FileDegraded
from agora_agent.llm.job import Job, Journal
from agora_agent.llm.messages import calls_in, question_in, references_in, results_in
from agora_agent.llm.providers.capability_cache import CapabilityCache
from agora_agent.llm.providers.chat_model import ChatModel
from agora_agent.llm.providers.errors import could_not_send, is_refusal, words_of
from agora_agent.llm.providers.limits import kind_of
from agora_agent.schemas.responses import Source


class Delivery:
    """Making one, `plan` and `render` block, unless there are no files."""

    def __init__(self, job: Job, journal: Journal, model: ChatModel) -> None:
        self._job, self._journal, self._model = job, journal, model
        turn = job.turn
        self.cache = CapabilityCache(model.identity, turn.actor.id, turn.thread_id or "", job.stored_facts)
        self._fallbacks = Fallbacks(self.cache)
        rows = [*job.summarized_files, *(file for entry in job.entries for file in entry.files)]
        self.files = ThreadFiles(
            turn.actor, rows, model.target, job.stop, may_fetch=self._fallbacks.may_fetch
        )
        self.library = ThreadLibrary(job, self.files) if agent_settings().files and turn.thread_id else None
        self._renderer = Renderer(self.files)
        # The toolset fills these in: each file tool's own name by the one offered, and their definitions.
        self.tool_names: dict[str, str] = {}
        self.tool_definitions: Sequence[ToolDefinition] = ()
        # Whether the last request offered them, and whether the model has called one in this turn.
        self.offers_tools = self.has_called_tools = False
        # Those that a model with no tools wrote for this turn's question. None until it has been asked.
        self.searches: list[str] | None = None
        # Whether the answer that is being asked for is text, and has its citations checked.
        self.cites = False
        # What the requests that the model began to answer held of each file.
        self.sources: list[Source] = []
        questions = [entry for entry in job.entries if entry.role == "user"]
        self._just_attached = {file.id for entry in questions[-1:] for file in entry.files}
        # A person is told a thing once for each model, unless they attach the file again.
        told = (
            notice for entry in job.entries if entry.model_key == job.model_key for notice in entry.notices
        )
        self._told = {_gist(notice) for notice in told if notice["mediaId"] not in self._just_attached}
        # Of the last request: its files, and what comes true once the model answers it.
        self._last: Sequence[RenderedFile] = ()
        self._pending_notices: list[dict[str, str]] = []
        self._pending_sources: list[Source] = []
        # By media id: the parts that the model has answered about, and the files that tool results quote.
        self._shown: defaultdict[str, set[MediaPart]] = defaultdict(set)
        self._quoted: set[str] = set()
        self._unanswered: set[str] = set()

    @property
    def calls_tools(self) -> bool | None:
        """None until the model has called one, or refused them."""
        if not self.tool_names or self._fallbacks.current.without_tools:
            return False
        return self._model.calls_tools(self.cache)

    @property
    def documents_sent(self) -> list[str]:
        """The names of the last request's document parts, which a provider's citations count."""
        parts = ((file.plan.file.name, part) for file in self._last for part in file.media)
        return [name for name, part in parts if kind_of(part.content_type) == "file"]

    def plan(self, messages: Sequence[pai.ModelMessage], tokens: Sequence[int], room: int) -> RequestPlan:
        """`tokens` is what each message costs but for its files."""
        by_id, prompts = self.files.by_id, []
        if self.library:
            self.library.include(key for message in messages for key, _ in references_in(message.parts))
        for message, own in zip(messages, tokens, strict=True):
            if isinstance(message, pai.ModelResponse):
                prompts.append(Prompt(tokens=own))
                self._unanswered.clear()
            else:
                files = [(by_id[key], view) for key, view in references_in(message.parts) if key in by_id]
                prompts.append(Prompt(files, own, question_in(message)))
                self._unanswered.update(file.media.id for file, _ in files)
        self.files.load(file.media.id for prompt in prompts for file, _ in prompt.files)
        # Attaching a file again gives it another chance.
        while self._just_attached:
            self._fallbacks.forget(self._just_attached.pop())
        if self.has_called_tools and self.calls_tools is None:
            self.cache.set("everyone", "tools", True)
        known = self.calls_tools
        if self.library and known is False:
            self.library.include_all()
        for file in by_id.values():
            file.restriction = self._fallbacks.restriction(file.media.id)
        tools = {} if known is False else {own: name for name, own in self.tool_names.items()}
        target, costs = self.files.target, self.files.costs
        limits = Limits(
            target,
            costs,
            room,
            tools,
            bool(known),
            self.tool_definitions,
            prefers_queries=self._job.allow_partial,
        )
        unsearched = self.library.unsearched(known) if self.library else ()
        return plan_request(prompts, [file for key, file in by_id.items() if key not in unsearched], limits)

    def needs_searches(self, plan: RequestPlan) -> bool:
        is_due = self.searches is None and self._job.allow_partial and not plan.limits.tools
        return bool(is_due and plan.passage_tokens and plan.questions[0].strip())

    def render(
        self, plan: RequestPlan, messages: Sequence[pai.ModelMessage], summarized: Collection[str]
    ) -> RenderedRequest:
        """`summarized` are the ids of the files whose messages the summary covers."""
        rendered = self._renderer.render(plan, self.searches or ())
        self._last, self._pending_notices = rendered.files, self._notices(rendered.plan, set(summarized))
        noted = (result.metadata for result in results_in(messages) if isinstance(result.metadata, dict))
        quoted = [source for each in noted for source in each.get(SOURCES, ())]
        self._quoted.update(source["mediaId"] for source in quoted)
        self._pending_sources = merged([*self.sources, *(file.source for file in self._last), *quoted])
        # Once called they stay, as some providers refuse a history with calls to unknown tools.
        self.offers_tools = bool(plan.limits.tools) and (
            rendered.plan.needs_tools(self.files.by_id.values())
            or any(call.tool_name in self.tool_names for call in calls_in(messages))
        )
        self.require_read(self.tool_names.values() if self.offers_tools else ())
        return rendered

    def heard(self) -> None:
        """Only at its first word is it known which request the model answers."""
        while self._pending_notices:
            self._told.add(_gist(notice := self._pending_notices.pop(0)))
            self._journal.emit(FileDegraded(notice))
        if self._pending_sources:
            self.sources, self._pending_sources = self._pending_sources, []
            self._journal.note_sources(self.sources)

    def succeeded(self) -> None:
        self._fallbacks.passed(self._last)
        for file in self._last:
            self._shown[file.id].update(file.plan.media)

    def retry(self, error: BaseException) -> bool:
        """After an attempt that failed before any output: whether to render and send again."""
        urls = [part.url for file in self._last for part in file.media]
        if not (is_refusal(error) or (urls and could_not_send(error, has_urls=any(urls)))):
            return False
        # Only a server can object to the tools.
        is_trial = is_refusal(error) and self.offers_tools and self.calls_tools is None
        words = words_of(getattr(error, "body", ""))
        if retrying := self._fallbacks.advance(self._last, self._unanswered, words, is_trial):
            logger.warning("The provider refused a request, so its files go another way: %s", error)
        return retrying

    def require_read(self, tools: Collection[str] = ()) -> None:
        """For `ask`: raises if the model lacks a file or pages of it that none of `tools` may yet give."""
        attached = (file.plan for file in self._last if not (self._job.allow_partial or file.plan.is_excerpt))
        if unread := [plan for plan in attached if self._is_unread(plan, set(tools))]:
            listed = " ".join(f"{plan.file.name}: {plan.reason}" for plan in unread)
            details = {"notices": [plan.as_notice() for plan in unread]}
            raise AgentError(
                "attachment_unread", f"The model did not get all of the files. {listed}", details=details
            )

    def _is_unread(self, plan: FilePlan, tools: set[str]) -> bool:
        file, seen = plan.file, self._shown[plan.file.media.id]
        if any(each.is_unread or each == file.text_failure for each in plan.notices):
            return True
        scans = {part for part in pictures_in(file) if part.is_scan} - seen - set(plan.media)
        if ITSELF in plan.media:
            # The provider sees the file's pages, and not the files inside it.
            scans = {part for part in scans if not part.is_scanned_page}
        if scans and "view_file" not in tools:
            return True
        # A model that calls the tools chooses what it reads.
        is_looked_at = seen - set(plan.media) or file.media.id in self._quoted
        may_be_looked_at = any(tools.intersection(each.tools) for each in plan.notices)
        return plan.form in ("overview", "placeholder") and not (is_looked_at or may_be_looked_at)

    def _notices(self, plan: RequestPlan, summarized: set[str]) -> list[dict[str, str]]:
        """One for each file that the model gets whole in no message, unless the person has had it."""
        latest = {each.file: each for each in plan.attached}
        absent = [
            FilePlan(file, notices=[notices.SUMMARIZED if media_id in summarized else notices.LEFT_OUT])
            for media_id, file in self.files.by_id.items()
            if file not in latest and media_id not in self.files.shared
        ]
        whole = {each.file for each in plan.attached if not each.notices}
        lacking = (each.as_notice() for each in (*absent, *latest.values()) if each.file not in whole)
        found = [*lacking, *(self.library.notices if self.library else ())]
        return [notice for notice in found if _gist(notice) not in self._told]


def _gist(notice: Mapping[str, Any]) -> tuple[str, str]:
    return notice["mediaId"], notice["reason"]
