"""What a short message costs the web process in a thread of ten scans."""

import statistics
from collections.abc import Iterator

from benchmarks.results import Figure, Result, require
from benchmarks.rig import Rig, inside
from tests.support.provider import Provider
from tests.support.site import Site


def row(rig: Rig) -> Iterator[Result]:
    with Provider(enforce=False) as provider:
        model = provider.model(ACCEPTS=["image/png", "image/jpeg"])
        with Site(rig.folder(), {"ATTACHMENTS": {}, "MODEL": model}) as site:
            times = inside(site, "scans.cpu_times", rig.quick)
        require(len(provider.last.images) >= 10, "The scans did not reach the model.")
    yield Figure('CPU for "thanks" after ten scans', statistics.median(times), "ms", at_most=530)
