"""`sum`, `total` and `avg`, in place of SQLite's, which count text as 0 and gather rounding errors."""

import math
from collections.abc import Callable
from typing import Any

from agora_agent.documents.tables.numbers import exact_sum


class Sum:
    """An aggregate and a window function. `refused` collects the text that it was asked to add."""

    def __init__(self, refused: list[object]) -> None:
        self._refused = refused
        self._added: list[Any] = []
        self._removed: list[Any] = []
        # SQLite calls these once a row, and a list's own method costs a third of one written here.
        self.step: Callable[[Any], None] = self._added.append
        self.inverse: Callable[[Any], None] = self._removed.append
        # The rounded sum, and what the rounding lost.
        self._parts = [0.0, 0.0]
        self._magnitude = 0.0
        self._whole: int | None = 0
        self.count = 0

    def value(self) -> float | None:
        added = [term for term in self._added if term is not None]
        removed = [-term for term in self._removed if term is not None]
        self._added.clear()
        self._removed.clear()
        kinds = set(map(type, added))
        if kinds - {int, float}:
            self._refused.append(next(term for term in added if not isinstance(term, int | float)))
            raise TypeError
        self.count += len(added) - len(removed)
        self._magnitude += sum(map(abs, added))
        terms = added + removed
        self._whole = None if self._whole is None or float in kinds else self._whole + sum(terms)
        terms += self._parts
        total = math.fsum(terms)
        self._parts = [total, math.fsum([*terms, -total])]
        if not self.count:
            return None
        is_whole = self._whole is not None and abs(self._whole) < 2**63
        return self._whole if is_whole else exact_sum(total, self._magnitude)

    def finalize(self) -> float | None:
        return self.value()


class Average(Sum):
    def value(self) -> float | None:
        total = super().value()
        return None if total is None else total / self.count
