import json
from typing import Any

from django.db import models


class VerbatimJSONField(models.JSONField):
    """Stored as text, so it cannot be queried. PostgreSQL's jsonb would reorder each object's keys."""

    def db_type(self, connection: Any) -> str | None:
        return models.TextField().db_type(connection)

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> str:
        return json.dumps(value)
