from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ToolReturn

from agora_agent.documents.excerpts import in_turns
from agora_agent.documents.fitting import cut_to_tokens, delimited
from agora_agent.llm.delivery.sources import SOURCES, source_of
from agora_agent.llm.file_tools.context import ToolContext, document_of
from agora_agent.llm.job import DISPLAY

_MAX_HITS = 8
_MAX_SEARCHED_FILES = 50


def search_files(context: ToolContext, query: str, file: str | None = None) -> ToolReturn:
    """Find the passages of the attached files that best match some words, each with its page or line.

    Args:
        query: Words that the passage would hold, in the file's own language.
        file: The name of one file to search. Leave it out to search them all.
    """
    with_text = [
        f
        for f in context.files.by_id.values()
        if f.kind != "image" or f.contents or f.media.text_chars is not None
    ]
    wanted = [context.named(file)] if file else with_text[::-1]
    rankings, notes, files = [], [], {}
    for each in context.files.reopened(wanted[:_MAX_SEARCHED_FILES]):
        try:
            with context.explained(each):
                rankings.append((document := document_of(each)).search(query))
        except ToolFailed as failure:
            if file:
                raise
            notes.append(f"Not searched: {failure.message}")
            continue
        files[document] = each
        if scans := sum(section.has_no_text for section in document.sections):
            notes.append(f"Scanned pages of {each.name}, which have no text to search: {scans:,}.")
    if wanted[_MAX_SEARCHED_FILES:]:
        notes.append(f"Only the newest {_MAX_SEARCHED_FILES} files were searched. Name an older one.")
    note = cut_to_tokens("\n".join(notes), context.limit // 5, context.count)
    found, left = list(in_turns(rankings)), context.limit - context.count(note)
    blocks, hits, sources = list[str](), [], []
    for hit in found[: max(_MAX_HITS, len(rankings))]:
        with context.explained(files[hit.document]):
            block = delimited(hit.document.name, str(hit))
            left -= context.count(block)
            if left < 0 and blocks:
                break
            blocks.append(block)
            sources.append(source_of(files[hit.document], "excerpts", [(hit.start, hit.end)]))
            hits.append({"name": hit.document.name, "place": hit.place, "text": hit.text.strip()})
    if not found:
        blocks.append("Nothing matches. Try other words, or read the file.")
    elif len(found) > len(blocks):
        blocks.append(f"These are the best {len(blocks)}, and more match. Add words, or name a file.")
    display = {"hits": hits, "notes": note.splitlines()}
    return ToolReturn("\n".join([*blocks, note]).strip(), metadata={DISPLAY: display, SOURCES: sources})
