"""The host's own code, which is the same before and after the upgrade: its models and its store."""

import json
import uuid
from datetime import UTC, datetime
from pathlib import Path

from django.contrib.auth import get_user_model
from django.test import Client
from pydantic_ai.models.function import FunctionModel

from agora_agent import Actor, MessageAttachment, StagedAttachment
from agora_agent.stores import AttachmentStore
from agora_agent.testing import ScriptedModel
from tests.support.client import Person

# The model's next replies, ahead of its usual ones.
replies = []


def _reply(request):
    if replies:
        return replies.pop(0)
    is_summary = "Long ago" in request.text and not request.text.endswith("Which?")
    return "They spoke of otters." if is_summary else "An answer."


model = ScriptedModel(_reply)
text_only = ScriptedModel("Words only.")
broken = ScriptedModel(RuntimeError("The provider is down."))
slow = ScriptedModel("One two three four five six seven eight", delay=30)


async def _break_off(messages, info):
    yield "A fragm"
    raise RuntimeError("The connection broke.")


def breaking():
    return FunctionModel(stream_function=_break_off)


def alice_again():
    person = Person.__new__(Person)
    person.user = get_user_model().objects.get(username="alice")
    person.actor = Actor.of(person.user)
    person.client = Client(headers={"Authorization": f"Token {person.user.auth_token}"})
    return person


def remember(**names):
    Path("names.json").write_text(json.dumps(remembered() | names))


def remembered():
    return json.loads(Path("names.json").read_text()) if Path("names.json").exists() else {}


class FolderStore(AttachmentStore):
    folder = Path("media/library")

    def stage(self, upload):
        media_id, data = uuid.uuid4().hex, upload.file.read()
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / media_id).write_bytes(data)
        facts = [upload.actor.id, upload.name, upload.content_type, len(data), datetime.now(UTC).isoformat()]
        (self.folder / f"{media_id}.json").write_text(json.dumps(facts))
        return self.resolve(media_id, upload.actor)

    def resolve(self, media_id, actor):
        file = next((file for file in self.list(actor) if file.media_id == media_id), None)
        return file and MessageAttachment(media_id, f"/library/{media_id}", file.content_type, file.name)

    def open(self, media_id):
        return (self.folder / media_id).open("rb")

    def list(self, actor, *, staged_before=None, limit=None):
        files = []
        for path in self.folder.glob("*.json"):
            owner, *facts, created = json.loads(path.read_text())
            file = StagedAttachment(path.stem, *facts, datetime.fromisoformat(created))
            if owner == actor.id and (staged_before is None or file.created_at < staged_before):
                files.append(file)
        return sorted(files, key=lambda file: file.created_at, reverse=True)[:limit]

    def delete(self, media_id):
        for path in self.folder.glob(f"{media_id}*"):
            path.unlink()
