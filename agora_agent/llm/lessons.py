"""What retries proved about a model, kept for all processes."""

import json
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.utils import timezone

from agora_agent.models import DeliveryLesson

# Providers change, so everything gets another chance in time.
_REMEMBERED_FOR = timedelta(days=1)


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
