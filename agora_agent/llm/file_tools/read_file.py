from pydantic_ai.messages import ToolReturn

from agora_agent.documents.fitting import delimited
from agora_agent.llm.delivery.notices import numbered
from agora_agent.llm.delivery.pictures import pictures_in
from agora_agent.llm.delivery.sources import SOURCES, source_of
from agora_agent.llm.file_tools.context import ToolContext, document_of

# For the heading, the tags and the notes.
_FRAME_TOKENS = 130


def read_file(
    context: ToolContext, file: str, pages: str | int | None = None, lines: str | int | None = None
) -> ToolReturn:
    """Read part of an attached file as text. With neither pages nor lines, it is read from its start.

    Args:
        file: The file's name, as it was shown.
        pages: Pages, slides or sheets, such as "300" or "300-302".
        lines: Lines, such as "75990-76001".
    """
    with context.opened(file) as found:
        document = document_of(found)
        reading = document.read_within(
            pages or None, lines or None, context.limit - _FRAME_TOKENS, context.count
        )
        source = source_of(found, "excerpts", reading.spans)
    notes, contents = list(reading.notes), document.contents
    read = {page.number for page in contents.pages if any(page.start == start for start, _ in reading.spans)}
    if pictured := [part.page for part in pictures_in(found) if part.page and part.page in read]:
        listed = numbered(contents.unit, pictured)
        notes.append(f"This text lacks what is pictured on {listed}. Use view_file, if you have it.")
    return ToolReturn(
        "\n".join([reading.heading, delimited(found.name, reading.text), *notes]),
        metadata={SOURCES: [source]},
    )
