"""Prints spans. A real site would use its own exporter, and opentelemetry-instrumentation-django."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from pydantic_ai import Agent

View = Callable[[HttpRequest], HttpResponse]


def span_for_each_request(get_response: View) -> View:
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter()))
    trace.set_tracer_provider(provider)
    Agent.instrument_all()

    def middleware(request: HttpRequest) -> HttpResponse:
        with provider.get_tracer(__name__).start_as_current_span(f"{request.method} {request.path}"):
            return get_response(request)

    return middleware
