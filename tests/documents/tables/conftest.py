import itertools
from contextlib import ExitStack
from datetime import date, time
from decimal import Decimal

import pytest

from agora_agent import documents
from agora_agent.documents.tables import describe


def plain(rows):
    """Amounts as floats and dates as text, which a test can spell."""
    kinds = {Decimal: float, date: str, time: str}
    return [
        [next((to(cell) for kind, to in kinds.items() if isinstance(cell, kind)), cell) for cell in row]
        for row in rows
    ]


class Stored:
    def __init__(self, document):
        self.document, self.tables, self.ask = document, document.tables, document.query
        self.overview = describe(self.tables)

    def rows(self, sql="SELECT * FROM data"):
        return plain(self.ask(sql).rows)

    def column(self, name):
        return [row[0] for row in self.rows(f'SELECT "{name}" FROM data')]

    def checks(self, sql):
        return " ".join(note for note in self.ask(sql).notes if note.startswith("Check:"))


@pytest.fixture
def csv(tmp_path):
    """Takes a file's text or bytes."""
    count = itertools.count()
    with ExitStack() as stack:

        def store(content, name="table.csv"):
            path = tmp_path / f"{next(count)}?#"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            return Stored(stack.enter_context(documents.open(path, name=name)))

        yield store
