"""From the upload of a large table to its first sum, beside pandas, which only reads it.

pandas is installed into an environment of its own, under .tools/.
"""

import random
import subprocess
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import xlsxwriter

from benchmarks.inputs import words
from benchmarks.results import Comparison, Figure, Result, in_turn, require
from benchmarks.rig import Rig, inside, peer_python
from tests.support.site import Site

_PEER = ("pandas==3.1.2", "openpyxl==3.1.5")
_PEER_PROGRAM = """
import sys, time, pandas
read = pandas.read_csv if sys.argv[1].endswith(".csv") else pandas.read_excel
read(sys.argv[1])
started = time.perf_counter()
read(sys.argv[2])["amount"].sum()
print((time.perf_counter() - started) * 1000)
"""
_HEADER = ["id", "day", "region", "customer", "item", "quantity", "amount"]


def row(rig: Rig) -> Iterator[Result]:
    python, folder = peer_python("pandas", *_PEER), rig.folder()
    for suffix, rows, rounds, target, memory in (
        (".csv", 310_000, 7, {"time_at_most": 10}, 200),
        (".xlsx", 470_000, 3, {"speed_at_least": 3}, 300),
        (".csv", 3_100_000, 1, {}, None),
    ):
        small, large = folder / f"small{suffix}", folder / f"large{suffix}"
        _write(small, 10)
        total = _write(large, rig.size(rows, quick=200))

        def ours(small: Path = small, large: Path = large) -> dict[str, Any]:
            with Site(rig.folder(), {"ATTACHMENTS": {"MAX_BYTES": 2**28}}) as site:
                return inside(site, "tables.first_sum", str(small), str(large))

        def theirs(small: Path = small, large: Path = large) -> float:
            return float(subprocess.check_output([python, "-c", _PEER_PROGRAM, small, large]))

        measured, times = in_turn(rig.size(rounds, quick=1), ours, theirs)
        require(
            all(f"| {total.normalize():f} |" in each["result"] for each in measured),
            f"A wrong sum: {measured}",
        )
        work = f"A {large.stat().st_size / 1e6:.0f} MB {suffix}, from upload to sum, beside pandas"
        yield Comparison(work, [each["ms"] for each in measured], times, "ms", **target)
        yield Figure("  a worker's peak", max(each["peak"] for each in measured), "MB", at_most=memory)
        yield Figure(
            "  stored in all, over its size", measured[0]["stored"], "", 2.5 if suffix == ".csv" else None
        )


def _write(path: Path, count: int) -> Decimal:
    """Gives the sum of the amounts."""
    draw, items = random.Random(1), [words(3, seed) for seed in range(2000)]
    cents = [draw.randint(100, 999_999) for _ in range(count)]
    rows = (
        [
            number,
            date(2020, 1, 1) + timedelta(draw.randrange(1500)),
            draw.choice(["North", "South", "East", "West"]),
            f"Customer {draw.randrange(5000)}",
            draw.choice(items),
            draw.randint(1, 50),
            amount / 100,
        ]
        for number, amount in enumerate(cents, 1)
    )
    if path.suffix == ".csv":
        with path.open("w") as file:
            file.write(",".join(_HEADER) + "\n")
            file.writelines(",".join(map(str, row)) + "\n" for row in rows)
    else:
        with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
            sheet, money = book.add_worksheet("Orders"), book.add_format({"num_format": "#,##0.00"})
            sheet.write_row(0, 0, _HEADER)
            for number, row in enumerate(rows, 1):
                sheet.write_row(number, 0, row[:-1])
                sheet.write_number(number, len(row) - 1, row[-1], money)
    return Decimal(sum(cents)) / 100
