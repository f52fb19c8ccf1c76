"""The bodies and queries that the routes take."""

from collections.abc import Callable
from contextlib import suppress
from datetime import MAXYEAR, MINYEAR, datetime
from functools import partial
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import BeforeValidator, Field, WithJsonSchema, with_config
from typing_extensions import TypeAliasType, TypedDict

from agora_agent.errors import AgentError
from agora_agent.models.media import Variant, database_time
from agora_agent.models.threads import MAX_CLIENT_ID_CHARS, MAX_TITLE_CHARS
from agora_agent.schemas.field_types import Count, Id
from agora_agent.schemas.parsing import RequestShape, invalid, whole_number
from agora_agent.values import is_id

MAX_PAGE = 200
# A quote has to fit in a URL.
MAX_QUOTE_CHARS = 1000


@with_config(extra="forbid")
class AttachmentId(TypedDict):
    """A client names a file by its id alone, never by a URL or a type of its choosing."""

    mediaId: str


def _media_ids(entries: Any) -> Any:
    if type(entries) is not list:
        return entries
    for entry in entries:
        if type(entry) is not dict or list(entry) != ["mediaId"] or type(entry["mediaId"]) is not str:
            raise AgentError(
                "invalid_attachment",
                'Each attachment must be exactly {"mediaId": "<string>"}. Upload the file, and send its id.',
            )
    return [entry["mediaId"] for entry in entries]


def _cursor(id_type: Callable[[str], Any], cursor: str) -> tuple[datetime, Any]:
    """The time and the id of the last entry on the page before."""
    written, _, last_id = cursor.partition("_")
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(written)
        if is_id(last_id) and MINYEAR < moment.year < MAXYEAR:
            return database_time(moment), id_type(last_id)
    raise invalid("`cursor` must come from the Link header of the page before.")


def _limit(value: str) -> int:
    return min(whole_number(value, "limit"), MAX_PAGE)


SendMode = TypeAliasType("SendMode", Literal["auto", "queue", "interrupt"])
MediaIds = Annotated[list[str], BeforeValidator(_media_ids, json_schema_input_type=list[AttachmentId])]
# These three are for queries, where every value is a string.
Switch = Annotated[bool, BeforeValidator(lambda on: on in ("1", "true"), json_schema_input_type=Literal["1"])]
Limit = Annotated[int, Field(ge=1), BeforeValidator(_limit)]
_OPAQUE = WithJsonSchema({"type": "string", "description": "Opaque. It comes from the `Link` header."})


class Send(RequestShape):
    # Without an example, a page such as Swagger UI fills in every field, and some exclude others.
    model_config = {"json_schema_extra": {"example": {"message": "Hello"}}}

    # The names are those of `chat.send.Send`.
    text: str = Field("", alias="message")
    media_ids: MediaIds = Field([], alias="attachments")
    thread_id: Id | None = Field(None, description="Without it, a thread is started.")
    model_key: str = Field("", alias="model", description="An id from the list of models, for this turn.")
    mode: SendMode = Field("auto", description="What to do while the thread is answering. `auto` queues.")
    regenerate: bool = Field(False, description="Answer the last user message again. `message` is ignored.")
    continues: bool = Field(False, alias="continue", description="Go on with an answer that was cut short.")
    replace_from: Id | None = Field(
        None, description="A new version of that message. All after it is hidden with it."
    )
    client_message_id: str | None = Field(
        None, max_length=MAX_CLIENT_ID_CHARS, description="A repeat is answered as the first."
    )
    last_message_id: Id | None = Field(None, description="The last message that the client has seen.")
    page_context: dict[str, Any] | None = Field(None, description="Up to 16 KB for the agent. Not trusted.")


class QueueEdit(RequestShape):
    text: str | None = Field(None, alias="message")
    media_ids: MediaIds | None = Field(None, alias="attachments")
    position: Count | None = None
    model_key: str | None = Field(None, alias="model")
    held: bool | None = Field(None, description="Keeps it from starting while it is edited.")


class Approval(RequestShape):
    tool_call_id: Id


class Rejection(Approval):
    reason: str = Field("", description="The model is told this.")


class Rename(RequestShape):
    title: str = Field(description=f"1 to {MAX_TITLE_CHARS} characters.")


class ShowVersion(RequestShape):
    message_id: Id = Field(description="The version that is shown now.")
    index: Count


class NewUpload(RequestShape):
    model_config = {"json_schema_extra": {"example": {"filename": "notes.txt", "size": 5}}}

    filename: str
    size: Count = Field(description="In bytes.")
    content_type: str = ""
    direct: bool = Field(False, description="Ask to send the bytes straight to the bucket.")


class FileForm(TypedDict):
    file: bytes


class PageQuery(RequestShape):
    limit: Limit = Field(50, description=f"More than {MAX_PAGE} counts as {MAX_PAGE}.")


class AttachmentsQuery(PageQuery):
    cursor: Annotated[Any, BeforeValidator(partial(_cursor, str)), _OPAQUE] = None
    q: str = Field("", description="Part of the file's name.")


class ThreadsQuery(PageQuery):
    cursor: Annotated[Any, BeforeValidator(partial(_cursor, UUID)), _OPAQUE] = None
    q: str = Field("", description="Words that the title, the messages or the files' names must hold.")


class HtmlQuery(RequestShape):
    html: Switch = Field(False, description="Also give each answer's Markdown as safe HTML.")


class StreamQuery(HtmlQuery):
    after: Annotated[Count, BeforeValidator(partial(whole_number, name="after"))] = Field(
        0, description="The id of the last frame that the client has."
    )


class ThreadQuery(HtmlQuery):
    limit: Limit | None = Field(None, description=f"Only the newest so many messages, {MAX_PAGE} at most.")
    before: Id | None = Field(None, description="Only messages before this one.")


class TruncateQuery(RequestShape):
    last_message_id: Id | None = Field(None, description="The last message that the client has seen.")


class ContentQuery(RequestShape):
    variant: Variant = Field("file", description="Where there is no such copy, the file itself.")
    download: Switch = Field(False, description="As a download, whatever its type.")
    signature: str = Field("", description="From a `url` that the server gave. It replaces credentials.")


class PlaceQuery(RequestShape):
    page: Annotated[int, Field(ge=1), BeforeValidator(partial(whole_number, name="page"))] | None = None
    line: Annotated[int, Field(ge=1), BeforeValidator(partial(whole_number, name="line"))] | None = None
    seconds: float | None = Field(None, ge=0, strict=False, allow_inf_nan=False)
    quote: str = Field("", max_length=MAX_QUOTE_CHARS)
    part: Literal["picture", "recording"] | None = Field(None, description="Answer with those bytes.")


class ReadingQuery(RequestShape):
    model: str = Field("", description="An id from the list of models.")
    picture: str = Field("", description="Answer with that one of its pictures, counted from 0.")
