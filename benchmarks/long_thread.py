"""The CPU time of a turn with one small tool call, late in a thread and early in one."""

from collections.abc import Iterator

from benchmarks.results import Comparison, Result
from benchmarks.rig import Rig, inside


def row(rig: Rig) -> Iterator[Result]:
    late, early, rounds = rig.size((800, 10, 11), quick=(60, 2, 1))
    with rig.site() as site:
        times = inside(site, "turns.cpu_times", [late, early], rounds)
    yield Comparison(f"The CPU of turn {late}, against that of turn {early}", *times, "ms", time_at_most=7)
