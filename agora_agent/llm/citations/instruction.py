"""What the model is asked, in the same words on every turn."""

from collections.abc import Iterable

from agora_agent.conf import agent_settings
from agora_agent.llm.delivery.plan import FileFacts

_INSTRUCTION = (
    "When you state something from a file, cite it right after the statement, in this form: "
    '[terms.pdf, page 3: "a few words, copied exactly"]. Give the name of the file, and its page, slide, '
    "sheet, line or time if that is shown. Put no citations in code, or in data that you are asked to write."
)


def instruction_for(files: Iterable[FileFacts]) -> str:
    """A picture has no words to quote."""
    return _INSTRUCTION if agent_settings().citations and any(file.kind != "image" for file in files) else ""
