"""The OpenAPI description of every route. The modules beside this one load only while a schema is made.

All use of drf-spectacular's internals is in this package. `tests/openapi` fails if they change.
"""

import sys
from typing import Any

from rest_framework.schemas.inspectors import DefaultSchema


class LazySchema(DefaultSchema):
    """Our descriptions when drf-spectacular asks, and the host's `DEFAULT_SCHEMA_CLASS` for anyone else."""

    def __get__(self, instance: Any, owner: Any) -> Any:
        if instance is None:
            return self
        # drf-yasg marks its views in the same way.
        is_asked = hasattr(instance, "swagger_fake_view") and "drf_spectacular.generators" in sys.modules
        if not is_asked or instance in self.instance_schemas:
            return super().__get__(instance, owner)
        from agora_agent.api.openapi.inspector import AgentSchema

        inspector = AgentSchema()
        inspector.view = instance
        return inspector
