"""A thread's summary: written by the model from placeholders, then a list of files made by code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic_ai import messages as pai

from agora_agent.documents.fitting import cut_to_tokens
from agora_agent.llm.agent.metering import Meter
from agora_agent.llm.delivery.loader import ThreadFiles
from agora_agent.llm.job import Job, Journal
from agora_agent.llm.messages import references_in, text_of
from agora_agent.llm.providers.costs import Costs

_INSTRUCTIONS = (
    "Summarize the conversation below in at most {words} words, for an assistant who will continue it. "
    "Keep facts, figures, decisions, what tools did, and open questions. Files appear as placeholders such "
    "as [image: name]: keep their names and what was said about them. Write only the summary."
)
_HEADING = "Summary of the earlier conversation:"
_CUT = " (The summary is cut short here.)"
_MAX_LISTED_FILES = 40
_RESULT_TOKENS = 500


@dataclass
class Exchange:
    """A user's message and its answer. Kept or summarized whole, so no call loses its result."""

    messages: list[pai.ModelMessage]
    # The position of the stored message before it.
    after: int


class Summary:
    def __init__(self, job: Job, journal: Journal, files: ThreadFiles, meter: Meter) -> None:
        self._job, self._journal, self._meter = job, journal, meter
        self._files, self._costs = files.by_id, files.costs
        self.text = job.summary
        # The last position that this run has added to it.
        self.through = 0

    @property
    def media_ids(self) -> list[str]:
        """Of the messages that it covers, newest first."""
        covered = (
            file for entry in self._job.entries if entry.position <= self.through for file in entry.files
        )
        return list(dict.fromkeys(file.id for file in [*self._job.summarized_files, *covered][::-1]))

    def cost_of(self, text: str) -> int:
        """Of a message that names files and carries none."""
        return self._costs.of_prose(text) + self._costs.of_message([]) + 1 if text else 0

    def as_text(self, budget: int) -> str:
        return (
            f"{_HEADING}\n{self._fitted(budget)}\n\n{self._file_list(budget)}".rstrip() if self.text else ""
        )

    async def extend(self, exchanges: Sequence[Exchange], end: int, budget: int) -> None:
        """`end` is their last position. Each call stays inside the window, and is stored before the next."""
        instructions = _INSTRUCTIONS.format(words=max(20, _text_tokens(budget) // 2))
        text, chunks = self.text, self._chunks(exchanges, end, budget, instructions)
        for through, transcript in await self._job.off_loop(lambda: list(chunks)):
            so_far = await self._job.off_loop(self._fitted, budget, text)
            prompt = f"{_HEADING}\n{so_far}\n\nIt went on:\n{transcript}" if so_far else transcript
            if not (written := await self._meter.ask("summary", instructions, prompt)):
                raise ValueError("The model wrote an empty summary.")
            text = await self._job.off_loop(self._fitted, budget, written)
            if through is not None:
                await self._journal.save_summary(text, through)
                self.text, self.through = text, through

    def _fitted(self, budget: int, text: str | None = None) -> str:
        """A model may write more than it was asked to, or have had a larger window."""
        text, limit = self.text if text is None else text, _text_tokens(budget)
        if self._costs.of_prose(text) <= limit:
            return text
        return cut_to_tokens(text, limit - self._costs.of_prose(_CUT) - 1, self._costs.of_prose) + _CUT

    def _chunks(
        self, exchanges: Sequence[Exchange], end: int, budget: int, instructions: str
    ) -> Iterator[tuple[int | None, str]]:
        """Each with the last position that it completes, or None where it ends inside an exchange."""
        room = budget - self.cost_of(instructions) - summary_reserve(budget, self._costs)
        lines: list[str] = []
        used, through = 0, None
        for exchange, last in zip(exchanges, [*(later.after for later in exchanges[1:]), end], strict=True):
            own = [cut_to_tokens(line, room - 2, self._costs.of_prose) for line in self._lines(exchange)]
            costs = [self._costs.of_prose(f"{line}\n\n") for line in own]
            for index, (line, cost) in enumerate(zip(own, costs, strict=True)):
                if lines and used + (cost if index else sum(costs)) > room:
                    yield through, "\n\n".join(lines)
                    lines, used = [], 0
                lines.append(line)
                used, through = used + cost, None
            through = last
        yield through, "\n\n".join(lines)

    def _lines(self, exchange: Exchange) -> Iterator[str]:
        for part in (part for message in exchange.messages for part in message.parts):
            if isinstance(part, pai.UserPromptPart):
                # Files first, so that cutting a very long message does not lose them.
                files = (self._files.get(media_id) for media_id, _ in references_in([part]))
                yield " ".join(["user:", *(file.label for file in files if file), text_of(part)]).rstrip()
            elif isinstance(part, pai.TextPart):
                yield f"assistant: {part.content}"
            elif isinstance(part, pai.ToolCallPart):
                yield f"assistant called: {text_of(part)}"
            elif isinstance(part, pai.ToolReturnPart):
                result = cut_to_tokens(text_of(part), _RESULT_TOKENS, self._costs.of_prose)
                yield f"{part.tool_name} gave: {result}"

    def _file_list(self, budget: int) -> str:
        newest_first = self.media_ids
        names = [self._files[media_id].label for media_id in newest_first[:_MAX_LISTED_FILES]]
        while names and self._costs.of_prose(", ".join(names)) > _list_tokens(budget):
            names.pop()
        return _files_line(len(newest_first), names[::-1]) if newest_first else ""


def summary_reserve(budget: int, costs: Costs) -> int:
    """The most that a summary costs as a message."""
    frame = costs.of_message([_HEADING, "\n", _files_line(10**5, []), ""]) + 1
    return _text_tokens(budget) + _list_tokens(budget) + frame


def _text_tokens(budget: int) -> int:
    return min(budget // 10, 1500)


def _list_tokens(budget: int) -> int:
    return min(budget // 20, 600)


def _files_line(count: int, names: Sequence[str]) -> str:
    which = f"the last {len(names)} of {count}" if len(names) < count else f"{count} in all"
    return f"Files attached in that part, no longer shown ({which}): {', '.join(names)}"
