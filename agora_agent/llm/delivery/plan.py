"""What the planner is told of a file, and what it decides."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from agora_agent.content import MediaKind
from agora_agent.documents import PDF, Contents, Region
from agora_agent.documents.recordings import Recording
from agora_agent.llm.delivery.notices import Notice
from agora_agent.llm.providers.costs import Costs
from agora_agent.llm.providers.limits import Target, kind_of
from agora_agent.models import Media, Rendition

if TYPE_CHECKING:
    from pydantic_ai.tools import ToolDefinition

# "attachments" are those of a PDF, with its form data and comments: all that is not printed on its pages.
Text = Literal["", "whole", "overview", "passages", "attachments"]
# A model that is shown two files longer than this still misses changes between them.
_TOKENS_TO_COMPARE = 2000
_LINES_TO_COUNT = 200


def label_for(name: str, content_type: str) -> str:
    """Also sent before a media part, since providers drop file names."""
    return f"[{kind_of(content_type)}: {name}]"


@dataclass(frozen=True)
class MediaPart:
    """What goes in a request as something other than text: the file itself, or a picture from it."""

    page: int | None = None
    # The index of a picture inside the document.
    figure: int | None = None
    region: Region | None = None
    # The time of a video's frame.
    seconds: float | None = None
    name: str = field(default="", compare=False)
    # The file's text says nothing of what it holds.
    is_scan: bool = field(default=False, compare=False)
    by_url: bool = field(default=False, compare=False)

    @property
    def is_scanned_page(self) -> bool:
        return self.is_scan and self.figure is None


ITSELF = MediaPart()


@dataclass(frozen=True)
class Payload:
    """A media part as it is stored, in a type and size that the model takes."""

    rendition: Rendition
    # Blank unless the provider can be expected to fetch it.
    url: str = field(default="", repr=False)


@dataclass(frozen=True)
class Restriction:
    """What a model may get of one file, after its provider refused more."""

    # As a document, audio or video part.
    native: bool = True
    pictures: int | None = None
    whole: bool = True
    shown: bool = True
    by_url: bool = True

    def __and__(self, other: "Restriction") -> "Restriction":
        counts = [count for count in (self.pictures, other.pictures) if count is not None]
        return Restriction(
            self.native and other.native,
            min(counts, default=None),
            self.whole and other.whole,
            self.shown and other.shown,
            self.by_url and other.by_url,
        )


@dataclass(eq=False)
class FileFacts:
    media: Media
    # Unique in its thread.
    name: str
    # Why nothing of it can be sent.
    failure: Notice | None = None
    # None for a file with no text, and where `text_failure` says why.
    contents: Contents | None = None
    text_failure: Notice | None = None
    tokens: int = 0
    # Of a video that could be decoded.
    recording: Recording | None = None
    # Its tables' columns, with their sums.
    table_facts: str = ""
    # The parts that have been made, or why they could not be.
    payloads: dict[MediaPart, Payload | Notice] = field(default_factory=dict)
    restriction: Restriction = Restriction()

    @property
    def kind(self) -> MediaKind:
        return kind_of(self.media.content_type)

    @property
    def may_have_text(self) -> bool:
        """OCR reads the photo of a `FileField`, and one that the model cannot see."""
        return self.kind != "image" or bool(self.contents or self.media.origin or (self.media.pages or 0) > 1)

    @property
    def is_countable(self) -> bool:
        """A model miscounts rows and lines, even those that it sees."""
        return bool(self.contents and (self.contents.tables or self.contents.lines > _LINES_TO_COUNT))

    @property
    def label(self) -> str:
        return label_for(self.name, self.media.content_type)


@dataclass(frozen=True)
class FilePlan:
    """What one file becomes in one request. With neither `text` nor `media`, it is a placeholder."""

    file: FileFacts
    text: Text = ""
    media: Sequence[MediaPart] = ()
    # The first gives the person's notice its code.
    notices: Sequence[Notice] = ()
    # The most that the overview may take or, beside a whole text, the facts of its tables.
    allowance: int = 0
    # Not the file as it was attached, but a view or passages of it.
    is_excerpt: bool = False
    # What the model is told of the notices.
    note: str = ""
    tokens: int = 0

    @property
    def form(self) -> Literal["url", "inline", "text", "pages", "overview", "placeholder"]:
        if self.text == "overview":
            return "overview"
        if ITSELF in self.media:
            return "text" if self.text == "whole" else "url" if self.media[0].by_url else "inline"
        return "pages" if self.media else "text" if self.text else "placeholder"

    @property
    def reason(self) -> str:
        return " ".join(notice.reason for notice in self.notices)

    def as_notice(self) -> dict[str, str]:
        """As the API shows it."""
        return {
            "mediaId": self.file.media.id,
            "name": self.file.media.name,
            "reason": self.reason,
            "code": self.notices[0].code,
            "sentAs": {"placeholder": "placeholder", "url": "file", "inline": "file"}.get(self.form, "text"),
        }


def tokens_of(plans: Sequence[FilePlan]) -> int:
    return sum(plan.tokens for plan in plans)


@dataclass(frozen=True)
class Limits:
    target: Target
    costs: Costs
    # The most tokens that a question may take, with all the files of its turn.
    room: int
    # The name under which each file tool is offered.
    tools: Mapping[str, str] = field(default_factory=dict)
    # False for a model that is not known to call them. It gets passages.
    calls_tools: bool = False
    tool_definitions: Sequence["ToolDefinition"] = ()
    # Whether a long table that would fit goes as its overview, for the model to query.
    prefers_queries: bool = True


@dataclass(frozen=True)
class Prompt:
    """One message."""

    # Each with the view that a tool gave of it, or None for the file as attached.
    files: Sequence[tuple[FileFacts, MediaPart | None]] = ()
    # Of all but its files.
    tokens: int = 0
    # None unless it is the person's.
    question: str | None = None


@dataclass(frozen=True)
class RequestPlan:
    limits: Limits
    prompts: Sequence[Prompt]
    thread_files: Sequence[FileFacts]
    # For each prompt.
    files: list[list[FilePlan]]
    # The index of the newest question. What was picked for that question follows it.
    asked: int | None = None
    named_pages: Sequence[FilePlan] = ()
    searched: Sequence[FileFacts] = ()
    nearly_whole: Sequence[FileFacts] = ()
    passage_tokens: int = 0
    # Those that count against the budget.
    tool_tokens: int = 0

    @property
    def questions(self) -> list[str]:
        """The newest, and the one before."""
        return [each.question for each in reversed(self.prompts) if each.question is not None][:2]

    @property
    def attached(self) -> list[FilePlan]:
        return [plan for plans in self.files for plan in plans if not plan.is_excerpt]

    @property
    def costs(self) -> list[int]:
        costs = [own.tokens + tokens_of(plans) for own, plans in zip(self.prompts, self.files, strict=True)]
        if self.asked is not None:
            costs[self.asked] += tokens_of(self.named_pages) + self.passage_tokens + self.tool_tokens
        return costs

    def needs_tools(self, files: Iterable[FileFacts]) -> bool:
        """Whether the file tools could add to what the request holds of any of these."""
        offered = self.limits.tools.keys()
        whole = {p.file for p in self.attached if all(offered.isdisjoint(each.tools) for each in p.notices)}
        # Even where a PDF goes whole, small print or a chart may need a closer look.
        if "view_file" in offered:
            whole = {file for file in whole if file.media.content_type != PDF}
        long = sum(bool(file.contents and file.contents.tokens > _TOKENS_TO_COMPARE) for file in whole)
        return long > 1 or any(
            not file.failure and (file not in whole or file.is_countable) for file in files
        )
