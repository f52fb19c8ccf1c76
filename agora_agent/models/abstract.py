"""What all of the app's models share."""

from typing import ClassVar, Self, TypeVar

from django.db import models, router

M = TypeVar("M", bound=models.Model)


class PrimaryManager(models.Manager[M]):
    """Never reads from a replica: its lag would let the sweep miss a new reference."""

    def get_queryset(self) -> models.QuerySet[M]:
        return models.QuerySet(self.model, using=self._db or router.db_for_write(self.model))


class AppModel(models.Model):
    objects: ClassVar[PrimaryManager[Self]] = PrimaryManager()

    class Meta:
        abstract = True
