"""A thread's summary: written by the model from placeholders, followed by a list of files made by code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agora_agent._internal.database import borrowed_connection
from agora_agent.content import content_part_to_text
from agora_agent.llm.costs import Costs
from agora_agent.llm.delivery.fitting import cut_to_tokens
from agora_agent.llm.delivery.parts import SentMessage, reference_to
from agora_agent.models import Media, MessageMedia, Thread
from agora_agent.runs.caller import Caller
from agora_agent.runs.history import StoredMessage

_INSTRUCTIONS = (
    "Summarize the conversation below in at most {words} words, for an assistant who will continue it. "
    "Keep facts, figures, decisions and open questions. Files appear as placeholders such as [image: name]: "
    "keep their names and what was said about them. Write only the summary."
)
_HEADING = "Summary of the earlier conversation:"
_MAX_LISTED_FILES = 40


@dataclass
class Summary:
    caller: Caller
    costs: Costs

    @property
    def _thread(self) -> Thread:
        return self.caller.history.thread

    @property
    def _budget(self) -> int:
        return self.caller.model.target.budget

    @property
    def _text_tokens(self) -> int:
        return min(self._budget // 10, 1500)

    @property
    def _list_tokens(self) -> int:
        return min(self._budget // 20, 600)

    @property
    def reserve(self) -> int:
        """The most that `as_text` costs as a message."""
        frame = self.cost_of(f"{_HEADING}\n\n\n{_files_line(10**5, [])}\n")
        return self._text_tokens + self._list_tokens + frame

    def cost_of(self, text: str) -> int:
        """Of a message that names files and carries none."""
        return self.costs.of_prose(text) + self.costs.of_message("user", []) + 1 if text else 0

    def as_text(self) -> str:
        if not self._thread.summary_through:
            return ""
        # It may have been written for a model with a larger window.
        text = cut_to_tokens(self._thread.summary, self._text_tokens, self.costs.of_prose)
        return f"{_HEADING}\n{text}\n\n{self._file_list()}".rstrip()

    def extend(self, messages: Sequence[StoredMessage]) -> None:
        """Each call stays inside the window, and its result is stored before the next."""
        instructions = _INSTRUCTIONS.format(words=max(20, self._text_tokens // 2))
        room = self._budget - self.cost_of(instructions) - self.reserve
        for through, transcript in self._chunks(messages, room):
            so_far = cut_to_tokens(self._thread.summary, self._text_tokens, self.costs.of_prose)
            prompt = f"{_HEADING}\n{so_far}\n\nIt went on:\n{transcript}" if so_far else transcript
            self._store(self._ask(instructions, prompt), through)

    def _ask(self, instructions: str, prompt: str) -> str:
        deltas: list[tuple[str, str]] = []
        self.caller.call(
            "summary", instructions, [SentMessage("user", prompt)], lambda *delta: deltas.append(delta)
        )
        summary = "".join(text for kind, text in deltas if kind == "text").strip()
        if not summary:
            raise ValueError("The model wrote an empty summary.")
        return cut_to_tokens(summary, self._text_tokens, self.costs.of_prose)

    def _chunks(self, messages: Sequence[StoredMessage], room: int) -> Iterator[tuple[int, str]]:
        lines: list[str] = []
        used = through = 0
        for message in messages:
            # Files first, so that cutting a very long message does not lose them.
            whole = " ".join([f"{message.role}:", *map(_placeholder, message.files), message.text])
            line = cut_to_tokens(whole, room - 2, self.costs.of_prose)
            cost = self.costs.of_prose(f"{line}\n\n")
            if lines and used + cost > room:
                yield through, "\n\n".join(lines)
                lines, used = [], 0
            lines.append(line)
            used, through = used + cost, message.position
        yield through, "\n\n".join(lines)

    def _store(self, text: str, through: int) -> None:
        thread = self._thread
        with borrowed_connection():
            leased = Thread.objects.filter(pk=thread.pk, active_run_id=self.caller.live.id)
            leased.update(summary=text, summary_through=through)
        thread.summary, thread.summary_through = text, through

    def _file_list(self) -> str:
        covered = MessageMedia.objects.filter(
            message__thread=self._thread, message__position__lte=self._thread.summary_through
        )
        with borrowed_connection():
            count = covered.values("media_id").distinct().count()
            latest = covered.select_related("media").order_by("-message__position", "-position")[
                :_MAX_LISTED_FILES
            ]
            names = (
                list({link.media_id: _placeholder(link.media) for link in latest}.values()) if count else []
            )
        while names and self.costs.of_prose(", ".join(names)) > self._list_tokens:
            names.pop()
        return _files_line(count, names[::-1]) if count else ""


def _placeholder(media: Media) -> str:
    return content_part_to_text(reference_to(media.id, media.name, media.content_type))


def _files_line(count: int, names: Sequence[str]) -> str:
    which = f"the last {len(names)} of {count}" if len(names) < count else f"{count} in all"
    return f"Files attached in that part, no longer shown ({which}): {', '.join(names)}"
