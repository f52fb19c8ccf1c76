from datetime import UTC, datetime
from typing import Any

from django.conf import settings
from django.db import migrations
from django.db.models import F, Q


def reopen_model_copies(apps: Any, schema_editor: Any) -> None:
    """The first release counted neither slices nor a TIFF's pages. Each such image's next use now does."""
    media, renditions = (
        apps.get_model("agora_agent", name).objects.using(schema_editor.connection.alias)
        for name in ("Media", "Rendition")
    )
    is_tiff = Q(content_type="image/tiff") | Q(original_content_type="image/tiff")
    uncounted = media.filter(is_tiff | Q(height__gt=2 * F("width")), language="", state="ready")
    lapsed = {"state": "making", "retry_at": datetime(2000, 1, 1, tzinfo=UTC if settings.USE_TZ else None)}
    for media_id in uncounted.exclude(storage="").values_list("pk", flat=True).iterator():
        renditions.update_or_create(media_id=media_id, kind="model", name="", version="", defaults=lapsed)


def forget_guessed_encodings(apps: Any, schema_editor: Any) -> None:
    """The first release guessed with no language to go by, unless the site named the candidates."""
    if "TEXT_ENCODINGS" not in (getattr(settings, "AGORA_AGENT", {}).get("ATTACHMENTS") or {}):
        media = apps.get_model("agora_agent", "Media").objects.using(schema_editor.connection.alias)
        media.filter(language="").exclude(text_encoding__startswith="utf").update(text_encoding="")


class Migration(migrations.Migration):
    dependencies = [("agora_agent", "0005_tool_call_display")]

    operations = [
        migrations.RunPython(reopen_model_copies, migrations.RunPython.noop),
        migrations.RunPython(forget_guessed_encodings, migrations.RunPython.noop),
    ]
