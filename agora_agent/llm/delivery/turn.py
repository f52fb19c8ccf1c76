"""Everything that one turn asks about its files. It blocks, so call it on a thread. Slow to import."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from logging import getLogger
from typing import Any

from pydantic_ai import messages as pai
from pydantic_ai.toolsets import AbstractToolset

from agora_agent._internal.database import release_connections
from agora_agent._internal.redaction import describe
from agora_agent.conf import agent_settings
from agora_agent.documents import PDF
from agora_agent.llm.delivery import prompts, reasons
from agora_agent.llm.delivery.attached import ThreadFiles
from agora_agent.llm.delivery.fallbacks import Rung, ladder
from agora_agent.llm.delivery.learning import Learned
from agora_agent.llm.delivery.rendering import Rendering
from agora_agent.llm.delivery.sent import SentFile, notice, notices_for
from agora_agent.llm.failures import could_not_send, is_refusal, words_of
from agora_agent.llm.file_tools.tools import FileTools
from agora_agent.llm.file_tools.toolset import WithFileTools
from agora_agent.llm.loop import Stop
from agora_agent.llm.targets import ChatModel
from agora_agent.models import Media
from agora_agent.values import Actor

logger = getLogger("agora_agent")


@dataclass(frozen=True)
class Rendered:
    messages: list[pai.ModelMessage]
    files: list[SentFile]
    # Those that the person has not had yet.
    notices: list[dict[str, str]]
    # File tools that this attempt must not offer.
    hidden_tools: frozenset[str]
    # Defaults for this attempt's model settings.
    settings: dict[str, Any]


class Delivery:
    """`files` are all of the thread's, oldest first. `told` are the notices on this model's earlier answers.

    With no files, nothing here blocks.
    """

    def __init__(
        self,
        actor: Actor,
        model: ChatModel,
        files: Sequence[Media],
        *,
        scope: str = "",
        told: Iterable[Mapping[str, Any]] = (),
        stop: Stop | None = None,
    ) -> None:
        self._model = model
        self._files = ThreadFiles(actor, files, model.target, stop or Stop())
        self._learned = Learned(model.identity, scope)
        self._told_before = {_gist(each) for each in told}
        self._told_now: set[tuple[str, str]] = set()
        self.tool_names: dict[str, str] = {}
        self._last = Rendered([], [], [], frozenset(), {})
        self._new: set[str] = set()
        self._refused: list[SentFile] = []
        self._before_refusal = Rung()
        # None until this request has been refused.
        self._rungs: list[Rung] | None = None

    @property
    def has_files(self) -> bool:
        return bool(self._files.by_id)

    def add(self, media: Media) -> None:
        self._files.add(media)

    def label(self, media_id: str) -> str:
        return self._files.by_id[media_id].label

    def with_file_tools(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        if not agent_settings().file_tools:
            return toolset
        tools = FileTools(self._files, self._model.target, self._learned.saw_a_tool_call)
        return WithFileTools(toolset, tools, self.tool_names)

    def costs(self, messages: Sequence[pai.ModelMessage], room: int) -> list[int]:
        """`room` is the most tokens that one message may take."""
        try:
            return self._rendering(messages, room).costs()
        finally:
            self._release()

    def render(self, messages: Sequence[pai.ModelMessage], room: int, budget: int | None = None) -> Rendered:
        try:
            sent, files = self._rendering(messages, room).messages(room if budget is None else budget)
        finally:
            self._release()
        answered = max((i for i, m in enumerate(messages) if isinstance(m, pai.ModelResponse)), default=-1)
        self._new = set(prompts.media_ids_in(messages[answered + 1 :]))
        offers_tools = self._calls_tools is not False and self._needs_tools(messages, files)
        hidden = frozenset(() if offers_tools else self.tool_names)
        self._last = Rendered(sent, files, self._notices(messages, files), hidden, self._settings(files))
        return self._last

    def retry(self, error: BaseException) -> bool:
        """After an attempt that failed before any output: whether to render and send again."""
        files, learned = self._last.files, self._learned
        urls = [part.url for file in files for part in file.natives]
        if not (is_refusal(error) or (urls and could_not_send(error, has_urls=any(urls)))):
            return False
        if self._rungs is None:
            self._refused, self._before_refusal = files, learned.rung
            is_trial = self._calls_tools is None and bool(self.tool_names) and not self._last.hidden_tools
            self._rungs = ladder(files, self._new, words_of(getattr(error, "body", "")), is_trial)
        if not self._rungs:
            self._rungs, learned.rung = None, self._before_refusal
            return False
        rung = self._rungs.pop(0)
        learned.rung = Rung(
            rung.inline, rung.without_tools or self._before_refusal.without_tools, rung.restraints
        )
        logger.warning("The provider refused a request, so its files go another way: %s", describe(error))
        return True

    def succeeded(self) -> None:
        if self._rungs is not None:
            self._learned.passed(self._refused, self._last.files)
            self._rungs = None
        self._told_now.update(map(_gist, self._last.notices))
        self._learned.save()

    @property
    def _calls_tools(self) -> bool | None:
        if not self.tool_names or self._learned.rung.without_tools:
            return False
        known = self._model.calls_tools
        return self._learned.calls_tools if known is None else known

    def _rendering(self, messages: Sequence[pai.ModelMessage], room: int) -> Rendering:
        if self.has_files:
            self._learned.load(attached_again=_just_attached(messages))
        with_passages = self.has_files and not self._calls_tools
        return Rendering(
            messages, self._files, self._model.target, self._learned, room, with_passages=with_passages
        )

    def _release(self) -> None:
        # A host's store or RESOLVE_URL may have used the ORM.
        if self.has_files:
            release_connections()

    def _needs_tools(self, messages: Sequence[pai.ModelMessage], files: Sequence[SentFile]) -> bool:
        """Once called they stay, as some providers refuse a history with calls to unknown tools."""
        whole = {
            file.media.id
            for file in files
            if not file.is_excerpt and (file.shortfall is None or file.shortfall.code not in _IN_REACH)
        }
        calls = (part for message in messages for part in message.parts if isinstance(part, pai.ToolCallPart))
        return any(
            not file.failure and (key not in whole or (file.contents and file.contents.tables))
            for key, file in self._files.by_id.items()
        ) or any(call.tool_name in self.tool_names for call in calls)

    def _notices(
        self, messages: Sequence[pai.ModelMessage], files: Sequence[SentFile]
    ) -> list[dict[str, str]]:
        held = {file.media.id for file in files if not file.is_excerpt}
        gone = [file.media for key, file in self._files.by_id.items() if key not in held]
        notices = [notice(media, reasons.SUMMARIZED) for media in gone] + notices_for(files)
        just_attached = _just_attached(messages) if notices else set()
        return [
            each
            for each in notices
            if _gist(each) not in self._told_now
            and (each["mediaId"] in just_attached or _gist(each) not in self._told_before)
        ]

    def _settings(self, files: Sequence[SentFile]) -> dict[str, Any]:
        has_pdf = any(part.content_type == PDF for file in files for part in file.natives)
        # Without it, Claude on Bedrock reads a PDF's text and not its pictures.
        return (
            {"citations": True}
            if has_pdf and self._model.model.profile.get("bedrock_supports_citations")
            else {}
        )


# The shortfalls that a tool can make up for.
_IN_REACH = ("truncated", "no_room", "request_full", "scan", "incomplete", "too_large")


def _gist(notice: Mapping[str, Any]) -> tuple[str, str]:
    return notice["mediaId"], notice["reason"]


def _just_attached(messages: Sequence[pai.ModelMessage]) -> set[str]:
    asked, _ = next(prompts.questions_in(messages), (0, ""))
    return set(prompts.media_ids_in(messages[asked : asked + 1]))
