"""What the routes answer. These are plain dicts at run time, so a long thread costs nothing to check."""

from typing import Annotated, Any, Literal, NotRequired, Required

from pydantic import Field
from typing_extensions import TypeAliasType, TypedDict

from agora_agent.errors import STATUS_BY_CODE
from agora_agent.schemas.field_types import Count, Id, Time, about

# Each is a named enum in OpenAPI and TypeScript.
ErrorCode = TypeAliasType("ErrorCode", Annotated[str, Field(json_schema_extra={"enum": [*STATUS_BY_CODE]})])
UploadMethod = TypeAliasType("UploadMethod", Literal["multipart", "resumable", None])
ReadAs = TypeAliasType("ReadAs", Literal["file", "text", "picture", "overview", "excerpts", "placeholder"])
SentAs = TypeAliasType("SentAs", Literal["file", "text", "placeholder"])
Unverified = TypeAliasType("Unverified", Literal["not_found", "no_quote", "no_text", "no_file", "unchecked"])
Role = TypeAliasType("Role", Literal["user", "assistant"])
MessageStatus = TypeAliasType(
    "MessageStatus", Literal["cancelled", "failed", "truncated", "awaiting_approval"]
)
ToolKind = TypeAliasType("ToolKind", Literal["read", "action"])
ToolState = TypeAliasType(
    "ToolState", Literal["running", "awaiting_approval", "approved", "rejected", "done", "failed"]
)
PauseReason = TypeAliasType(
    "PauseReason", Literal["run_failed", "cancelled", "editing", "token_quota_exceeded"]
)


class Ok(TypedDict):
    ok: bool


class Refusal(TypedDict):
    message: Annotated[str, about("The cause and the fix, fit to show.")]
    code: ErrorCode
    mediaIds: NotRequired[Annotated[list[str], about("With `attachment_forbidden`: the refused ids.")]]
    resetsAt: NotRequired[Annotated[Time, about("With `token_quota_exceeded`.")]]


class AttachmentConfig(TypedDict):
    enabled: bool
    upload: UploadMethod
    maxBytes: Count
    maxPerMessage: Count
    allowedContentTypes: list[str]
    convertibleContentTypes: Annotated[list[str], about("Also accepted, and turned into JPEG or PNG.")]
    readableContentTypes: Annotated[list[str], about("Also accepted, and given to the model as text.")]
    direct: bool


class ModelConfig(TypedDict):
    enabled: bool


class Identity(TypedDict):
    anonymous: bool
    key: Annotated[str, about("Tells one actor from another, without giving the id away.")]
    csrfToken: NotRequired[Annotated[str, about("For an actor known by a cookie. Send it as `X-CSRFToken`.")]]


class Config(TypedDict):
    attachments: AttachmentConfig
    models: ModelConfig
    identity: Identity


class Model(TypedDict):
    id: str
    label: str
    available: bool


class Provider(TypedDict):
    id: str
    label: str
    models: list[Model]


class Catalog(TypedDict):
    providers: list[Provider]
    default: str | None


class _File(TypedDict):
    mediaId: str
    name: str


class MessageAttachment(_File):
    url: Annotated[str, about("Absolute, needs no cookie, and expires. Empty if the file cannot be used.")]
    contentType: str


class AttachmentDetail(MessageAttachment):
    sizeBytes: Count
    thumbnailUrl: NotRequired[str]


class StagedAttachment(_File):
    contentType: str
    sizeBytes: Count
    createdAt: Time


class DirectUpload(TypedDict):
    method: Literal["PUT"]
    url: str
    headers: dict[str, str]


class OpenedUpload(TypedDict):
    mediaId: str
    uploadId: str
    location: NotRequired[Annotated[str, about("The path for tus requests, unless `direct` is there.")]]
    direct: NotRequired[DirectUpload]


class NoticeCause(TypedDict):
    reason: Annotated[str, about("Why the model gets less than the file, fit to show.")]
    code: Annotated[str, about("The reason for a program, such as `unsupported` or `truncated`.")]


class Notice(_File, NoticeCause):
    sentAs: SentAs


class Picture(TypedDict):
    label: str
    url: str


class Source(_File):
    sentAs: ReadAs
    pages: NotRequired[Annotated[str, about("Such as `1-2, 300`, if only some pages or slides went.")]]
    lines: NotRequired[Annotated[str, about("The same for a file that has neither.")]]


class Reading(Source):
    text: str
    pictures: list[Picture]
    notice: NoticeCause | None


class Span(TypedDict):
    start: Annotated[Count, about("In code points.")]
    end: Count


class _Placed(_File, total=False):
    page: Annotated[Count, about("The page, slide or sheet, counted from the file's first.")]
    line: Annotated[Count, about("Of the file's text.")]
    seconds: float


