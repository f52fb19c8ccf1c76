from django.conf import settings
from django.db import models
from django.urls import reverse

from agora_agent.models import Media


class Ticket(models.Model):
    customer = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    subject = models.CharField(max_length=200)
    # The key holds the file against the sweep.
    file = models.ForeignKey(Media, models.PROTECT, null=True, blank=True, related_name="+")
    category = models.CharField(max_length=20, blank=True)
    is_urgent = models.BooleanField(default=False)
    # Names the form that opened it, so that a double click opens one ticket.
    form_id = models.UUIDField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["customer", "form_id", "subject"], name="one_ticket_per_form")
        ]

    def __str__(self) -> str:
        return self.subject

    def get_absolute_url(self) -> str:
        return reverse("ticket", args=[self.pk])


class Policy(models.Model):
    tenant = models.CharField(max_length=40)
    file = models.FileField(upload_to="policies")

    def __str__(self) -> str:
        return self.file.name
