"""Working through many rows with flat memory."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from django.db.models import QuerySet

T = TypeVar("T")
BATCH_SIZE = 1000


def in_batches(items: Iterable[T], size: int = BATCH_SIZE) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def pages_of(rows: QuerySet[Any], column: str = "pk") -> Iterator[list[Any]]:
    """That column's values, in order. Each page starts after the last, so rows may be deleted meanwhile."""
    values = rows.order_by(column).values_list(column, flat=True)
    page = list(values[:BATCH_SIZE])
    while page:
        yield page
        page = list(values.filter(**{f"{column}__gt": page[-1]})[:BATCH_SIZE])
