"""Lists that come a page at a time."""

from datetime import datetime

from rest_framework.request import Request
from rest_framework.utils.urls import replace_query_param


def link_to_next(request: Request, last_time: datetime, last_id: object) -> str:
    """The `Link` header. `serializers.base.Cursor` reads what it holds."""
    url = replace_query_param(request.build_absolute_uri(), "cursor", f"{last_time.isoformat()}_{last_id}")
    return f'<{url}>; rel="next"'
