from collections.abc import Iterator
from typing import Any

import django.db.models.deletion
from django.db import migrations, models

_KINDS = ("model", "thumbnail", "original")
_BATCH_SIZE = 1000


def _batches(rows: Any) -> Iterator[list[Any]]:
    rows = rows.order_by("pk")
    batch = list(rows[:_BATCH_SIZE])
    while batch:
        yield batch
        batch = list(rows.filter(pk__gt=batch[-1].pk)[:_BATCH_SIZE])


def copies_to_rows(apps: Any, schema_editor: Any) -> None:
    """Each object stays under its key."""
    media, renditions, pieces = (
        apps.get_model("agora_agent", name).objects.using(schema_editor.connection.alias)
        for name in ("Media", "Rendition", "UploadPiece")
    )
    for batch in _batches(media.exclude(key="")):
        # What an unfinished upload wrote may be half written, and belongs to no file yet.
        pieces.bulk_create(
            pieces.model(
                media_id=row.pk,
                collection=row.collection,
                owner_type=row.owner_type,
                storage=row.storage,
                key=key,
            )
            for row in batch
            if row.expires_at
            for key in (row.key, row.model_key, row.thumbnail_key, row.original_key)
            if key
        )
        renditions.bulk_create(
            renditions.model(
                media_id=row.pk,
                kind=kind,
                storage=row.storage,
                key=getattr(row, f"{kind}_key"),
                content_type=getattr(row, f"{kind}_content_type"),
                size_bytes=row.model_size_bytes if kind == "model" else 0,
            )
            for row in batch
            if not row.expires_at
            for kind in _KINDS
            if getattr(row, f"{kind}_key")
        )
    media.filter(expires_at__isnull=False).update(key="")


def rows_to_copies(apps: Any, schema_editor: Any) -> None:
    media, renditions = (
        apps.get_model("agora_agent", name).objects.using(schema_editor.connection.alias)
        for name in ("Media", "Rendition")
    )
    for batch in _batches(renditions.filter(kind__in=_KINDS).exclude(key="")):
        for copy in batch:
            fields = {f"{copy.kind}_key": copy.key, f"{copy.kind}_content_type": copy.content_type}
            size = {"model_size_bytes": copy.size_bytes} if copy.kind == "model" else {}
            media.filter(pk=copy.media_id, storage=copy.storage).update(**fields, **size)


def _id() -> "models.BigAutoField[int, int]":
    return models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


class Migration(migrations.Migration):
    dependencies = [("agora_agent", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="Rendition",
            fields=[
                ("id", _id()),
                (
                    "media",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="renditions",
                        to="agora_agent.media",
                    ),
                ),
                ("kind", models.CharField(max_length=16)),
                ("name", models.CharField(blank=True, max_length=128)),
                ("version", models.CharField(blank=True, max_length=32)),
                (
                    "state",
                    models.CharField(
                        choices=[("making", "Making"), ("ready", "Ready"), ("failed", "Failed")],
                        default="ready",
                        max_length=16,
                    ),
                ),
                ("storage", models.CharField(blank=True, max_length=100)),
                ("key", models.CharField(blank=True, max_length=512)),
                ("content_type", models.CharField(blank=True, max_length=255)),
                ("size_bytes", models.BigIntegerField(default=0)),
                ("facts", models.JSONField(blank=True, default=dict)),
                ("lease", models.CharField(blank=True, max_length=32)),
                ("retry_at", models.DateTimeField(blank=True, null=True)),
                ("attempts", models.IntegerField(default=0)),
                ("error_code", models.CharField(blank=True, max_length=32)),
                ("error", models.TextField(blank=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("media", "kind", "name", "version"), name="agora_one_rendition"
                    )
                ]
            },
        ),
        migrations.CreateModel(
            name="RenditionBlock",
            fields=[
                ("id", _id()),
                ("key", models.CharField(db_index=True, max_length=512)),
                ("data", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Erasure",
            fields=[
                ("actor_digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("erased_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.AddField("media", "owner_erased", models.BooleanField(default=False)),
        migrations.AddField("media", "chosen_at", models.DateTimeField(blank=True, null=True)),
        migrations.AddField("media", "language", models.CharField(blank=True, max_length=35)),
        migrations.AddField("uploadpiece", "awaited", models.BooleanField(default=False)),
        migrations.RunPython(copies_to_rows, rows_to_copies),
        migrations.RemoveField("media", "model_key"),
        migrations.RemoveField("media", "model_content_type"),
        migrations.RemoveField("media", "model_size_bytes"),
        migrations.RemoveField("media", "thumbnail_key"),
        migrations.RemoveField("media", "thumbnail_content_type"),
        migrations.RemoveField("media", "original_key"),
    ]
