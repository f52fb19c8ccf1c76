import itertools

import pytest

from agora_agent.documents.tables import describe, query, store_delimited


class Stored:
    def __init__(self, text, path):
        self.path = path
        self.tables = store_delimited(text, path)
        self.overview = describe(self.tables)

    def ask(self, sql, **limits):
        return query(self.path, sql, **limits)

    def rows(self, sql="SELECT * FROM data"):
        return [list(row) for row in self.ask(sql).rows]

    def column(self, name):
        return [row[0] for row in self.rows(f'SELECT "{name}" FROM data')]


@pytest.fixture
def csv(tmp_path):
    count = itertools.count()
    return lambda text: Stored(text, tmp_path / f"table {next(count)}?#.sqlite")
