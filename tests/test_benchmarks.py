"""The benchmarks still run and still tell a miss from a hit. Nothing here depends on a time."""

import asyncio

import pytest

from agora_agent.llm import concurrency
from benchmarks import photo
from benchmarks.__main__ import main
from benchmarks.results import Comparison, Figure, WorkNotDone, in_turn


def test_the_rows_that_need_no_server_print_their_targets(capsys):
    assert main(["--quick", "photo", "flatten"]) == 0
    printed = capsys.readouterr().out
    assert "at least 3x" in printed
    assert "at most 2x" in printed


def test_a_side_that_skips_its_work_fails_the_row(monkeypatch):
    monkeypatch.setattr(photo.ImageOps, "exif_transpose", lambda *args, **kwargs: None)
    with pytest.raises(WorkNotDone, match="_baseline made"):
        main(["--quick", "photo"])


@pytest.mark.parametrize(
    ("result", "holds"),
    [
        (Comparison("", [1, 2, 99], [10], "ms", speed_at_least=5), True),
        (Comparison("", [3], [10], "ms", speed_at_least=5), False),
        (Comparison("", [80], [100], "req/s", speed_at_least=0.75), True),
        (Comparison("", [70], [100], "req/s", speed_at_least=0.75), False),
        (Comparison("", [19], [10], "ms", time_at_most=2), True),
        (Comparison("", [21], [10], "ms", time_at_most=2), False),
        (Comparison("", [21], [10], "ms"), None),
        (Figure("", 21, "", at_most=20), False),
        (Figure("", 499, "", at_least=500), False),
        (Figure("", 500, "", at_least=500), True),
    ],
)
def test_whether_a_target_holds(result, holds):
    assert result.holds is holds


def test_sides_take_turns_to_go_first():
    clock = iter(range(6))
    assert in_turn(3, clock.__next__, clock.__next__) == [[0, 3, 4], [1, 2, 5]]


def test_a_burst_of_model_calls_starts_one_in_each_pass_of_the_loop():
    """What the `streams` row found: started all at once, they timed out while connecting."""
    passes = 0

    async def call():
        await concurrency.take_turn()
        return passes

    async def burst():
        nonlocal passes
        calls = asyncio.gather(*(call() for _ in range(50)))
        while not calls.done():
            passes += 1
            await asyncio.sleep(0)
        return calls.result()

    assert len(set(concurrency.submit(burst()).result())) == 50
