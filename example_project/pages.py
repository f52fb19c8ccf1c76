from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.cache import cache_control

from example_project.sample_files import SAMPLES


def home(request: HttpRequest) -> HttpResponse:
    is_local = "FACTORY" in settings.AGORA_AGENT["MODEL"]
    hears = "TRANSCRIBER" in settings.AGORA_AGENT
    samples = {name: each for name, each in SAMPLES.items() if hears or each.content_type != "audio/mp4"}
    return render(request, "home.html", {"samples": samples, "model_is_local": is_local})


@cache_control(max_age=3600)
def sample(request: HttpRequest, name: str) -> HttpResponse:
    if name not in SAMPLES:
        raise Http404
    return HttpResponse(SAMPLES[name].draw(), content_type=SAMPLES[name].content_type)


urlpatterns = [path("", home, name="home"), path("samples/<name>", sample, name="sample")]
