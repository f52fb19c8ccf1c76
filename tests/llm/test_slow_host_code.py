"""Turns share a few database connections, so none may hold one while it waits for the host's code."""

import threading

import pytest

from agora_agent._internal.database import _TURN_CONNECTIONS
from tests.support.stores import TwoMethodStore


@pytest.mark.parametrize("place", ["sink", "resolve", "CAN_ACCESS", "SYSTEM_PROMPT"])
def test_more_turns_than_connections_can_wait_on_it_together(host, alice, place):
    turn_count = _TURN_CONNECTIONS + 1
    together = threading.Barrier(turn_count, timeout=20)
    waited = set()

    def slow(*args):
        thread = threading.current_thread()
        if thread is not threading.main_thread() and thread not in waited:
            waited.add(thread)
            together.wait()
        return "yes"

    class Store(TwoMethodStore):
        def resolve(self, media_id, actor):
            return slow() and super().resolve(media_id, actor)

    host.agent(
        **{
            "sink": {"TRACING": {"SINKS": [slow]}},
            "resolve": {"ATTACHMENTS": {"BACKEND": Store}},
            "CAN_ACCESS": {"ATTACHMENTS": {"CAN_ACCESS": slow}},
            "SYSTEM_PROMPT": {"SYSTEM_PROMPT": {"FACTORY": slow}},
        }[place]
    )
    media_id = alice.upload()
    turns = [alice.start("Look", media_id) for _ in range(turn_count)]
    assert [turn.text for turn in turns] == ["This is the answer."] * turn_count
    assert (len(waited), together.broken) == (turn_count, False)
