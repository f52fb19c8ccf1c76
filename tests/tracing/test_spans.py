"""OpenTelemetry, with the real SDK."""

import base64
import json

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent, BinaryContent
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.instrumented import InstrumentedModel

from agora_agent.chat import drain
from tests.support import drawn

PHOTO, CHART = drawn.jpeg(), drawn.png()


@pytest.fixture
def spans(monkeypatch):
    """Gives the finished spans. The global provider can be set only once, so it is stood in for."""
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    Agent.instrument_all()
    yield lambda: drain(timeout=30) and exporter.get_finished_spans()
    Agent.instrument_all(False)


def test_a_turns_spans_sit_under_its_request_with_ids_and_deliveries(spans, host, alice):
    media_id = alice.upload(PHOTO, "photo.jpg")
    with trace.get_tracer("host").start_as_current_span("POST chat") as request:
        turn = alice.send("Look", media_id)
    by_name = {span.name: span for span in spans()}
    assert {span.context.trace_id for span in by_name.values()} == {request.context.trace_id}
    assert by_name["agora turn"].parent.span_id == request.context.span_id
    assert dict(by_name["agora turn"].attributes) == {
        "agora.actor_id": alice.actor.id,
        "agora.thread_id": turn.thread_id,
        "agora.run_id": turn.run_id,
    }
    assert json.loads(by_name["chat scripted"].attributes["agora.files"]) == [
        {"mediaId": media_id, "contentType": "image/jpeg", "delivery": "inline"}
    ]


@pytest.mark.parametrize(("wrap", "ends"), [(lambda model: model, "done"), (FallbackModel, "error")])
def test_an_instrumented_model_sees_no_file_or_is_refused(spans, host, alice, caplog, wrap, ends):
    model = wrap(InstrumentedModel(host.model()))
    host.agent(MODEL={"FACTORY": lambda: model})
    assert alice.start("Look", alice.upload(PHOTO)).kinds[-1] == ends
    assert base64.b64encode(PHOTO).decode()[:24] not in "".join(span.to_json() for span in spans())
    assert ("Instrument the agent" in caplog.text) == (ends == "error")


@pytest.mark.parametrize("ends", ["done", "error"])
def test_no_signed_url_or_bytes_reach_a_span(spans, host, provider, alice, ends):
    url = f"{provider.url}/stats?Signature=hunter2"
    host.attachments(RESOLVE_URL=lambda record, storage: url)
    host.agent(AGENT=(agent := Agent()), MODEL=provider.model("openai", DELIVERY="url"))
    agent.tool_plain(name="chart")(lambda: BinaryContent(CHART, media_type="image/png"))
    # The refusals repeat the URL and the bytes.
    provider.refuse_urls = True
    if ends == "error":
        echo = f"No: {url} data:image/jpeg;base64,{base64.b64encode(PHOTO).decode()}"
        provider.refuse(lambda request: request.results, echo)
    files = alice.upload(PHOTO, "photo.jpg"), alice.upload(b"Private words", "a.txt")
    assert alice.start("[[call=chart]]", *files).kinds[-1] == ends

    assert "hunter2" in provider.requests[0].error
    assert any([image.data for image in request.images] == [PHOTO, CHART] for request in provider.requests)
    exported = "".join(span.to_json() for span in spans())
    assert ("[image: photo.jpg]" in exported, "execute_tool chart" in exported) == (True, True)
    for secret in (
        "hunter2",
        "Private words",
        *(base64.b64encode(data).decode()[:24] for data in (PHOTO, CHART)),
    ):
        assert secret not in exported
