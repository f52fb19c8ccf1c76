from datetime import timedelta

import pytest
from django.utils import timezone

from agora_agent.attachments import sweep_attachments
from agora_agent.attachments.access import find_file
from agora_agent.errors import AgentError
from agora_agent.models import Media, Rendition
from agora_agent.stores.deadlines import Deadline
from tests.support import drawn

REPORT = drawn.pdf(["Revenue rose", "Costs fell"])


def of(person, media_id, **deadline):
    file = find_file(person.actor, media_id)
    file.renditions.deadline = Deadline(**deadline)
    return file


def code_of(call, *args):
    with pytest.raises(AgentError) as raised:
        call(*args)
    return raised.value.code


def sweep(**options):
    return sweep_attachments(older_than=timezone.now() + timedelta(minutes=1), **options)


def nothing_is_left(host):
    return not (host.stored_files() or Media.objects.exists() or Rendition.objects.exists())
