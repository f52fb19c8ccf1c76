"""Apart from 0005, since PostgreSQL cannot change a table's rows and its columns in one transaction."""

import re
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Any

from django.apps import apps as installed
from django.conf import settings
from django.db import migrations
from django.db.models import F, Q
from django.db.models.functions import Left
from django.utils import timezone

from agora_agent.actors import actors_are_users


def _rows(apps: Any, schema_editor: Any, model: str) -> Any:
    return apps.get_model("agora_agent", model).objects.using(schema_editor.connection.alias)


def reopen_model_copies(apps: Any, schema_editor: Any) -> None:
    """0.1.0 counted neither slices nor a TIFF's pages. Each such image's next use now does."""
    media, renditions = _rows(apps, schema_editor, "Media"), _rows(apps, schema_editor, "Rendition")
    is_tiff = Q(content_type="image/tiff") | Q(original_content_type="image/tiff")
    uncounted = media.filter(is_tiff | Q(height__gt=2 * F("width")), language="", state="ready")
    lapsed = {"state": "making", "retry_at": datetime(2000, 1, 1, tzinfo=UTC if settings.USE_TZ else None)}
    for media_id in uncounted.exclude(storage="").values_list("pk", flat=True).iterator():
        renditions.update_or_create(media_id=media_id, kind="model", name="", version="", defaults=lapsed)


def forget_guessed_encodings(apps: Any, schema_editor: Any) -> None:
    """0.1.0 guessed with no language to go by, unless the site named the candidates."""
    if "TEXT_ENCODINGS" not in (getattr(settings, "AGORA_AGENT", {}).get("ATTACHMENTS") or {}):
        media = _rows(apps, schema_editor, "Media")
        media.filter(language="").exclude(text_encoding__startswith="utf").update(text_encoding="")


def take_names_out(apps: Any, schema_editor: Any) -> None:
    """0.1.0 logged the titles and file names of what staff deleted, where no erasure could find them."""
    # The real model, since a dependency on the admin's migrations would require the admin.
    if installed.is_installed("django.contrib.admin"):
        entries, connection = installed.get_model("admin", "LogEntry").objects, schema_editor.connection
        if entries.model._meta.db_table in connection.introspection.table_names():
            ours = entries.using(connection.alias).filter(content_type__app_label="agora_agent")
            ours.update(object_repr=Left("object_id", 200))


def record_visitors(apps: Any, schema_editor: Any) -> None:
    """0.1.0 kept no list of them. Nothing is known of their sessions, so each gets the longest possible."""
    owners: set[str] = set()
    for model in ("Thread", "Media"):
        anonymous = _rows(apps, schema_editor, model).filter(owner_id__startswith="anon:")
        owners.update(anonymous.values_list("owner_id", flat=True))
    # A host's resolver may give out ids like ours.
    if not owners or not actors_are_users():
        return
    longest = timedelta(seconds=settings.SESSION_COOKIE_AGE)
    if not settings.SESSION_ENGINE.endswith(".signed_cookies"):
        # Browsers keep no cookie for longer.
        longest = max(longest, timedelta(days=400))
    visitors = _rows(apps, schema_editor, "Visitor")
    ours = [owner for owner in owners if re.fullmatch(r"anon:[\w-]{32}", owner, re.ASCII)]
    rows = [visitors.model(owner, expires_at=timezone.now() + longest) for owner in ours]
    visitors.bulk_create(rows, batch_size=1000, ignore_conflicts=True)


def join_doubled_answers(apps: Any, schema_editor: Any) -> None:
    """A Regenerate that broke off left its fragment after the old answer. They become versions."""
    messages = _rows(apps, schema_editor, "Message")
    under_way = set(
        _rows(apps, schema_editor, "Run").filter(ended_at=None).values_list("draft_id", flat=True)
    )
    ordered = messages.filter(position__isnull=False).order_by("thread_id", "position")
    rows = ordered.values_list("id", "thread_id", "role", "call_count", named=True).iterator()
    groups = (list(group) for _, group in groupby(rows, lambda row: (row.thread_id, row.role)))
    for answers in [group for group in groups if len(group) > 1 and group[0].role == "assistant"]:
        first, last = answers[0], answers[-1]
        # The last one took over the tool calls and their files.
        shown = last if last.call_count or last.id in under_way else first
        for index, answer in enumerate(answers):
            row = messages.filter(pk=answer.id)
            row.update(version_group=first.id, version_index=index, version_count=len(answers))
            if answer is not shown:
                row.update(hidden_with=answer.id, hidden_position=F("position"), position=None)


class Migration(migrations.Migration):
    dependencies = [("agora_agent", "0005_versions_and_citations")]

    operations = [
        migrations.RunPython(reopen_model_copies, migrations.RunPython.noop),
        migrations.RunPython(forget_guessed_encodings, migrations.RunPython.noop),
        migrations.RunPython(take_names_out, migrations.RunPython.noop),
        migrations.RunPython(record_visitors, migrations.RunPython.noop),
        migrations.RunPython(join_doubled_answers, migrations.RunPython.noop),
    ]
