"""How often the fact that a question needs reaches the model, and at how many tokens.

It measures reach, not a model's reasoning: the model is scripted, and with tools it makes the right call.
"""

import json
import statistics
from collections.abc import Iterator
from typing import Any

from benchmarks.results import Comparison, Figure, Result, require
from benchmarks.rig import Rig
from tests.support.provider import Provider
from tests.support.site import Site

_WAYS = {
    "tools": ("scripted tool calls", 100),
    "passages": ("no tools", 90),
    "chunks": ("baseline, top-k chunks", None),
    "start": ("baseline, the file's start", None),
}


def row(rig: Rig) -> Iterator[Result]:
    with Provider(enforce=False) as provider:
        thanks = _measured(rig, "thanks", MODEL=provider.model(ACCEPTS=["image/png", "image/jpeg"]))
        require(len(provider.last.images) >= 10, "The scans did not reach the model.")
    yield Figure('CPU for "thanks" after ten scans', statistics.median(thanks), "ms", at_most=530)

    measured = _measured(rig, "asking")
    answers: list[dict[str, Any]] = measured["answers"]
    big = [answer for answer in answers if answer["is_big"]]

    for way, (label, target) in _WAYS.items():
        yield Figure(
            f"Reach of {len(answers)} questions: {label}", _share(answers, way), "%", at_least=target
        )
        yield Figure(f"  of the {len(big)} on files that do not fit", _share(big, way), "%")
        yield Figure("  median request for those", statistics.median(a[way][1] for a in big), "tokens")
    for kind in dict.fromkeys(answer["kind"] for answer in big):
        those = [answer for answer in big if answer["kind"] == kind]
        yield Figure(f"No tools, big files, {len(those)} questions: {kind}", _share(those, "passages"), "%")
    for way in ("tools", "passages"):
        worst = max(answer[way][1] / answer["start"][1] for answer in big)
        yield Figure(f"Dearest follow-up against the file's start: {_WAYS[way][0]}", worst, "", at_most=0.2)
    for name, times in measured["times"].items():
        yield Comparison(
            f"Warm tool call against reading afresh, {name}",
            times["warm"],
            times["whole"],
            "ms",
            time_at_most=0.1,
        )
        yield Comparison(
            f"Reading afresh against a tenth of the file, {name}",
            times["whole"],
            times["tenth"],
            "ms",
            time_at_most=12,
        )


def _measured(rig: Rig, module: str, **agent: Any) -> Any:
    source = f"import json, benchmarks.reach.{module} as it; print(json.dumps(it.measure({rig.quick})))"
    with Site(rig.folder(), {"ATTACHMENTS": {}} | agent) as site:
        return json.loads(site.run(source, timeout=3600))


def _share(answers: list[dict[str, Any]], way: str) -> float:
    return 100 * statistics.mean(answer[way][0] for answer in answers)
