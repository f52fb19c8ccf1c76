from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("agora_agent", "0014_message_citations")]

    # The table keeps its name, so that processes of the last release go on working.
    operations = [
        migrations.AlterModelTable("DeliveryLesson", "agora_agent_deliverylesson"),
        migrations.RenameModel("DeliveryLesson", "CapabilityFact"),
    ]
