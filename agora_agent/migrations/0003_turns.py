import uuid
from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

from agora_agent.models.fields import VerbatimJSONField


def keep_text_of_unfinished_runs(apps: Any, schema_editor: Any) -> None:
    """The log held the stream's frames, and now holds events. A run that has ended needs neither."""
    alias = schema_editor.connection.alias
    runs = apps.get_model("agora_agent", "Run").objects.using(alias)
    batches = apps.get_model("agora_agent", "FrameBatch").objects.using(alias)
    runs.filter(ended_at__isnull=False).delete()
    batches.exclude(run_id__in=runs.values("pk")).delete()
    for batch in batches.all():
        batch.frames = [
            [frame_id, "TextDelta", {"text": frame["text"] if frame["kind"] == "text" else ""}]
            for frame_id, frame in batch.frames
        ]
        batch.save()


class Migration(migrations.Migration):
    dependencies = [
        ("agora_agent", "0002_renditions"),
    ]

    operations = [
        migrations.CreateModel(
            name="Receipt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("owner_id", models.CharField(max_length=255)),
                ("client_id", models.CharField(max_length=255)),
                ("run_id", models.UUIDField()),
                ("answer_id", models.UUIDField()),
            ],
        ),
        migrations.CreateModel(
            name="ToolCall",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("position", models.IntegerField()),
                ("name", models.TextField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("awaiting_approval", "Awaiting Approval"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                        ],
                        max_length=32,
                    ),
                ),
                ("needs_approval", models.BooleanField(default=False)),
                ("error", models.TextField(blank=True)),
                ("input", VerbatimJSONField(blank=True, null=True)),
                ("output", VerbatimJSONField(blank=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Usage",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("actor_id", models.CharField(blank=True, max_length=255)),
                ("thread_id", models.UUIDField(blank=True, null=True)),
                ("run_id", models.UUIDField(blank=True, db_index=True, null=True)),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("model", models.CharField(max_length=255)),
                ("purpose", models.CharField(max_length=16)),
                ("outcome", models.CharField(max_length=16)),
                ("input_tokens", models.IntegerField(default=0)),
                ("output_tokens", models.IntegerField(default=0)),
                ("cached_tokens", models.IntegerField(default=0)),
                ("cost_usd", models.DecimalField(blank=True, decimal_places=9, max_digits=15, null=True)),
                ("estimated", models.BooleanField(default=False)),
            ],
            options={
                "verbose_name_plural": "usage",
            },
        ),
        migrations.AddField(
            model_name="message",
            name="call_count",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="message",
            name="client_id",
            field=models.CharField(blank=True, max_length=100),
        ),
        migrations.AddField(
            model_name="message",
            name="error",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="message",
            name="finish_reason",
            field=models.CharField(blank=True, max_length=32),
        ),
        migrations.AddField(
            model_name="message",
            name="held",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="message",
            name="html",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="message",
            name="html_version",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="message",
            name="model_name",
            field=models.CharField(blank=True, max_length=255),
        ),
        migrations.AddField(
            model_name="message",
            name="origin",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="output",
            field=VerbatimJSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="steps",
            field=VerbatimJSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="draft_id",
            field=models.UUIDField(default=uuid.uuid4),
        ),
        migrations.AddField(
            model_name="run",
            name="kind",
            field=models.CharField(
                choices=[("answer", "Answer"), ("regenerate", "Regenerate"), ("continue", "Continue")],
                default="answer",
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="lapses",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="run",
            name="origin",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="left_out_at",
            field=models.DateTimeField(null=True, blank=True),
        ),
        migrations.AddField(
            model_name="run",
            name="saved_text",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="thread",
            name="awaits_approval",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="thread",
            name="context",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="thread",
            name="copied_chars",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="thread",
            name="key",
            field=models.CharField(blank=True, max_length=255),
        ),
        migrations.AddField(
            model_name="thread",
            name="version",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="trace",
            name="message_id",
            field=models.UUIDField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="trace",
            name="run_id",
            field=models.UUIDField(blank=True, null=True),
        ),
        migrations.AlterField(
            model_name="message",
            name="status",
            field=models.CharField(blank=True, max_length=32),
        ),
        migrations.AlterField(
            model_name="run",
            name="outcome",
            field=models.CharField(
                blank=True,
                choices=[
                    ("completed", "Completed"),
                    ("truncated", "Truncated"),
                    ("awaiting_approval", "Awaiting Approval"),
                    ("cancelled", "Cancelled"),
                    ("failed", "Failed"),
                ],
                max_length=32,
            ),
        ),
        migrations.AddConstraint(
            model_name="thread",
            constraint=models.UniqueConstraint(
                condition=models.Q(("key", ""), _negated=True),
                fields=("owner_id", "key"),
                name="agora_thread_by_key",
            ),
        ),
        migrations.AddField(
            model_name="receipt",
            name="thread",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="receipts", to="agora_agent.thread"
            ),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="message",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="calls", to="agora_agent.message"
            ),
        ),
        migrations.AddIndex(
            model_name="usage",
            index=models.Index(fields=["actor_id", "created_at"], name="agora_usage_by_actor"),
        ),
        migrations.AddConstraint(
            model_name="receipt",
            constraint=models.UniqueConstraint(fields=("owner_id", "client_id"), name="agora_sent_once"),
        ),
        migrations.RunPython(keep_text_of_unfinished_runs, migrations.RunPython.noop),
    ]
