"""Sweeping 10,000 stale files on S3, beside a loop that checks and deletes them one by one."""

from collections.abc import Iterator

from benchmarks.results import Comparison, Result
from benchmarks.rig import Rig, inside


def row(rig: Rig) -> Iterator[Result]:
    stale, kept = rig.size((10_000, 100), quick=(20, 2))
    rates = []
    with rig.site(on_s3=True) as site:
        # The loop costs the same for each file, and would take minutes over all of them.
        for side, count in (("ours", stale), ("baseline", stale // 5)):
            inside(site, "sweeps.seed", side, {"stale": count, "sent": kept, "fresh": kept})
            rates.append([count / inside(site, "sweeps.sweep", side)["seconds"]])
    yield Comparison(f"Sweep {stale:,} stale files on S3", *rates, "files/s", speed_at_least=5)
