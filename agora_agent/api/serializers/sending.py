"""Sends, decisions, and what comes of them."""

from typing import Any

from agora_agent.api.serializers.base import Choice, Count, Flag, Id, Object, Shape, Text, Texts, Time
from agora_agent.api.serializers.files import MediaIds
from agora_agent.api.serializers.threads import Message, Queue
from agora_agent.errors import STATUS_BY_CODE
from agora_agent.models.threads import MAX_CLIENT_ID_CHARS


class Ok(Shape):
    ok = Flag()


class Refusal(Shape):
    message = Text("The cause and the fix, fit to show.")
    code = Choice(*STATUS_BY_CODE, name="ErrorCode")
    media_ids = Texts("With `attachment_forbidden`: the ids that cannot be used.", required=False)
    resets_at = Time("With `token_quota_exceeded`.", required=False)


class Send(Shape):
    message = Text(source="text", required=False)
    attachments = MediaIds(source="media_ids", required=False)
    thread_id = Id("Without it, a thread is started.", required=False)
    model = Text("An id from the list of models, for this turn only.", source="model_key", required=False)
    mode = Choice(
        *("auto", "queue", "interrupt"),
        name="SendMode",
        help_text="What to do while the thread is answering. `auto` queues.",
        required=False,
    )
    regenerate = Flag("Answer the last user message again. `message` is ignored.", required=False)
    continue_ = Flag("Go on with an answer that was cut short.", source="continues", required=False)
    replace_from = Id("Drop that message and all after it, and send this one instead.", required=False)
    client_message_id = Text("A repeat is answered as the first.", most=MAX_CLIENT_ID_CHARS, required=False)
    last_message_id = Id("The last message that the client has seen.", required=False)
    page_context = Object("Up to 16 KB about the page, for the agent. It is not trusted.", required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        return attrs | {"text": ""} if attrs.get("regenerate") or attrs.get("continues") else attrs


class StreamMeta(Shape):
    thread_id = Id()
    run_id = Id()


class Answer(StreamMeta):
    message = Message()


class FailedRun(Refusal, StreamMeta):
    pass


class Queued(Shape):
    queued = Flag()
    thread_id = Id()
    message_id = Id()
    position = Count()
    queue = Queue()
    run_id = Id("When it started at once.", required=False)
    interrupting = Id("The run that is being cancelled for it.", required=False)


class Cancelled(Shape):
    aborted = Flag("False when the run had already ended.")


class Approval(Shape):
    tool_call_id = Id()


class Rejection(Approval):
    reason = Text("The model is told this.", default="")


class Decided(Shape):
    run_id = Id("The run that goes on, once no call is waiting.", required=False)
