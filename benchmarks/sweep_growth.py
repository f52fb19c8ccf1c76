"""Sweeping 3,000 stale files among 30,000 rows, and ten times both. The files are on disk."""

from collections.abc import Iterator
from functools import partial

from benchmarks.results import Comparison, Figure, Result, in_turn
from benchmarks.rig import Rig, inside
from tests.support.site import Site


def row(rig: Rig) -> Iterator[Result]:
    stale, rounds = rig.size((3_000, 3), quick=(20, 1))
    with rig.site() as large, rig.site() as small:
        sides = []
        for site, count in ((large, 10 * stale), (small, stale)):
            inside(site, "sweeps.seed", "ours", {"sent": 8 * count, "fresh": count})
            sides.append(partial(_sweep, site, count))
        runs = in_turn(rounds, *sides)
    seconds = [[run["seconds"] for run in side] for side in runs]
    work = f"Sweep {10 * stale:,} of {100 * stale:,} rows, against a tenth of both"
    yield Comparison(work, *seconds, "s", time_at_most=12)
    larger, smaller = (max(run["peak_mb"] for run in side) for side in runs)
    yield Figure("Its peak memory; the bound is the smaller's and 10%", larger, "MB", at_most=1.1 * smaller)


def _sweep(site: Site, stale: int) -> dict[str, float]:
    inside(site, "sweeps.seed", "ours", {"stale": stale})
    return inside(site, "sweeps.sweep", "ours")
