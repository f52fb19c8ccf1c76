"""A send and a deleter that start together: one of them wins, whole."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections
from django.utils import timezone

from agora_agent.attachments import stage_attachment, sweep_attachments
from agora_agent.models import Media
from tests.support.client import body_of, refusal


@pytest.mark.slow
@pytest.mark.parametrize(("deleter", "races"), [("sweep", 120), ("delete route", 50)])
def test_no_race_loses_a_file(host, alice, deleter, races):
    host.agent(RATE_LIMITS=None)
    seeded, start, twin = random.Random(1), threading.Barrier(2), alice.twin()
    winners, head_start = Counter(), 0.0

    def after(delay, action):
        start.wait()
        time.sleep(max(0, delay))
        try:
            return action()
        finally:
            connections.close_all()

    def delete():
        if deleter == "sweep":
            assert sweep_attachments(older_than=timezone.now()).failed == 0
        else:
            assert twin.delete(f"attachments/{media_id}").status_code in (204, 409)

    def send():
        return alice.try_send("Look", media_id, headers={"Accept": "application/json"})

    with ThreadPoolExecutor(2) as pool:
        for _ in range(races):
            media_id = stage_attachment(alice.actor, b"contents", name="a.txt").media_id
            offset = head_start + seeded.uniform(-0.002, 0.002)
            sending, deleting = pool.submit(after, -offset, send), pool.submit(after, offset, delete)
            response, _ = sending.result(), deleting.result()
            if response.status_code == 200:
                assert body_of(alice.get(f"attachments/{media_id}/content")) == b"contents"
                assert "notices" not in response.json()["message"]
            else:
                assert refusal(response) == (403, "attachment_forbidden")
            winners[response.status_code] += 1
            # Handicap the winner, so that the two stay neck and neck on any machine.
            head_start += -0.002 if response.status_code == 200 else 0.002
    assert Media.objects.count() == len(host.stored_files()) == winners[200]
