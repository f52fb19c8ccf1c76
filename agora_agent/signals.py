"""Sent after commit. A receiver that raises is logged by Django and fails nothing."""

from django.dispatch import Signal

attachment_staged = Signal()
"""Arguments: `actor`, `media_id` and `attachment`, a `StagedAttachment`."""

attachment_deleted = Signal()
"""Arguments: `actor` (the uploader) and `media_id`."""

turn_finished = Signal()
"""Arguments: `actor`, `thread_id`, `run_id`, `outcome`, `message_id` (None if nothing was said) and
`usage`, the `UsageTotal` of the run's model calls."""
