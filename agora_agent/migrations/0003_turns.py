from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("agora_agent", "0002_renditions")]

    operations = []
