"""Config, chat, threads and the queue, by the method that serves each."""

from agora_agent.api.schema.building import (
    COUNT,
    NEXT_PAGE,
    UUID,
    Route,
    answer,
    body,
    header,
    queries,
    query,
)
from agora_agent.api.schema.components import STREAM_EVENT, Json, list_of, ref
from agora_agent.api.serializers import config, sending, threads

_HTML = queries(threads.HtmlQuery)
_OK = answer("Done.", ref(sending.Ok))
_QUEUE = answer("The queue as it is now.", ref(threads.Queue))
_EVENTS = {"text/event-stream": {"schema": STREAM_EVENT}}
_DRAFT_REFUSALS = (
    "not_found",
    "too_large",
    "invalid_attachment",
    "too_many_attachments",
    "attachment_forbidden",
    "attachments_disabled",
)
_STARTING_REFUSALS = ("rate_limited", "token_quota_exceeded", "model_not_configured", "runner_unavailable")
_MOVED_QUEUE = answer("The queue as it is now.", ref(threads.ResumedQueue))
_DECIDED = answer("The decision is stored.", ref(sending.Decided))


def _stream(description: str, content: Json) -> Json:
    ids = {"X-Agent-Run-Id": UUID, "X-Agent-Thread-Id": UUID}
    return answer(description, headers=ids) | {"content": content}


CHAT_ROUTES: dict[str, Route] = {
    "ConfigViewSet.list": Route(
        "get_config",
        "config",
        "Get the limits and the caller's identity",
        answers={200: answer("What a client needs before it sends anything.", ref(config.Config))},
    ),
    "ModelViewSet.list": Route(
        "list_models",
        "config",
        "List the models that a send may pick",
        answers={200: answer("By provider.", ref(config.Catalog))},
    ),
    "ChatViewSet.create": Route(
        "send_message",
        "chat",
        "Send a message",
        description=(
            "It needs `message`, `attachments`, `regenerate` or `continue`. A refused send stores nothing "
            "and calls no model. The turn goes on if the connection drops."
        ),
        parameters=_HTML,
        request=body(ref(sending.Send)),
        answers={
            200: _stream(
                "An event stream. With `Accept: application/json` alone, the answer once it is whole.",
                _EVENTS | {"application/json": {"schema": ref(sending.Answer)}},
            ),
            202: answer("Queued, or started with `mode: queue`.", ref(sending.Queued)),
            502: answer(
                "`run_failed`, `model_no_output`. A stream ends in `error` instead.", ref(sending.FailedRun)
            ),
        },
        refusals=[
            *_DRAFT_REFUSALS,
            *("thread_required", "model_not_allowed", "run_active", "thread_changed", "gone"),
            *_STARTING_REFUSALS,
        ],
    ),
    "ChatViewSet.stream": Route(
        "stream_run",
        "chat",
        "Rejoin a run's stream",
        parameters=[
            query("after", COUNT, "The id of the last frame that the client has."),
            header("Last-Event-ID", COUNT, "The same, and it wins over `after`."),
            *_HTML,
        ],
        answers={200: _stream("`meta`, the frames so far, then live ones.", _EVENTS)},
        refusals=["not_found"],
    ),
    "ChatViewSet.cancel": Route(
        "cancel_run",
        "chat",
        "Stop a run",
        answers={200: answer("The partial answer is kept.", ref(sending.Cancelled))},
        refusals=["not_found"],
    ),
    "ToolCallViewSet.approve": Route(
        "approve_tool_call",
        "chat",
        "Let a tool call run",
        request=body(ref(sending.Approval)),
        answers={200: _DECIDED},
        refusals=["not_found", "already_decided", *_STARTING_REFUSALS],
    ),
    "ToolCallViewSet.reject": Route(
        "reject_tool_call",
        "chat",
        "Refuse a tool call",
        request=body(ref(sending.Rejection)),
        answers={200: _DECIDED},
        refusals=["not_found", "already_decided", "too_large", *_STARTING_REFUSALS],
    ),
    "ThreadViewSet.list": Route(
        "list_threads",
        "threads",
        "List the caller's threads",
        parameters=queries(threads.ThreadsQuery),
        answers={200: answer("Last updated first.", list_of(threads.ThreadSummary), NEXT_PAGE)},
    ),
    "ThreadViewSet.retrieve": Route(
        "get_thread",
        "threads",
        "Read a thread",
        parameters=queries(threads.ThreadQuery),
        answers={200: answer("Its messages and its queue, with fresh URLs.", ref(threads.ThreadDetail))},
        refusals=["not_found", "thread_changed"],
    ),
    "ThreadViewSet.summary": Route(
        "get_thread_summary",
        "threads",
        "Ask whether a thread has changed",
        answers={200: answer("Compare its `version`.", ref(threads.ThreadSummary))},
        refusals=["not_found"],
    ),
    "ThreadViewSet.partial_update": Route(
        "rename_thread",
        "threads",
        "Rename a thread",
        request=body(ref(threads.Rename)),
        answers={200: _OK},
        refusals=["not_found", "too_large"],
    ),
    "ThreadViewSet.destroy": Route(
        "delete_thread",
        "threads",
        "Delete a thread and stop its run",
        answers={200: _OK},
        refusals=["not_found"],
    ),
    "ThreadViewSet.fork": Route(
        "fork_thread",
        "threads",
        "Copy a thread up to and including a message",
        answers={201: answer("The copy. Its files are shared.", ref(threads.ThreadSummary))},
        refusals=["not_found", "rate_limited", "too_large"],
    ),
    "ThreadViewSet.truncate": Route(
        "truncate_thread",
        "threads",
        "Drop a message and all after it",
        parameters=queries(threads.TruncateQuery),
        answers={200: _OK},
        refusals=["not_found", "run_active", "thread_changed"],
    ),
    "ThreadViewSet.queue": Route(
        "get_queue", "queue", "Read a thread's queue", answers={200: _QUEUE}, refusals=["not_found"]
    ),
    "ThreadViewSet.clear_queue": Route(
        "clear_queue",
        "queue",
        "Empty a queue and lift its pause",
        answers={200: _QUEUE},
        refusals=["not_found"],
    ),
    "ThreadViewSet.resume": Route(
        "resume_queue",
        "queue",
        "Lift a queue's pause",
        answers={200: _MOVED_QUEUE},
        refusals=["not_found", *_STARTING_REFUSALS],
    ),
    "QueueViewSet.partial_update": Route(
        "edit_queued_message",
        "queue",
        "Change or move a queued message",
        request=body(ref(threads.QueueEdit)),
        answers={200: _MOVED_QUEUE},
        refusals=[*_DRAFT_REFUSALS, "gone", "model_not_allowed"],
    ),
    "QueueViewSet.destroy": Route(
        "remove_queued_message",
        "queue",
        "Remove a queued message",
        answers={200: _MOVED_QUEUE},
        refusals=["not_found", "gone"],
    ),
}
