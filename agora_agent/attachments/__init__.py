"""Staging, resolving, listing and sweeping files from Python."""

from agora_agent.attachments.access import (
    attachment_text,
    list_attachments,
    open_attachment,
    resolve_attachments,
)
from agora_agent.attachments.intake import stage_attachment
from agora_agent.attachments.preparation import PrepareReport, prepare_files
from agora_agent.attachments.references import referenced_media_ids
from agora_agent.attachments.removal import delete_attachment
from agora_agent.attachments.sweep import SweepReport, collectable_attachments, sweep_attachments
from agora_agent.stores.rows import actors_with_uploads

__all__ = [
    "PrepareReport",
    "SweepReport",
    "actors_with_uploads",
    "attachment_text",
    "collectable_attachments",
    "delete_attachment",
    "list_attachments",
    "open_attachment",
    "prepare_files",
    "referenced_media_ids",
    "resolve_attachments",
    "stage_attachment",
    "sweep_attachments",
]
