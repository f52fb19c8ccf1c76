from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("helpdesk", "0002_ticket_form_id")]

    operations = [
        migrations.CreateModel(
            name="Policy",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("tenant", models.CharField(max_length=40)),
                ("file", models.FileField(upload_to="policies")),
            ],
        ),
    ]
