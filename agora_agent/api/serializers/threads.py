"""Threads, their messages and their queues. `chat.shapes` builds these answers, which is much quicker."""

from uuid import UUID

from agora_agent.api.serializers.base import (
    MAX_PAGE,
    Choice,
    Count,
    Cursor,
    Flag,
    Id,
    Limit,
    PageQuery,
    Shape,
    Switch,
    Text,
    Texts,
    Time,
    Value,
)
from agora_agent.api.serializers.files import MediaIds, MessageAttachment, Shortfall
from agora_agent.models.threads import MAX_TITLE_CHARS

TOOL_KINDS = ("read", "action")
STATUSES = ("cancelled", "failed", "truncated", "awaiting_approval")


class Notice(Shortfall):
    media_id = Text()
    name = Text()
    sent_as = Choice("text", "placeholder", name="SentAs")


class Usage(Shape):
    input_tokens = Count()
    output_tokens = Count()


class TextBefore(Shape):
    characters = Count("Of `content`, in code points.")
    blocks = Count("Top-level elements of `html`.")


class ResultTable(Shape):
    columns = Texts()
    rows = Value("A list of cells for each row: text, or null.")
    has_more = Flag()


class SearchHit(Shape):
    name = Text()
    place = Text()
    text = Text()


class ToolDisplay(Shape):
    table = ResultTable(required=False)
    hits = SearchHit(many=True, required=False)
    notes = Texts(required=False)


class ToolCall(Shape):
    id = Id()
    name = Text()
    input = Value()
    state = Choice("running", "awaiting_approval", "approved", "rejected", "done", "failed", name="ToolState")
    tool_kind = Choice(*TOOL_KINDS, name="ToolKind")
    output = Value(required=False)
    error = Text("Why it failed, or the reason for a rejection.", required=False)
    skipped = Flag("It never ran, as the chat went on or was forked while it waited.", required=False)
    after = TextBefore(required=False)
    display = ToolDisplay(required=False)


class _Said(Shape):
    id = Id()
    content = Text()
    created_at = Time()
    attachments = MessageAttachment(many=True, required=False)
    client_message_id = Text(required=False)


class Message(_Said):
    role = Choice("user", "assistant", name="Role")
    notices = Notice(many=True, required=False)
    usage = Usage(required=False)
    model = Text("The model that answered.", required=False)
    status = Choice(*STATUSES, name="MessageStatus", help_text="On an unfinished answer.", required=False)
    finish_reason = Text("Why a `truncated` answer ended.", required=False)
    tool_calls = ToolCall(many=True, required=False)
    output = Value("A structured output.", required=False)
    html = Text("An answer's Markdown as safe HTML. Only with `?html=1`.", required=False)


class QueuedMessage(_Said):
    updated_at = Time()
    model = Text("The id that was picked.", required=False)
    held = Flag("It is being edited, and does not start.", required=False)


class Pause(Shape):
    reason = Choice("run_failed", "cancelled", "editing", "token_quota_exceeded", name="PauseReason")
    at = Time()
    message = Text(required=False)
    resets_at = Time(required=False)


class Queue(Shape):
    items = QueuedMessage(many=True)
    paused = Pause(allow_null=True)


class ResumedQueue(Queue):
    run_id = Id("When the head of the queue started.", required=False)


class QueueEdit(Shape):
    message = Text(source="text", required=False)
    attachments = MediaIds(source="media_ids", required=False)
    position = Count(required=False)
    model = Text(source="model_key", required=False)
    held = Flag("Keeps it from starting while it is edited.", required=False)


class ThreadSummary(Shape):
    id = Id()
    title = Text()
    created_at = Time()
    updated_at = Time()
    active_run_id = Id(allow_null=True)
    version = Count("Grows with every change.")


class ThreadDetail(ThreadSummary):
    messages = Message(many=True)
    queue = Queue()
    has_more = Flag("With `limit` or `before`: whether there are earlier messages.", required=False)


class Rename(Shape):
    title = Text(f"1 to {MAX_TITLE_CHARS} characters.")


class ThreadsQuery(PageQuery):
    cursor = Cursor(UUID)
    q = Text("Words that the title, the messages or the files' names must hold.", default="")


class HtmlQuery(Shape):
    html = Switch("Also give each answer's Markdown as safe HTML.", default=False)


class ThreadQuery(HtmlQuery):
    limit = Limit(f"Only the newest so many messages, {MAX_PAGE} at most.", default=None)
    before = Id("Only messages before this one.", default=None)


class TruncateQuery(Shape):
    last_message_id = Id("The last message that the client has seen.", default=None)