class Citation(_Placed, Span):
    quote: NotRequired[str]
    verified: Annotated[bool, about("The quote is in the file, and the place is where it was found.")]
    reason: NotRequired[Annotated[Unverified, about("Why not. With `no_file`, `mediaId` is empty.")]]


class Passage(_Placed, total=False):
    contentType: Required[str]
    text: Required[Annotated[str, about("The page or slide, or some lines around the place, as Markdown.")]]
    boxes: Required[Annotated[list[list[float]], about("Left, top, right and bottom, as fractions.")]]
    match: Annotated[Span, about("Where `text` has the quote.")]
    header: Annotated[str, about("That of the table which `text` starts inside.")]
    firstLine: Count
    lineCount: Count
    unit: Annotated[str, about("What `page` counts, such as `slide`.")]
    label: Annotated[str, about("The number that is printed on the page, or the sheet's name.")]
    pageCount: Count
    pictureUrl: Annotated[str, about("The page that `boxes` are on. It needs the caller's credentials.")]
    recordingUrl: str


class Usage(TypedDict):
    inputTokens: Count
    outputTokens: Count


class TextBefore(TypedDict):
    characters: Annotated[Count, about("Of `content`, in code points.")]
    blocks: Annotated[Count, about("Top-level elements of `html`.")]


class ResultTable(TypedDict):
    columns: list[str]
    rows: list[list[str | None]]
    hasMore: bool


class SearchHit(TypedDict):
    name: str
    place: str
    text: str


class ToolDisplay(TypedDict, total=False):
    table: ResultTable
    hits: list[SearchHit]
    notes: list[str]


class ToolCall(TypedDict):
    id: Id
    name: str
    input: Any
    state: ToolState
    toolKind: ToolKind
    output: NotRequired[Any]
    error: NotRequired[Annotated[str, about("Why it failed, or the reason for a rejection.")]]
    skipped: NotRequired[Annotated[bool, about("It never ran: the chat went on or was forked as it waited.")]]
    after: NotRequired[TextBefore]
    display: NotRequired[ToolDisplay]


class BaseMessage(TypedDict):
    id: Id
    content: str
    createdAt: Time
    attachments: NotRequired[list[MessageAttachment]]
    clientMessageId: NotRequired[str]
    model: NotRequired[Annotated[str, about("The model that answered, or the id that was picked.")]]


class Versions(TypedDict):
    index: Annotated[Count, about("Of the one that is shown, from 0.")]
    count: Count


class Message(BaseMessage):
    role: Role
    versions: NotRequired[Annotated[Versions, about("Where Regenerate or an edit replaced a message.")]]
    notices: NotRequired[list[Notice]]
    sources: NotRequired[Annotated[list[Source], about("What the model was given of each file.")]]
    citations: NotRequired[Annotated[list[Citation], about("Their offsets are in `content`.")]]
    usage: NotRequired[Usage]
    status: NotRequired[Annotated[MessageStatus, about("On an unfinished answer.")]]
    finishReason: NotRequired[Annotated[str, about("Why a `truncated` answer ended.")]]
    toolCalls: NotRequired[list[ToolCall]]
    output: NotRequired[Annotated[Any, about("A structured output.")]]
    html: NotRequired[Annotated[str, about("An answer's Markdown as safe HTML. Only with `?html=1`.")]]


class QueuedMessage(BaseMessage):
    updatedAt: Time
    held: NotRequired[Annotated[bool, about("It is being edited, and does not start.")]]


class Pause(TypedDict):
    reason: PauseReason
    at: Time
    message: NotRequired[str]
    resetsAt: NotRequired[Time]


class Queue(TypedDict):
    items: list[QueuedMessage]
    paused: Pause | None
    runId: NotRequired[Annotated[Id, about("The run that a change to the queue started.")]]


class ThreadSummary(TypedDict):
    id: Id
    title: str
    createdAt: Time
    updatedAt: Time
    activeRunId: Id | None
    version: Annotated[Count, about("Grows with every change.")]


class ThreadDetail(ThreadSummary):
    messages: list[Message]
    queue: Queue
    hasMore: NotRequired[Annotated[bool, about("With `limit` or `before`: there are earlier messages.")]]


class StreamMeta(TypedDict):
    threadId: Id
    runId: Id


class Answer(StreamMeta):
    message: Message


class FailedRun(Refusal, StreamMeta):
    pass


class Queued(TypedDict):
    queued: bool
    threadId: Id
    messageId: Id
    position: Count
    queue: Queue
    runId: NotRequired[Annotated[Id, about("When it started at once.")]]
    interrupting: NotRequired[Annotated[Id, about("The run that is being cancelled for it.")]]


class Cancelled(TypedDict):
    aborted: Annotated[bool, about("False when the run had already ended.")]


class Decided(TypedDict, total=False):
    runId: Annotated[Id, about("The run that goes on, once no call is waiting.")]
