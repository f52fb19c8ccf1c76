"""What has been made of a file, so that nothing is made twice."""

from django.db import models

from agora_agent.models.abstract import AppModel

COPY_KINDS = ("model", "thumbnail", "original")


class Rendition(AppModel):
    """A copy, the text, a page's picture, a table or an index. A failure to make one is a row too."""

    class State(models.TextChoices):
        MAKING = "making"
        READY = "ready"
        FAILED = "failed"

    # With a constraint, a write would lock the file's row, and a deleter would take that for a send.
    media = models.ForeignKey(
        "agora_agent.Media", models.CASCADE, related_name="renditions", db_constraint=False, db_index=False
    )
    kind = models.CharField(max_length=16)
    # Which one of its kind, such as a page's number.
    name = models.CharField(max_length=128, blank=True)
    # Of the code that made it. Another version makes its own.
    version = models.CharField(max_length=32, blank=True)
    state = models.CharField(max_length=16, choices=State, default=State.READY)

    # Blank where what it would be made from will do as it is.
    storage = models.CharField(max_length=100, blank=True)
    key = models.CharField(max_length=512, blank=True)
    content_type = models.CharField(max_length=255, blank=True)
    size_bytes = models.BigIntegerField(default=0)
    facts = models.JSONField(default=dict, blank=True)

    # Whoever is making it.
    lease = models.CharField(max_length=32, blank=True)
    # By the database's clock. Past it, anyone may try again, or the sweep takes a row that is ready.
    retry_at = models.DateTimeField(null=True, blank=True)
    attempts = models.IntegerField(default=0)
    error_code = models.CharField(max_length=32, blank=True)
    error = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["media", "kind", "name", "version"], name="agora_one_rendition")
        ]


class IndexShard(AppModel):
    """Part of the search index of a text."""

    text = models.ForeignKey(Rendition, models.CASCADE, related_name="+", db_constraint=False, db_index=False)
    number = models.SmallIntegerField()
    version = models.SmallIntegerField()
    # The text's pages that are only a picture. A search names them without opening the file.
    scans = models.IntegerField(default=0)
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["text", "number"], name="agora_one_shard")]


class RenditionBlock(AppModel):
    """Part of a rendition's bytes, on a site with its own store and no `STORAGE`."""

    key = models.CharField(max_length=512, db_index=True)
    data = models.BinaryField()
