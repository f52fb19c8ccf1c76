from pydantic_ai.messages import ToolReturn

from agora_agent.documents.compare import report
from agora_agent.documents.fitting import delimited
from agora_agent.llm.delivery.sources import SOURCES, source_of
from agora_agent.llm.file_tools.context import ToolContext, document_of
from agora_agent.llm.job import DISPLAY


def compare_files(context: ToolContext, a: str, b: str, start: int = 1) -> ToolReturn:
    """List the sentences and table rows that differ between two attached files, each with its place in both.

    Args:
        a: The older file's name, as it was shown.
        b: The newer file's name.
        start: The number of the first change to list, to go on with a long list.
    """
    with context.opened(a) as old:
        before = document_of(old)
        _ = before.text  # Read here, so that a failure is put down to this file.
        with context.opened(b) as new:
            summary, changes, notes = report(
                before, document_of(new), max(1, start), context.limit, context.count
            )
    listed = [delimited(f"a: {old.name}; b: {new.name}", changes)] if changes else []
    sources = [source_of(old, "excerpts"), source_of(new, "excerpts")]
    metadata = {SOURCES: sources, DISPLAY: {"notes": [summary]}}
    return ToolReturn("\n".join([summary, *listed, *notes]), metadata=metadata)
