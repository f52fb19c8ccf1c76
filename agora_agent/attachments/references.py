"""Which files are in use. Where that cannot be told, it raises."""

from collections.abc import Callable, Container, Iterable, Iterator
from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

from django.db import router
from django.db.models import ManyToOneRel

from agora_agent._internal.batches import in_batches
from agora_agent._internal.logs import logger
from agora_agent.conf import attachment_settings
from agora_agent.errors import AttachmentInventoryError
from agora_agent.models import Media, MessageMedia
from agora_agent.values import Actor, id_list, is_id

# Each as its model and its primary key.
Rows = Container[tuple[Any, Any]]


def referenced_media_ids(media_ids: Iterable[str], *, actor: Actor | None = None) -> set[str]:
    """Those of `media_ids` that a message, a queued message or the host's own data holds.

    With `actor`, only messages in that actor's threads count; the host's data counts either way.
    """
    links = (
        MessageMedia.objects.filter(message__thread__owner_id=actor.id)
        if actor
        else MessageMedia.objects.all()
    )
    referenced: set[str] = set()
    for batch in in_batches(filter(is_id, id_list(media_ids))):
        referenced.update(links.filter(media_id__in=batch).values_list("media_id", flat=True).distinct())
        referenced |= held_by_host(batch)
    return referenced


def held_by_host(media_ids: Iterable[str], *, without: Rows = frozenset()) -> set[str]:
    """Those that a `REFERENCES` source or a foreign key of the host's holds, but for the rows `without`."""
    by_keys: Callable[..., Any] = partial(held_by_foreign_keys, without=without)
    sources = [*(attachment_settings().references or ()), by_keys]
    return {held for batch in in_batches(media_ids) for source in sources for held in _ask(source, batch)}


def perhaps_in_host_tables(media_ids: Iterable[str]) -> set[str]:
    """Files that the host took for its own use, while it gives no `REFERENCES` to ask."""
    if attachment_settings().references is not None:
        return set()
    taken = Media.objects.filter(taken_by_host=True).values_list("pk", flat=True)
    return {media_id for batch in in_batches(media_ids) for media_id in taken.filter(pk__in=batch)}


def chosen_since(media_ids: Iterable[str], cutoff: datetime) -> set[str]:
    """Files that a host's form took as valid, for a record that may be about to be saved."""
    chosen = Media.objects.filter(chosen_at__gte=cutoff).values_list("pk", flat=True)
    return {media_id for batch in in_batches(media_ids) for media_id in chosen.filter(pk__in=batch)}


def held_by_foreign_keys(media_ids: list[str], without: Rows = frozenset()) -> Iterator[str]:
    """Whatever its `on_delete`, a host's key to `Media` is a use."""
    for relation in Media._meta.get_fields(include_hidden=True):
        if (
            isinstance(relation, ManyToOneRel)
            and relation.related_model._meta.app_label != Media._meta.app_label
        ):
            column = relation.field.attname
            model = relation.field.model
            rows = model._base_manager.using(router.db_for_write(model))
            holders = rows.filter(**{f"{column}__in": media_ids}).values_list("pk", column)
            yield from (media_id for pk, media_id in holders if (model, pk) not in without)


def _ask(source: Callable[..., Any], media_ids: list[str]) -> set[str]:
    try:
        answer = source(list(media_ids))
        held = None if isinstance(answer, str | bytes) else list(answer)
        # Rows, tuples or a table's own numeric keys would match no id, and every file would look unused.
        id_types = (str, UUID, int) if any(map(str.isdigit, media_ids)) else (str, UUID)
        if held is None or not all(isinstance(item, id_types) and item is not True for item in held):
            raise TypeError("it must return a collection of media ids")
    except Exception as error:
        name = getattr(source, "__qualname__", type(source).__name__)
        logger.exception("The REFERENCES source %s failed: %s", name, error)
        raise AttachmentInventoryError(
            f"The REFERENCES source {name} could not say which files are in use. The log has the cause."
        ) from error
    return set(map(str, held)).intersection(media_ids)
