"""Anonymous actors, who last as long as their sessions."""

from typing import Any, ClassVar

from django.db import models
from django.utils import timezone

from agora_agent.models.abstract import AppModel, PrimaryManager
from agora_agent.values import MAX_ID_CHARS, Actor


class VisitorManager(PrimaryManager["Visitor"]):
    def address_of(self, actor: Actor) -> str:
        """Blank for an actor who is no visitor."""
        if not actor.is_anonymous:
            return ""
        return self.filter(pk=actor.id).values_list("address", flat=True).first() or ""

    def neighbours_of(self, actor: Actor) -> "models.QuerySet[Visitor, Any]":
        """The ids at a visitor's address. Any may be the same person, with another cookie."""
        address = self.address_of(actor)
        return (self.filter(address=address) if address else self.none()).values("actor_id")


class Visitor(AppModel):
    actor_id = models.CharField(primary_key=True, max_length=MAX_ID_CHARS)
    # A keyed hash of the first one. Were it to follow the visitor, moving would free the quota.
    address = models.CharField(max_length=64, blank=True, db_index=True)
    # Only for a session backend that can be asked about one key, and cannot be listed.
    session_key = models.CharField(max_length=255, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    # When the session ends at the latest, unless another request extends it.
    expires_at = models.DateTimeField()

    objects: ClassVar[VisitorManager] = VisitorManager()
