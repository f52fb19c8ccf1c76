from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agora_agent", "0006_recount_tall_images"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="error_details",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="usage",
            name="account",
            field=models.CharField(blank=True, max_length=255),
        ),
        migrations.AddField(
            model_name="usage",
            name="margin_tokens",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="usage",
            name="reserved_until",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddIndex(
            model_name="usage",
            index=models.Index(fields=["account", "created_at"], name="agora_usage_by_account"),
        ),
    ]
