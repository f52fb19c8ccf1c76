"""A tenant's turn goes through the queue and Celery. Its trace follows it, and its key does not."""

import json
from base64 import b64decode

import redis

from tests.support import sse
from tests.support.processes import wait_until

KEY = "sk-of-the-tenant"
HOST_CODE = """
    import os

    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
    from pydantic_ai import Agent

    exporter = ConsoleSpanExporter(
        out=open("spans.jsonl", "a"), formatter=lambda span: span.to_json(indent=None) + "\\n"
    )
    trace.set_tracer_provider(provider := TracerProvider())
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    Agent.instrument_all()

    def traced(get_response):
        def middleware(request):
            with trace.get_tracer("host").start_as_current_span(request.headers.get("X-Name", "other")):
                return get_response(request)
        return middleware

    def models_for(actor):
        return {{"own": {model!r}}}
"""


def test_a_trace_follows_a_turn_to_the_worker_and_a_key_does_not(make_site, provider, redis_url):
    site = make_site(
        {"MODELS_FOR": "hosts.models_for", "RUNNER": "celery", "TRACING": {"LOG_DATA": True}},
        redis_url=redis_url,
        middleware=["hosts.traced"],
        files={"hosts.py": HOST_CODE.format(model=provider.model(API_KEY=KEY))},
    )
    client, thread, runs = site.serve().client(), None, {}
    # With no worker yet, the first stays in the broker and the second in the thread's queue.
    for name in ("first", "queued"):
        body = {"message": name, "threadId": thread, "mode": "queue"}
        accepted = client.post("chat", json=body, headers={"X-Name": name}).raise_for_status().json()
        thread, runs[name] = accepted["threadId"], accepted["messageId"]
    with redis.Redis.from_url(redis_url) as broker:
        (task,) = broker.lrange("celery", 0, -1)
    assert KEY not in f"{task} {b64decode(json.loads(task)['body'])}"
    site.worker()

    def spans():
        return list(map(json.loads, (site.folder / "spans.jsonl").read_text().split("\n")[:-1]))

    wait_until(lambda: sum(span["name"] == "agora turn" for span in spans()) == 2, 120, "both turns")
    assert sse.answer_text(sse.parse([client.get(f"chat/{runs['queued']}/stream").content]))
    for name, run_id in runs.items():
        (request,) = (span["context"] for span in spans() if span["name"] == name)
        within = {
            span["name"]: span for span in spans() if span["context"]["trace_id"] == request["trace_id"]
        }
        turn = within["agora turn"]
        assert (turn["parent_id"], turn["attributes"]["agora.run_id"]) == (request["span_id"], run_id)
        assert any(span.startswith("chat ") for span in within)

    assert {request.headers["authorization"] for request in provider.requests} == {f"Bearer {KEY}"}
    written = [
        path for pattern in ("db.sqlite3*", "*.log", "spans.jsonl") for path in site.folder.glob(pattern)
    ]
    assert [path.name for path in written if KEY.encode() in path.read_bytes()] == []
