"""Load, plan and render, for each request of one turn. It blocks, so call it on a thread."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pydantic_ai import messages as pai

from agora_agent._internal.logs import logger
from agora_agent.conf import agent_settings
from agora_agent.documents import PDF, Contents
from agora_agent.errors import AgentError
from agora_agent.llm.delivery import notices
from agora_agent.llm.delivery.fallbacks import Fallbacks
from agora_agent.llm.delivery.host_files import ThreadLibrary
from agora_agent.llm.delivery.load import ThreadFiles
from agora_agent.llm.delivery.pictures import pictures_in
from agora_agent.llm.delivery.plan import ITSELF, FilePlan, Limits, MediaPart, Prompt, RequestPlan
from agora_agent.llm.delivery.planner import plan_request
from agora_agent.llm.delivery.render import RenderedFile, RenderedRequest, Renderer
from agora_agent.llm.delivery.sources import SOURCES
from agora_agent.llm.job import Job
from agora_agent.llm.messages import question_in, references_in, results_in
from agora_agent.llm.providers.capability_cache import CapabilityCache
from agora_agent.llm.providers.chat_model import ChatModel
from agora_agent.llm.providers.errors import could_not_send, is_refusal, words_of
from agora_agent.llm.providers.limits import kind_of

# A model that is shown two files longer than this still misses changes between them.
_TOKENS_TO_COMPARE = 2000
_LINES_TO_COUNT = 200


class Delivery:
    """With no files, nothing here blocks."""

    def __init__(self, job: Job, model: ChatModel) -> None:
        rows = [*job.summarized_files, *(file for entry in job.entries for file in entry.files)]
        self.cache = CapabilityCache(
            model.identity, job.turn.actor.id, job.turn.thread_id or "", job.stored_facts
        )
        self._fallbacks = Fallbacks(self.cache)
        self.files = ThreadFiles(
            job.turn.actor, rows, model.target, job.stop, may_fetch=self._fallbacks.may_fetch
        )
        has_library = agent_settings().files and job.turn.thread_id
        self.library = ThreadLibrary(job, self.files) if has_library else None
        # The toolset fills these in: each file tool's own name by the one offered, and their cost.
        self.tool_names: dict[str, str] = {}
        self.tool_tokens = 0
        # Whether the last request offered them, and whether the model has called one in this turn.
        self.offers_tools = self.has_called_tools = False
        # Those that a model with no tools wrote for this turn's question. None until it has been asked.
        self.searches: list[str] | None = None
        # Whether the answer that is being asked for is text, and has its citations checked.
        self.cites = False
        self._allow_partial = job.allow_partial
        self._model, self._renderer = model, Renderer(self.files)
        questions = [entry for entry in job.entries if entry.role == "user"]
        self._just_attached = {file.id for entry in questions[-1:] for file in entry.files}
        # A person is told a thing once for each model, unless they attach the file again.
        told = (
            notice for entry in job.entries if entry.model_key == job.model_key for notice in entry.notices
        )
        self._told = {_gist(notice) for notice in told if notice["mediaId"] not in self._just_attached}
        self._last: Sequence[RenderedFile] = ()
        # By media id, the media parts of the requests that were answered.
        self._shown: defaultdict[str, set[MediaPart]] = defaultdict(set)
        # The files that tool results quote: in the last request, and in any that was answered.
        self._quoted: set[str] = set()
        self._read: set[str] = set()
        self._unanswered: set[str] = set()

    @property
    def calls_tools(self) -> bool | None:
        """None until the model has called one, or refused them."""
        if not self.tool_names or self._fallbacks.current.without_tools:
            return False
        return calls_tools(self._model, self.cache)

    @property
    def documents_sent(self) -> list[str]:
        """The names of the last request's document parts, which a provider's citations count."""
        parts = ((file.plan.file.name, part) for file in self._last for part in file.media)
        return [name for name, part in parts if kind_of(part.content_type) == "file"]

    def plan(self, messages: Sequence[pai.ModelMessage], tokens: Sequence[int], room: int) -> RequestPlan:
        """`tokens` is what each message costs but for its files."""
        by_id, prompts = self.files.by_id, []
        if self.library:
            self.library.include(key for message in messages for key, _ in references_in(message))
        for message, own in zip(messages, tokens, strict=True):
            if isinstance(message, pai.ModelResponse):
                prompts.append(Prompt(tokens=own))
                self._unanswered.clear()
            else:
                files = [(by_id[key], view) for key, view in references_in(message) if key in by_id]
                prompts.append(Prompt(files, own, question_in(message)))
                self._unanswered.update(file.media.id for file, _ in files)
        self.files.load(file.media.id for prompt in prompts for file, _ in prompt.files)
        # Attaching a file again gives it another chance.
        while self._just_attached:
            self._fallbacks.forget(self._just_attached.pop())
        if self.library and self.calls_tools is False:
            self.library.include_all()
        for file in by_id.values():
            file.restriction = self._fallbacks.restriction(file.media.id)
        if self.has_called_tools and self.calls_tools is None:
            self.cache.set("everyone", "tools", True)
        known = self.calls_tools
        tools = {} if known is False else {own: name for name, own in self.tool_names.items()}
        limits = Limits(
            self.files.target,
            self.files.costs,
            room,
            tools,
            bool(known),
            self.tool_tokens,
            self._allow_partial,
        )
        unsearched = self.library.unsearched(known) if self.library else ()
        return plan_request(prompts, [file for key, file in by_id.items() if key not in unsearched], limits)

    def needs_searches(self, plan: RequestPlan) -> bool:
        is_due = self.searches is None and self.calls_tools is False
        return bool(is_due and plan.passage_tokens and plan.questions[0].strip())

    def render(self, plan: RequestPlan, messages: Sequence[pai.ModelMessage]) -> RenderedRequest:
        rendered = self._renderer.render(plan, self.searches or ())
        self._last = rendered.files
        noted = (result.metadata for result in results_in(messages) if isinstance(result.metadata, dict))
        self._quoted = {source["mediaId"] for each in noted for source in each.get(SOURCES, ())}
        # Once called they stay, as some providers refuse a history with calls to unknown tools.
        called = (p.tool_name for m in messages for p in m.parts if isinstance(p, pai.ToolCallPart))
        self.offers_tools = bool(plan.limits.tools) and (
            self._needs_tools(rendered.plan) or not self.tool_names.keys().isdisjoint(called)
        )
        return rendered

    def news(self, plan: RequestPlan, summarized: Collection[str]) -> list[dict[str, str]]:
        """A notice for each file that the model gets whole in no message, unless the person has had it."""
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

    def require_read(self, *, is_final: bool) -> None:
        """Raises if the model lacks a file or pages of it. Until it `is_final`, a tool may yet give them."""
        tools = set(self.tool_names.values() if self.offers_tools and not is_final else ())
        attached = (file.plan for file in self._last if not file.plan.is_excerpt)
        if unread := [plan for plan in attached if self._is_unread(plan, tools)]:
            listed = " ".join(f"{plan.file.name}: {plan.reason}" for plan in unread)
            details = {"notices": [plan.as_notice() for plan in unread]}
            raise AgentError(
                "attachment_unread", f"The model did not get all of the files. {listed}", details=details
            )

    def _is_unread(self, plan: FilePlan, tools: set[str]) -> bool:
        """`tools` are those that the model may still call."""
        file, seen = plan.file, self._shown[plan.file.media.id]
        if any(each.is_unread or each == file.text_failure for each in plan.notices):
            return True
        if "view_file" not in tools:
            # A provider reads the pages of a file that goes as itself, and not the files inside it.
            scans = {
                p for p in pictures_in(file) if p.is_scan and not (p.is_scanned_page and ITSELF in plan.media)
            }
            if scans - seen - set(plan.media):
                return True
        if plan.form not in ("overview", "placeholder") or any(
            tools & set(each.tools) for each in plan.notices
        ):
            return False
        # A model that calls the tools chooses what it reads.
        return not (seen - set(plan.media) or file.media.id in self._read)

    def told(self, notice: Mapping[str, Any]) -> None:
        self._told.add(_gist(notice))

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

    def succeeded(self) -> None:
        self._fallbacks.passed(self._last)
        for file in self._last:
            self._shown[file.id].update(file.plan.media)
        self._read |= self._quoted

    def _needs_tools(self, plan: RequestPlan) -> bool:
        offered = plan.limits.tools.keys()
        whole = {p.file for p in plan.attached if all(offered.isdisjoint(each.tools) for each in p.notices)}
        # Even where a PDF goes whole, small print or a chart may need a closer look.
        if "view_file" in offered:
            whole = {file for file in whole if file.media.content_type != PDF}
        long = sum(bool(file.contents and file.contents.tokens > _TOKENS_TO_COMPARE) for file in whole)
        return long > 1 or any(
            not file.failure and (file not in whole or _is_countable(file.contents))
            for file in self.files.by_id.values()
        )


def _is_countable(contents: Contents | None) -> bool:
    """A model miscounts rows and lines, even those that it sees."""
    return bool(contents and (contents.tables or contents.lines > _LINES_TO_COUNT))


def calls_tools(model: ChatModel, cache: CapabilityCache) -> bool | None:
    known = model.calls_tools
    return (cache.get("everyone", "tools") or cache.get("actor", "tools")) if known is None else known


def _gist(notice: Mapping[str, Any]) -> tuple[str, str]:
    return notice["mediaId"], notice["reason"]
