from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agora_agent", "0009_admin_log"),
    ]

    operations = [
        migrations.AddField(
            model_name="message",
            name="hidden_position",
            field=models.IntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="hidden_with",
            field=models.UUIDField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="unlinked_files",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="version_count",
            field=models.IntegerField(default=1),
        ),
        migrations.AddField(
            model_name="message",
            name="version_group",
            field=models.UUIDField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="version_index",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="copy_of",
            field=models.UUIDField(blank=True, null=True),
        ),
    ]
