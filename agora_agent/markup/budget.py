"""What one answer may cost. Markdown can say in a line what takes megabytes of HTML."""

from dataclasses import dataclass
from typing import Any

MAX_CHARS = 200_000
MAX_NESTING = 40
_MAX_HTML_CHARS = 2_000_000
_MAX_TOKENS = 70_000


class TooCostly(Exception):
    pass


@dataclass
class Budget:
    """What is left. Past one of the first two the answer is plain text; past another, only that part is."""

    html_chars: int
    steps: int
    maths_chars: int = 30_000
    code_chars: int = 60_000
    code_seconds: float = 0.5

    @classmethod
    def for_text(cls, text: str) -> "Budget":
        return cls(min(20 * len(text) + 64_000, _MAX_HTML_CHARS), min(3 * len(text) + 1000, _MAX_TOKENS))

    def step(self) -> None:
        self.steps -= 1
        if self.steps < 0:
            raise TooCostly


class CountedTokens(list[Any]):
    """The block parser has no hook inside a table, where one short row makes as many cells as the first."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget

    def append(self, token: Any) -> None:
        self._budget.step()
        # At its own limit of nesting the parser would drop the rest.
        if token.level >= MAX_NESTING - 2:
            raise TooCostly
        super().append(token)
