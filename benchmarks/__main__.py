import argparse
import importlib
import os
import platform
import signal
import sys

from benchmarks.results import Result, table
from benchmarks.rig import Rig

# Each is a module with a `row` function.
ROWS = (
    "thread",
    "upload",
    "photo",
    "extraction",
    "tables",
    "scans",
    "library",
    "first_token",
    "long_thread",
    "tus",
    "sweep",
    "sweep_growth",
    "flatten",
    "streams",
    "memory",
    "interfaces",
)


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description="Measure this app beside its baselines. Exits 1 on a missed target or a row not run.",
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)}; all by default")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to try the rows; no target counts")
    parser.add_argument("--no-pool", action="store_true", help="connect to PostgreSQL on each request")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}. Choose from {', '.join(ROWS)}.")

    results: list[Result] = []
    not_run = []
    with Rig(quick=options.quick, pooled=not options.no_pool) as rig:
        for name in options.rows or ROWS:
            print(f"Running {name}, at a load average of {os.getloadavg()[0]:.1f}", file=sys.stderr)
            try:
                for result in importlib.import_module(f"benchmarks.{name}").row(rig):
                    print("  " + "; ".join(filter(None, result.cells())), file=sys.stderr)
                    results.append(result)
            except FileNotFoundError as missing:
                not_run.append(f"{name} was not run: {missing}")
    print(f"\nPython {platform.python_version()}, {os.cpu_count()} cores. Medians, with quartiles.\n")
    print(table(results), *not_run, sep="\n")
    missed = not options.quick and any(result.holds is False for result in results)
    return 1 if missed or not_run else 0


if __name__ == "__main__":
    # The services are in process groups of their own, so only unwinding stops them.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    sys.exit(main(sys.argv[1:]))
