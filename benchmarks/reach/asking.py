"""Asks each question through real turns, and of the two baselines. It runs inside a site."""

import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from django.test import override_settings

from agora_agent import Actor, default_token_counter
from agora_agent.attachments import attachment_text, stage_attachment
from agora_agent.chat import send_message
from agora_agent.testing import ScriptedCall, ScriptedModel
from benchmarks.reach import questions
from benchmarks.reach.questions import Case, Question
from benchmarks.results import require

_ACTOR = Actor("reader")
_DRAWERS = (questions.pdf, questions.word, questions.chinese, questions.log, questions.table)
_SIZES, _QUICK_SIZES = (20_000, 2_000_000, 20_000_000), (60_000, 600_000)
# Two thirds of the default budget, which leaves room for follow-ups.
_START_TOKENS = 62_000
# Ten of these cost what our passages may.
_CHUNK_CHARS, _CHUNKS = 2000, 10


def measure(quick: bool) -> dict[str, Any]:
    answers: list[dict[str, Any]] = []
    times = {}
    for draw in _DRAWERS[-1:] if quick else _DRAWERS:
        afresh = []
        for size in _QUICK_SIZES if quick else _SIZES:
            case = draw(size)
            media_id, milliseconds = _read_afresh(case)
            afresh.append(milliseconds)
            answers += (own := list(_answers(case, media_id)))
        times[f"{len(case.data) / 1e6:.0f} MB {case.name.rpartition('.')[2]}"] = {
            "whole": afresh[-1:],
            "tenth": afresh[-2:-1],
            "warm": [answer["call_ms"] for answer in own],
        }
    return {"answers": answers, "times": times}


class _Reader:
    """A thread that holds one file, with a model that makes the call it is given."""

    def __init__(self, case: Case, media_id: str, *, tools: bool) -> None:
        self._name, self._tools, self._media_id = case.name, tools, media_id
        self._call: ScriptedCall | None = None
        self._model = ScriptedModel(self._reply)
        self._replied_at: list[float] = []

    def _reply(self, request: Any) -> Any:
        self._replied_at.append(time.perf_counter())
        call, self._call = self._call, None
        return call or "Done."

    def follow_up(self, question: Question) -> tuple[bool, int]:
        """Whether the fact reached the model in a thread's second turn, and that request's tokens."""
        model = {"FACTORY": self._model, "TOOLS": self._tools, "ACCEPTS": []}
        with override_settings(AGORA_AGENT={"MODEL": model, "ATTACHMENTS": {}}):
            thread_id = send_message(_ACTOR, "Here is a file.", media_ids=[self._media_id]).thread_id
            self.is_big = "Overview:" in self._model.requests[-1].text
            if self._tools and self._model.requests[-1].tools:
                self._call = ScriptedCall(question.tool, {"file": self._name, **question.args})
            send_message(_ACTOR, question.text, thread_id=thread_id)
        text = self._model.requests[-1].text
        self._model.requests.clear()
        return _judged(question, text)

    @property
    def last_call_ms(self) -> float:
        """From the model's call to its next request, which has the result."""
        return (self._replied_at[-1] - self._replied_at[-2]) * 1000


def _judged(question: Question, text: str) -> tuple[bool, int]:
    return question.fact in text, default_token_counter(text)


def _answers(case: Case, media_id: str) -> Iterator[dict[str, Any]]:
    with_tools, without = (_Reader(case, media_id, tools=tools) for tools in (True, False))
    text = attachment_text(_ACTOR, media_id)
    head = text[: _START_TOKENS * 10]
    start = head[: len(head) * _START_TOKENS // default_token_counter(head)]
    with _chunked(text) as chunks:
        for question in case.questions:
            query = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question.text))
            best = chunks.execute("SELECT text FROM chunks(?) ORDER BY rank LIMIT ?", (query, _CHUNKS))
            yield {
                "kind": question.kind,
                "tools": with_tools.follow_up(question),
                "call_ms": with_tools.last_call_ms,
                "passages": without.follow_up(question),
                "is_big": without.is_big,
                "start": _judged(question, start),
                "chunks": _judged(question, "\n".join(chunk for (chunk,) in best)),
            }


@contextmanager
def _chunked(text: str) -> Iterator[sqlite3.Connection]:
    """Fixed chunks of the same extracted text, ranked by BM25 with English stemming."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE VIRTUAL TABLE chunks USING fts5(text, tokenize='porter unicode61')")
        chunks = ((text[start : start + _CHUNK_CHARS],) for start in range(0, len(text), _CHUNK_CHARS))
        database.executemany("INSERT INTO chunks VALUES (?)", chunks)
        yield database


def _read_afresh(case: Case) -> tuple[str, float]:
    """Its id, and the milliseconds from its upload to the result of the first search or query."""
    question = next(each for each in case.questions if each.tool != "read_file")
    started = time.perf_counter()
    media_id = stage_attachment(_ACTOR, case.data, name=case.name).media_id
    reached, _ = _Reader(case, media_id, tools=True).follow_up(question)
    require(reached, f"The tool missed {question.text!r}.")
    return media_id, (time.perf_counter() - started) * 1000
