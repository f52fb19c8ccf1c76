from typing import Any

from django.apps import apps
from django.db import migrations
from django.db.models.functions import Left


def take_names_out(state: Any, schema_editor: Any) -> None:
    """0.1.0 logged the titles and file names of what staff deleted, where no erasure could find them."""
    # The real model, since a dependency on the admin's migrations would require the admin.
    if apps.is_installed("django.contrib.admin"):
        entries, connection = apps.get_model("admin", "LogEntry").objects, schema_editor.connection
        if entries.model._meta.db_table in connection.introspection.table_names():
            ours = entries.using(connection.alias).filter(content_type__app_label="agora_agent")
            ours.update(object_repr=Left("object_id", 200))


class Migration(migrations.Migration):
    dependencies = [("agora_agent", "0008_source_versions")]

    operations = [migrations.RunPython(take_names_out, migrations.RunPython.noop)]
