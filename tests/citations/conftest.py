import pytest

from tests.attachments.test_library import shelf  # noqa: F401
from tests.delivery.helpers import report

PENALTY = "The penalty is 8,415 crowns"


@pytest.fixture
def terms(alice):
    return alice.upload(report(5, {3: f"{PENALTY}.", 5: "Notice takes thirty days."}), "terms.pdf")


@pytest.fixture
def cite(host, alice):
    """Has the model give that answer about those files, and gives the stored message."""

    def answer(text, *media_ids, **model_keys):
        host.script(text, **model_keys)
        answer.turn = alice.send("Tell me", *media_ids)
        return alice.thread(f"{answer.turn.thread_id}?html=1")["messages"][-1]

    return answer
