"""What retries proved about a model, kept for all processes."""

import json
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from django.db import connections
from django.utils import timezone

from agora_agent._internal.database import database_alias
from agora_agent.models import DeliveryLesson

# Providers change, so everything gets another chance in time.
_REMEMBERED_FOR = timedelta(days=1)


def read(model: str, subjects: Sequence[str], *, prefixes: Sequence[str] = ()) -> dict[str, Any]:
    """What is known of these subjects, and of any that begin with one of `prefixes`."""
    # The ORM takes several times longer to build this than the database to run it, before each first word.
    relevant = ["subject = %s"] * len(subjects) + [f"SUBSTR(subject, 1, {len(p)}) = %s" for p in prefixes]
    connection = connections[database_alias()]
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT subject, form FROM {DeliveryLesson._meta.db_table} "
            f"WHERE model = %s AND expires_at > %s AND ({' OR '.join(relevant)})",
            [model, connection.ops.adapt_datetimefield_value(timezone.now()), *subjects, *prefixes],
        )
        return {subject: json.loads(form) for subject, form in cursor.fetchall()}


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
