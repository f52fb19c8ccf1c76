"""A library of the host's own files, and the threads that `FILES` gives it to."""

import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import accumulate, product
from unittest import mock

from botocore.client import BaseClient
from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.test import override_settings

from agora_agent import Actor, Turn, chat
from agora_agent.attachments import prepare_files
from agora_agent.testing import ScriptedCall, ScriptedModel, ScriptedRequest
from benchmarks.baseline.models import Attachment
from benchmarks.results import in_turn, require
from tests.support import drawn

_SYLLABLES = [first + second for first, second in product("bdfgklmnprtv", "aou")]
_WORDS = random.Random(0).sample(["".join(each) for each in product(_SYLLABLES, repeat=3)], 20_000)
# As in prose, the nth word is used 1/n as often as the first.
_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))
_LINES, _WORDS_A_LINE = 20, 12
# Nearly every file has the first three words, so the search has all files to rank and the most to open.
_QUERY = " ".join(_WORDS[rank] for rank in (30, 100, 300, 1000))


def files_of(turn: Turn) -> list[object]:
    return [record.file for record in Attachment.objects.order_by("pk").only("file")[: turn.context["files"]]]


def seed(owner_id: str, count: int, pages: int) -> None:
    def save(number: int) -> str:
        words = partial(random.Random(number).choices, _WORDS, cum_weights=_WEIGHTS, k=_WORDS_A_LINE)
        pdf = drawn.pdf(["\n".join(" ".join(words()) for _ in range(_LINES)) for _ in range(pages)])
        return default_storage.save(f"baseline/policy-{number}.pdf", ContentFile(pdf))

    with ThreadPoolExecutor(4) as pool:
        records = [Attachment(owner_id=owner_id, file=name) for name in pool.map(save, range(count))]
    report = prepare_files(record.file for record in Attachment.objects.bulk_create(records))
    require(report.ready == count, f"Not every file was read: {report}.")


def threads(owner_id: str, count: int, files: int) -> list[str]:
    """New ones, each with that many of the files."""
    keys = (f"{files}:{number}" for number in range(count))
    return [str(chat.thread_for(Actor(owner_id), key, context={"files": files})) for key in keys]


def searches(many: int, few: int, rounds: int) -> dict[str, object]:
    """In a process that has just started: the bucket requests of its first two turns, and later times."""
    with _bucket_requests() as plain:
        _turn(many, ScriptedModel("Hello."))
    with _bucket_requests() as cold:
        _search(many)
    _search(few)
    times = in_turn(rounds, partial(_search, many), partial(_search, few))
    return {"plain": plain.call_count, "cold": cold.call_count, "times": times}


@contextmanager
def _bucket_requests() -> Iterator[mock.Mock]:
    with mock.patch.object(
        BaseClient, "_make_api_call", autospec=True, side_effect=BaseClient._make_api_call
    ) as calls:
        yield calls


def _turn(files: int, model: ScriptedModel) -> None:
    actor = Actor("searcher")
    thread_id = chat.thread_for(actor, str(time.time_ns()), context={"files": files})
    with override_settings(AGORA_AGENT=settings.AGORA_AGENT | {"MODEL": {"FACTORY": model, "TOOLS": True}}):
        chat.send_message(actor, "Look it up.", thread_id=thread_id)
        chat.drain()


def _search(files: int) -> float:
    """Milliseconds from the model's call to its next request. They include the host's query for the files."""
    moments = []

    def reply(request: ScriptedRequest) -> str | ScriptedCall:
        moments.append(time.perf_counter())
        return "Done." if request.results else ScriptedCall("search_files", {"query": _QUERY})

    _turn(files, model := ScriptedModel(reply))
    (result,) = model.requests[-1].results
    require("[page " in result and "Not searched" not in result, f"The search gave: {result[:500]}")
    return (moments[1] - moments[0]) * 1000
