"""Asks a model that calls no tools what to search its files for."""

import re

from agora_agent._internal.logs import logger
from agora_agent.documents.fitting import cut_to_tokens, delimited, end_within_tokens
from agora_agent.documents.overview import outline_of
from agora_agent.documents.passages import MAX_SEARCHES
from agora_agent.llm.agent.metering import Meter
from agora_agent.llm.concurrency import Stopped
from agora_agent.llm.delivery.plan import RequestPlan
from agora_agent.llm.job import Job

_WRITE_SEARCHES = (
    "The user's files will be searched by keyword. Write up to three searches "
    "that would find what the last message needs, one to a line, and nothing else. A search is a few words "
    "that the passage would hold, in the file's own language. Word each differently. "
    "Do not answer the message."
)
# A small model does what it was told last, and would otherwise copy the list of files.
_LAST_WORDS = "Now write three short keyword searches for that message, one to a line."
# Small models number their lines, or introduce them.
_LIST_MARK = re.compile(r"^\s*(?:[-*•]|(?:search|query)?\s*\d[.):])\s+", re.IGNORECASE)
_MAX_SEARCH_CHARS = 300
# For the list of files, and for each of the last two questions.
_PART_TOKENS, _MAX_LISTED, _MAX_OUTLINES = 600, 20, 3


def _prompt(plan: RequestPlan) -> str:
    """A file's headings show its language and its terms."""
    count, limit = plan.limits.costs.of_text, min(_PART_TOKENS, plan.limits.room // 4)
    files = [
        f"{file.name}\n{outline_of(file.contents, limit // (_MAX_OUTLINES + 1), count)}".strip()
        if file.contents and number < _MAX_OUTLINES
        else file.name
        for number, file in enumerate(sorted(plan.searched, key=lambda each: not each.contents)[:_MAX_LISTED])
    ]
    parts = [delimited("the files", cut_to_tokens("\n".join(files), limit, count))]
    for label, text in reversed([*zip(("Last message", "Earlier message"), plan.questions, strict=False)]):
        # A long message usually has its question at one end.
        start = cut_to_tokens(text, limit // 2, count)
        parts.append(f"{label}: {start}{end_within_tokens(text[len(start) :], limit // 2, count)}")
    return "\n\n".join([*parts, _LAST_WORDS])


async def write_searches(job: Job, meter: Meter, plan: RequestPlan) -> list[str]:
    """The question is searched as well, so a failure costs little."""
    try:
        reply = await meter.ask("search", _WRITE_SEARCHES, await job.off_loop(_prompt, plan))
    except Stopped:
        raise
    except Exception as error:
        logger.warning("The model wrote no searches, so only the question is searched: %s", error)
        return []
    lines = (_LIST_MARK.sub("", line).strip() for line in reply.splitlines())
    searches = [line[:_MAX_SEARCH_CHARS] for line in lines if line and line[-1] != ":" and "```" not in line]
    return searches[:MAX_SEARCHES]
