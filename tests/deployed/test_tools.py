"""Tools and approvals over HTTP, across processes and crashes."""

import pytest

from tests.deployed.streams import Stream, contents, idle_thread
from tests.support.processes import wait_until

AGENT = "tests.chat.shop.agent"


def effects(site):
    return sorted(name.rpartition(" ")[0] for (name,) in site.sql("select name from auth_group"))


@pytest.mark.parametrize("runner", ["local", "celery"])
def test_no_effect_happens_twice_whatever_dies(request, make_site, provider, runner):
    options = {}
    if runner == "celery":
        options = {
            "database_url": request.getfixturevalue("postgres_url"),
            "redis_url": request.getfixturevalue("redis_url"),
        }
    site = make_site(
        {"MODEL": provider.model(), "AGENT": AGENT, "ATTACHMENTS": {}, "RUNNER": runner}, **options
    )
    first, second = site.serve("gunicorn", wait=False), site.serve("uvicorn", wait=False)
    runs_turns = site.worker(wait=False) if runner == "celery" else first
    site.wait_ready()
    here, there = first.client(), second.client()

    made = Stream.send(here, "[[call=export]]").read_to_end()
    (file,) = (frame.data for frame in made.frames if frame.kind == "attachment")
    assert second.client(None).get(file["url"]).text == "order,total\n7,10\n"
    asked = Stream.send(here, "[[call=refund arg_order=7 say=Refunded]]").read_to_end()
    decision = {"toolCallId": asked.frames[-2].data["id"]}
    shipping = Stream.send(here, "[[call=ship say=Unsure]]")
    wait_until(lambda: effects(site) == ["ship"], 90)

    runs_turns.kill()
    shipping.hang_up()
    runs_turns.start()

    assert second.client("bob").post("tool-call/approve", json=decision).status_code == 404
    run_id = there.post("tool-call/approve", json=decision).json()["runId"]
    assert Stream.rejoin(here, run_id).read_to_end().text == "Refunded"
    assert here.post("tool-call/approve", json=decision).status_code == 409
    if runner == "celery":
        done = runs_turns.log.count(" succeeded in ")
        site.run(
            f"from agora_agent.tasks import run_turn as t; t.delay({run_id!r}); t.delay({shipping.run_id!r})"
        )
        wait_until(lambda: runs_turns.log.count(" succeeded in ") >= done + 2)

    lost = idle_thread(there, shipping.thread_id)["messages"][1]
    assert (lost["status"], lost["toolCalls"][0]["state"]) == ("failed", "failed")
    for turn, text in ((shipping, "Unsure"), (asked, "Refunded")):
        Stream.send(there, "", threadId=turn.thread_id, regenerate=True).read_to_end()
        assert contents(idle_thread(there, turn.thread_id))[1:] == [text]
    assert effects(site) == ["refund 7 by alice", "ship"]
