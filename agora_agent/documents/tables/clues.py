"""What tells a row from the data before any arithmetic: its words, its gaps, its formulas and its look."""

from collections import Counter
from collections.abc import Collection
from itertools import compress
from statistics import median_low

from agora_agent.documents.tables.body import Body
from agora_agent.documents.tables.facts import NUMERIC
from agora_agent.documents.tables.labels import SUM_WORDS, Label, labels_among
from agora_agent.documents.tables.numbers import is_missing

# In a longer table, only a row that looks like a total is tried as one.
SMALL = 1500


class Clues:
    """Rows are positions in the table's body."""

    def __init__(self, body: Body, headings: Collection[int]) -> None:
        self.body, self.labels, self.count = body, body.labels, body.counted.count(1)
        count, self.first, self.last = self.count, body.counted.find(1), body.counted.rfind(1)
        # Where a run of rows may start or stop.
        self.edges = {0, body.size, *body.gaps, *headings}
        # Keys are the columns that a true row fills, and a total mostly does not.
        gappy = max(count // 10, min(3, count // 2), sum(each in SUM_WORDS for each in self.labels.values()))
        names = [each for at, each in body.own.items() if at not in body.measures or at == min(body.own)]
        keys = [
            each
            for each in names
            if count - each.filled.count(1) <= gappy + (each is names[0] and bool(self.labels))
        ]
        self.words = {at: each for at, each in body.own.items() if each.type == "text" and each in keys}
        self.is_dated = any(each.type.startswith("date") for each in keys)
        # Its rows are records, with a date or several names each, and not the lines of a report.
        self.is_list = self.is_dated or len(self.words) > 2
        # The rows that lack some key, those that lack the first name, and those that have no name at all.
        self.sparse = {at for each in keys for at in body.empty_in([each])}
        self.unnamed = self._if_few(body.empty_in([*self.words.values(), *names][:1])) - self.labels.keys()
        has_labels = any(each.type not in NUMERIC for each in keys)
        self.blank = {at for at in self.unnamed if has_labels and body.row(at).keys() <= body.measures.keys()}
        lone = [
            at
            for at in body.gaps
            if self.first < at <= self.last and (at == self.last or at + 1 in body.gaps)
        ]
        # The rule above the first row is the header's.
        ruled = self._above_most(body.grid.stated.ruled) - {self.first}
        self.set_apart = self._if_few(lone) | ruled | self._above_most(body.grid.stated.bold)
        self.rows = [*compress(range(body.size), body.counted)] if count <= SMALL else []
        self.levels = {at: body.level(at) for at in self.rows if not self.is_list or body.grid.stated.levels}
        if self.is_list and count > SMALL:
            # A record's description may say anything.
            ends = {*self.sparse, self.first, self.last}
            self.labels = {at: each for at, each in self.labels.items() if at in ends or each is Label.TOTAL}
        self.formulas = self._formulas()
        # The rows that the file calls totals.
        self.sure = {at for at, adds in self.formulas.items() if adds} | {
            at
            for at in self.labelled(Label.TOTAL) | (self.labelled(Label.MENTION, Label.TITLE) & self.sparse)
            if self.names_in(at) <= len(self.words) // 3 * (at in self.sparse)
        }

    def labelled(self, *labels: Label) -> set[int]:
        return {at for at, label in self.labels.items() if label in labels}

    def names_in(self, at: int) -> int:
        """How many of a row's cells name it. A firm named Total has others in its row."""
        if not (columns := [column for column, each in self.words.items() if each.filled[at]]):
            return 0
        cells = [cell for cell in map(self.body.row(at).get, columns) if cell and not is_missing(cell)]
        return len({*cells} - labels_among(cells).keys())

    def parents(self) -> dict[int, list[int]]:
        """The rows with further indented rows under them."""
        rows, found = [*self.levels], {}
        for index, at in enumerate(rows[:-1]):
            if self.levels[rows[index + 1]] > self.levels[at]:
                later = rows[index + 1 :]
                stop = next((n for n, row in enumerate(later) if self.levels[row] <= self.levels[at]), None)
                found[at] = later[:stop]
        return found

    def _if_few(self, rows: Collection[int]) -> set[int]:
        """What many rows have sets none of them apart."""
        return {*rows} if len(rows) * 3 <= self.count + 1 else set()

    def _above_most(self, by_number: Counter[int]) -> set[int]:
        rows = compress(enumerate(self.body.row_numbers), self.body.counted) if by_number else ()
        weights = {at: by_number[number] for at, number in rows}
        usual = median_low(weights.values() or [0])
        return {at for at, weight in weights.items() if weight > usual}

    def _formulas(self) -> dict[int, bool]:
        """The rows that the workbook itself works out from others, and whether it adds them."""
        body, stated = self.body, self.body.grid.stated
        found = {at: True for at in map(body.position, stated.total_rows) if at is not None}
        for number, formulas in stated.formulas.items():
            if (at := body.position(number)) is not None:
                columns = (column for column, each in body.measures.items() if each.filled[at])
                own = [formulas.get(body.grid.place_of(column)) for column in columns]
                if own.count(None) * 2 <= len(own) > 0:
                    found[at] = own.count(True) >= max(1, own.count(False))
        found = {at: adds for at, adds in found.items() if body.counted[at]}
        return found if len(found) * 3 <= self.count * 2 else {}
