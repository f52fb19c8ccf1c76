"""`openai_content` and `pydantic_ai_content`, in a host's own calls."""

import pytest
from django.utils import timezone

from agora_agent.attachments import collectable_attachments
from agora_agent.errors import AgentError
from agora_agent.llm import openai_content, pydantic_ai_content
from tests.llm.helpers import opened
from tests.support import drawn

PDF = drawn.pdf(["Revenue rose."])


@pytest.fixture
def ids(host, alice):
    host.agent(MODEL=None)
    files = {
        "phone.jpg": drawn.jpeg(orientation=6, gps=True),
        "report.pdf": PDF,
        "a.csv": "é;ü\r\n".encode("utf-16"),
    }
    return [alice.upload(data, name) for name, data in files.items()]


def test_openais_sdk_takes_the_content(ids, provider, alice):
    from openai import OpenAI

    messages = [{"role": "user", "content": openai_content(alice.actor, "Look", ids)}]
    with OpenAI(base_url=provider.model()["BASE_URL"], api_key="test") as client:
        list(client.chat.completions.create(model="gpt-4o", messages=messages, stream=True))

    photo, report = provider.last.media
    assert (opened(photo.data).size, dict(opened(photo.data).getexif())) == ((64, 48), {})
    assert (report.name, report.data) == ("report.pdf", PDF)
    assert provider.last.text.startswith("Look\n[image: phone.jpg]\n[file: report.pdf]\n<file-")
    assert "\né;ü\n" in provider.last.text


def test_pydantic_ai_content_is_what_a_turn_sends_but_for_a_small_tables_sums(ids, host, alice):
    host.agent(MODEL={"FACTORY": host.model})
    alice.send("Look", *ids)
    _, prompt = host.model.requests[0].messages[0].parts
    *content, sums = prompt.content
    assert pydantic_ai_content(alice.actor, "Look", ids) == content
    assert "a.csv, worked out over all rows" in sums


def test_only_an_images_url_fits_openais_chat_format(host, bucket, provider, alice):
    host.agent(MODELS={"responses": provider.model("openai", DELIVERY="url")})
    new = [alice.upload(), alice.upload(PDF, "report.pdf")]
    _, image, _, report = openai_content(alice.actor, "", new, model="responses")
    assert "Signature=" in image["image_url"]["url"]
    assert report["file"]["file_data"].startswith("data:application/pdf;base64,")
    assert all(part.url for part in pydantic_ai_content(alice.actor, "", new, model="responses")[1::2])


def test_files_are_degraded_for_the_model_named(ids, host, alice):
    host.agent(MODELS={"text": {"FACTORY": host.model, "ACCEPTS": []}})
    photo, report, _ = (part["text"] for part in openai_content(alice.actor, "", ids, model="text"))
    assert photo.startswith("[image: phone.jpg] Not shown.")
    assert "Revenue rose." in report


@pytest.mark.parametrize("content", [openai_content, pydantic_ai_content])
def test_access_is_checked_and_the_files_are_kept_from_the_sweep(content, ids, alice, bob):
    with pytest.raises(AgentError) as refused:
        content(bob.actor, "Look", ids)
    assert refused.value.code == "attachment_forbidden"
    content(alice.actor, "Look", ids[:2])
    assert [file.media_id for file in collectable_attachments(alice.actor, older_than=timezone.now())] == ids[
        2:
    ]


def test_an_unknown_model_is_refused_with_the_settings_name(alice):
    with pytest.raises(AgentError, match="MODELS"):
        openai_content(alice.actor, "Look", [], model="x")
