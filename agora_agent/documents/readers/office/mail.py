"""An e-mail, whatever file it came from."""

from dataclasses import replace

from agora_agent.documents.blocks import OPEN, Block, Paragraph, Parsed, Part, Source
from agora_agent.documents.embedded import InnerFile, attach
from agora_agent.documents.formats import extension_for
from agora_agent.documents.names import clean_name
from agora_agent.documents.readers.office import asides
from agora_agent.documents.readers.office.conversion import count_in
from agora_agent.documents.readers.office.web import ON_THE_WEB, inline_pictures
from agora_agent.errors import AgentError

MAX_ATTACHMENTS = 100
HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")


def pictures_in(html: str) -> list[InnerFile]:
    found = enumerate(inline_pictures(html), 1)
    return [InnerFile(f"picture {n}{extension_for(kind)}", data, kind) for n, (kind, data) in found]


def encrypted() -> AgentError:
    return AgentError(
        "password_protected",
        "The e-mail is encrypted. Open it, save it as a PDF or as text, and attach that.",
    )


def document(
    source: Source, headers: dict[str, str], body: list[Block], attachments: list[InnerFile]
) -> Parsed:
    lines = [f"{name}: {' '.join(headers[name].split())}" for name in HEADERS if headers.get(name)]
    if attachments:
        lines.append(f"Attachments: {', '.join(' '.join(each.name.split()) for each in attachments)}")
    result = Parsed([Part([Paragraph("\n".join(lines)), *body])])
    result.omissions += asides.left_out(
        count_in(body, OPEN + ON_THE_WEB), "picture", "nothing is fetched from the web"
    )
    attach(
        result, source, [replace(each, name=clean_name(each.name)) for each in attachments[:MAX_ATTACHMENTS]]
    )
    unread = asides.left_out(
        len(attachments[MAX_ATTACHMENTS:]), "attachment", f"only the first {MAX_ATTACHMENTS} are read"
    )
    result.omissions += [replace(each, is_unread=True) for each in unread]
    return result
