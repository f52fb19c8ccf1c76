"""Every refusal the app makes, with the HTTP status that its code maps to."""

from typing import Any

STATUS_BY_CODE = {
    "invalid_request": 400,
    "invalid_attachment": 400,
    "too_many_attachments": 400,
    "thread_required": 400,
    "model_not_allowed": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "attachment_forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "run_active": 409,
    "thread_changed": 409,
    "already_decided": 409,
    "attachment_in_use": 409,
    "upload_incomplete": 409,
    "offset_mismatch": 409,
    "gone": 410,
    "length_required": 411,
    "unsupported_version": 412,
    "too_large": 413,
    "quota_exceeded": 413,
    "unsupported_type": 415,
    "range_not_satisfiable": 416,
    "unreadable_file": 422,
    "password_protected": 422,
    "size_mismatch": 422,
    "rejected": 422,
    "attachment_unread": 422,
    "rate_limited": 429,
    "token_quota_exceeded": 429,
    "checksum_mismatch": 460,
    "attachments_disabled": 501,
    "inventory_unavailable": 501,
    "model_not_configured": 501,
    "run_failed": 502,
    "model_no_output": 502,
    "storage_unavailable": 503,
    "runner_unavailable": 503,
}


class AgentError(Exception):
    """A refusal. `message` names the cause and the fix, and is safe to show to the person.

    `details` are more fields for its JSON body.
    """

    def __init__(
        self,
        code: str,
        message: str,
        *,
        retry_after: int | None = None,
        details: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.status = STATUS_BY_CODE[code]
        self.retry_after = retry_after
        self.details = details or {}

    def __str__(self) -> str:
        return self.message

    @property
    def notices(self) -> list[dict[str, str]]:
        """With `attachment_unread`, what the model lacked of each file."""
        return list(self.details.get("notices", ()))


class AttachmentInventoryError(AgentError):
    """The app cannot tell which files exist or which are in use, and will not guess."""

    def __init__(self, message: str) -> None:
        super().__init__("inventory_unavailable", message)
        self.args = (message,)


def not_found(what: str) -> AgentError:
    return AgentError("not_found", f"There is no such {what}.")


def words_of(detail: object) -> str:
    """The sentences in a DRF exception's `detail`, however they are nested."""
    if isinstance(detail, dict):
        detail = list(detail.values())
    return " ".join(map(words_of, detail)) if isinstance(detail, list) else str(detail)
