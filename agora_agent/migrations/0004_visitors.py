from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("agora_agent", "0003_turns")]

    operations = []
