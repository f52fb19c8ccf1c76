from django.db import migrations, models

from agora_agent.models.fields import VerbatimJSONField


class Migration(migrations.Migration):
    dependencies = [("agora_agent", "0004_visitors")]

    operations = [
        migrations.AddField("media", "growth_bytes", models.BigIntegerField(default=0)),
        migrations.AddField("media", "origin", models.JSONField(blank=True, null=True)),
        migrations.AddField("media", "prepared", models.CharField(blank=True, max_length=32)),
        migrations.AddField("media", "recheck", models.BooleanField(default=False)),
        migrations.AddField("media", "source_version", models.CharField(blank=True, max_length=64)),
        migrations.AddField("message", "citations", models.JSONField(blank=True, null=True)),
        migrations.AddField("message", "sources", models.JSONField(blank=True, null=True)),
        migrations.AddField("message", "hidden_position", models.IntegerField(blank=True, null=True)),
        migrations.AddField("message", "hidden_with", models.UUIDField(blank=True, null=True)),
        migrations.AddField("message", "unlinked_files", models.JSONField(blank=True, null=True)),
        migrations.AddField("message", "version_count", models.IntegerField(default=1)),
        migrations.AddField("message", "version_group", models.UUIDField(blank=True, null=True)),
        migrations.AddField("message", "version_index", models.IntegerField(default=0)),
        migrations.AddField("run", "error_details", models.JSONField(blank=True, null=True)),
        migrations.AddField("run", "sources", models.JSONField(blank=True, null=True)),
        migrations.AddField("toolcall", "after", models.JSONField(blank=True, null=True)),
        migrations.AddField("toolcall", "copy_of", models.UUIDField(blank=True, null=True)),
        migrations.AddField("toolcall", "display", VerbatimJSONField(blank=True, null=True)),
        migrations.AddField("usage", "account", models.CharField(blank=True, max_length=255)),
        migrations.AddField("usage", "margin_tokens", models.IntegerField(default=0)),
        migrations.AddField("usage", "reserved_until", models.DateTimeField(blank=True, null=True)),
        migrations.AddIndex(
            "usage", models.Index(fields=["account", "created_at"], name="agora_usage_by_account")
        ),
        migrations.CreateModel(
            name="IndexShard",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.SmallIntegerField()),
                ("version", models.SmallIntegerField()),
                ("scans", models.IntegerField(default=0)),
                ("data", models.BinaryField()),
                (
                    "text",
                    models.ForeignKey(
                        "agora_agent.rendition",
                        models.CASCADE,
                        related_name="+",
                        db_constraint=False,
                        db_index=False,
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("text", "number"), name="agora_one_shard")]
            },
        ),
        migrations.AlterModelTable("DeliveryLesson", "agora_agent_deliverylesson"),
        migrations.RenameModel("DeliveryLesson", "CapabilityFact"),
    ]
