"""What all of the app's models share."""

from typing import ClassVar, Self

from django.db import models

from agora_agent._internal.database import PrimaryManager


class AppModel(models.Model):
    objects: ClassVar[PrimaryManager[Self]] = PrimaryManager()

    class Meta:
        abstract = True
