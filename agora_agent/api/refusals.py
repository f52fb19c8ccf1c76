"""Every refusal as `{"message", "code"}`, whoever raised it."""

import re

from django.core.exceptions import BadRequest, PermissionDenied, SuspiciousOperation
from django.db import DatabaseError
from django.http import Http404, JsonResponse, UnreadablePostError
from rest_framework.exceptions import APIException

from agora_agent._internal.database import DATABASE_DOWN
from agora_agent._internal.logs import logger
from agora_agent.errors import AgentError, words_of
from agora_agent.schemas.responses import Refusal

_NO_TABLE = re.compile(r'no such table: agora_agent_|relation "agora_agent_\w+" does not exist')
_CODE_BY_DRF_STATUS = {
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    429: "rate_limited",
}


def as_refusal(error: Exception) -> AgentError | None:
    """None for a fault that is not the client's, which Django should report."""
    if isinstance(error, AgentError):
        return error
    if isinstance(error, APIException):
        wait = getattr(error, "wait", None)
        code = _CODE_BY_DRF_STATUS.get(error.status_code, "invalid_request")
        return AgentError(code, words_of(error.detail), retry_after=wait and int(wait))
    if isinstance(error, PermissionDenied):
        return AgentError("forbidden", str(error) or "You may not do this.")
    if isinstance(error, Http404):
        return AgentError("not_found", "There is nothing here.")
    if isinstance(error, SuspiciousOperation | BadRequest | UnreadablePostError):
        return AgentError("invalid_request", f"The request could not be read: {error}")
    if isinstance(error, DatabaseError) and _NO_TABLE.search(str(error)):
        return AgentError("storage_unavailable", "The app's tables are missing. Run `manage.py migrate`.")
    if isinstance(error, DATABASE_DOWN):
        logger.error("The database failed: %s", error)
        return AgentError("storage_unavailable", "The database is not available just now. Try again.")
    return None


def refusal_response(refusal: AgentError) -> JsonResponse:
    body = Refusal(message=refusal.message, code=refusal.code)
    response = JsonResponse({**body, **refusal.details}, status=refusal.status)
    if refusal.retry_after is not None:
        response["Retry-After"] = str(refusal.retry_after)
    return response
