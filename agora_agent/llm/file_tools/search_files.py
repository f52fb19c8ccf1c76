from pydantic import TypeAdapter
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ToolReturn

from agora_agent.documents.fitting import cut_to_tokens, delimited
from agora_agent.documents.passages import MAX_SEARCHES, Selection
from agora_agent.llm.delivery.search import FileCollection
from agora_agent.llm.delivery.sources import SOURCES, source_of
from agora_agent.llm.file_tools.context import ToolContext
from agora_agent.llm.job import DISPLAY

_QUERIES = TypeAdapter(list[str])
_MAX_NOTES = 5
_MORE = "Only the best are shown. For others add words, quote a phrase or name a file."
_NOTHING = "Nothing matches. Try other words, or read the file."


def search_files(context: ToolContext, query: str | list[str], file: str | None = None) -> ToolReturn:
    """Find the passages of the files that best match some words, each with its page or line.

    Args:
        query: Words that the passage would hold, in the file's own language. A "quoted phrase" must match.
            Better, a list of up to three such searches, worded differently.
        file: The name of one file to search. Leave it out to search them all.
    """
    queries, files = _listed(query), context.files
    wanted = [context.named(file)] if file else [each for each in files.by_id.values() if each.may_have_text]
    with FileCollection(files, wanted, files.reopened) as collection:
        found, opened = collection.search(queries), collection.opened
        counts = list(map(collection.count_of, queries))
        frame = context.count("\n".join([*counts, _MORE, *_notes(collection, context)]))
        selection = Selection(context.limit - frame, context.count, collection.guard)
        selection.add_matches(found)
        blocks, sources = [], []
        for document, reading in selection.readings().items():
            with collection.guard(document):
                sources.append(source_of(opened[document], "excerpts", reading.spans))
                blocks.append(delimited(document.name, reading.text))
        hits = [
            {"name": each.document.name, "place": each.place, "text": text.partition("\n")[2]}
            for each, text in selection.chosen.items()
        ]
    if file and (collection.failures or not opened):
        (failure,) = [each.reason for each in collection.failures.values()] or ["It has no text."]
        raise ToolFailed(f"{wanted[0].name}: {failure}")
    notes = _notes(collection, context)
    totals = [collection.rankings[each].passages for each in queries]
    if any(totals):
        blocks += (
            counts if totals == [sum(map(selection.holds, each)) for each in found] else [*counts, _MORE]
        )
    display = {"hits": hits, "notes": notes}
    return ToolReturn(
        "\n".join([*(blocks or [_NOTHING]), *notes]), metadata={DISPLAY: display, SOURCES: sources}
    )


def _listed(query: str | list[str]) -> list[str]:
    if isinstance(query, str):
        # Some models give a list as a string of JSON, whose quotes would make phrases.
        try:
            query = _QUERIES.validate_json(query)
        except ValueError:
            query = [str(query)]
    if not 0 < len(query) <= MAX_SEARCHES:
        raise ToolFailed(f"Give from 1 to {MAX_SEARCHES} searches.")
    return list(dict.fromkeys(query))


def _notes(collection: FileCollection, context: ToolContext) -> list[str]:
    notes = [f"Not searched: {name}: {failure.reason}" for name, failure in collection.failures.items()]
    notes += [
        f"Scanned pages of {name}, which have no text to search: {scans:,}."
        for name, scans in collection.scans.items()
        if scans
    ]
    kept = cut_to_tokens("\n".join(notes[:_MAX_NOTES]), context.limit // 5, context.count).splitlines()
    more = len(notes) - len(kept)
    return [*kept, f"Other files that were not searched, or not whole: {more:,}."] if more > 0 else kept
