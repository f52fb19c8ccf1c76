"""Keeps what retries learned, for all processes.

Blame is a guess. So a lesson about a file holds only for the message that last carried it, and attaching
the file again gives it another chance. `attached_to` maps each media id to the id of that message.
"""

import json
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from agora_agent.llm.delivery.choice import HOST_PREFIX, Overrides
from agora_agent.models import DeliveryLesson

# Providers change, so everything gets another chance in time.
_REMEMBERED_FOR = timedelta(days=1)


def _subjects(attached_to: Mapping[str, UUID]) -> dict[str, str]:
    return {media_id: f"{message_id} {media_id}" for media_id, message_id in attached_to.items()}


def recall(model: str, attached_to: Mapping[str, UUID]) -> Overrides:
    media_ids = {subject: media_id for media_id, subject in _subjects(attached_to).items()}
    relevant = Q(subject__in=list(media_ids)) | Q(subject__startswith=HOST_PREFIX)
    lessons = DeliveryLesson.objects.filter(relevant, model=model, expires_at__gt=timezone.now())
    return {media_ids.get(subject, subject): form for subject, form in lessons.values_list("subject", "form")}


def remember(model: str, attached_to: Mapping[str, UUID], lessons: Overrides) -> None:
    now, subjects = timezone.now(), _subjects(attached_to)
    DeliveryLesson.objects.filter(expires_at__lte=now).delete()
    DeliveryLesson.objects.bulk_create(
        [
            DeliveryLesson(
                model=model, subject=subjects.get(key, key), form=form, expires_at=now + _REMEMBERED_FOR
            )
            for key, form in sorted(lessons.items())
        ],
        update_conflicts=True,
        unique_fields=["model", "subject"],
        update_fields=["form", "expires_at"],
    )


def read(model: str, subjects: Sequence[str], *, prefixes: Sequence[str] = ()) -> dict[str, Any]:
    """What is known of these subjects, and of any that begin with one of `prefixes`."""
    relevant = Q(subject__in=subjects)
    for prefix in prefixes:
        relevant |= Q(subject__startswith=prefix)
    lessons = DeliveryLesson.objects.filter(relevant, model=model, expires_at__gt=timezone.now())
    return {subject: json.loads(form) for subject, form in lessons.values_list("subject", "form")}


def write(model: str, lessons: Mapping[str, Any]) -> None:
    """Each value is up to 16 characters as JSON."""
    now = timezone.now()
    DeliveryLesson.objects.filter(expires_at__lte=now).delete()
    DeliveryLesson.objects.bulk_create(
        [
            DeliveryLesson(
                model=model,
                subject=subject,
                form=json.dumps(lessons[subject], separators=(",", ":")),
                expires_at=now + _REMEMBERED_FOR,
            )
            for subject in sorted(lessons)
        ],
        update_conflicts=True,
        unique_fields=["model", "subject"],
        update_fields=["form", "expires_at"],
    )
