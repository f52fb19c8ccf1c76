"""The tag's markup, with no browser."""

import re
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.template import Context, Template, TemplateSyntaxError
from django.urls import include, path

import agora_agent
from tests.support.processes import ROOT

MANUAL = (ROOT / "docs/chat-page.md").read_text(encoding="utf-8")

urlpatterns = [path("deep/er/", include("agora_agent.urls"))]


class NoRoutes:
    urlpatterns = []


def render(options="", **context):
    return Template(f"{{% load agora_agent %}}{{% agora_chat {options} %}}").render(Context(context))


def test_it_finds_the_routes_wherever_they_are(settings):
    settings.ROOT_URLCONF = __name__

    assert 'api="/deep/er/"' in render()


def test_it_says_how_to_add_missing_routes(settings):
    settings.ROOT_URLCONF = NoRoutes

    with pytest.raises(ImproperlyConfigured, match="Add path"):
        render()
    assert 'api="/elsewhere/"' in render("api='/elsewhere/'")


def test_an_unknown_theme_is_refused():
    with pytest.raises(TemplateSyntaxError, match="auto, light, dark"):
        render("theme='blue'")


@pytest.mark.parametrize("wrapper", ["{}", "{{% autoescape off %}}{}{{% endautoescape %}}"])
def test_options_stay_text(wrapper):
    source = wrapper.format("{% agora_chat thread=value id=value nonce=value api=value page_context=page %}")
    markup = '"><img src=x>'

    html = Template("{% load agora_agent %}" + source).render(
        Context({"value": markup, "page": {"a": markup}})
    )

    assert "<img src=x>" not in html
    assert 'thread="&quot;&gt;&lt;img src=x&gt;"' in html


@pytest.mark.parametrize("empty", [None, ""])
def test_an_empty_thread_is_told_from_none_at_all(empty):
    assert ' thread=""' in render("thread=value", value=empty)
    assert " thread=" not in render()


def test_djangos_nonce_is_on_the_script_and_every_stylesheet():
    loaded = re.findall(r'<(?:link|script type="module")[^>]*>', render(csp_nonce="abc"))

    assert len(loaded) > 1
    assert all('nonce="abc"' in element for element in loaded)


def test_a_site_adds_its_stylesheet_as_the_manual_says(settings, tmp_path):
    (tmp_path / "agora_agent").mkdir()
    (tmp_path / "agora_agent/chat.html").write_text(re.search(r"({% extends.*?)```", MANUAL, re.S)[1])
    settings.TEMPLATES = [settings.TEMPLATES[0] | {"DIRS": [tmp_path]}]

    html = render()

    assert html.index("css/files.css") < html.index("my-chat.css") < html.index("</template>")


def test_the_manual_lists_every_theme_variable():
    styles = "".join(sheet.read_text() for sheet in Path(agora_agent.__path__[0]).glob("static/*/css/*.css"))

    assert set(re.findall(r"--agora-[a-z-]+", styles)) == set(re.findall(r"--agora-[a-z-]+", MANUAL))
