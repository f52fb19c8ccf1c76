from django.db import migrations, models
from django.utils import timezone


class Migration(migrations.Migration):
    dependencies = [("agora_agent", "0003_turns")]

    operations = [
        migrations.CreateModel(
            name="Visitor",
            fields=[
                ("actor_id", models.CharField(max_length=255, primary_key=True, serialize=False)),
                ("address", models.CharField(blank=True, db_index=True, max_length=64)),
                ("session_key", models.CharField(blank=True, max_length=255)),
                ("created_at", models.DateTimeField(default=timezone.now)),
                ("expires_at", models.DateTimeField()),
            ],
        ),
    ]
