"""Transcription under the ledger and the quota. Slow to import."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from uuid import uuid4

from agora_agent._internal import greenlets
from agora_agent._internal.database import release_connections
from agora_agent._internal.logs import logger
from agora_agent.attachments.transcripts import ClipTooLarge, Speech
from agora_agent.conf import transcriber_settings
from agora_agent.errors import AgentError
from agora_agent.llm.job import ModelCall, Payer
from agora_agent.llm.providers.transcription import TranscriptionClient
from agora_agent.runs import ledger
from agora_agent.values import Actor

# For a provider that charges by time, so that a quota of tokens bounds it too.
_TOKENS_PER_SECOND = 10
_POLL_SECONDS = 0.2


@contextmanager
def open_transcriber(actor: Actor | None) -> Iterator["MeteredTranscriber"]:
    """With no actor, the site pays."""
    with _as_passing_fault():
        settings = transcriber_settings(actor)
        if settings is None or greenlets.is_patched():
            raise RuntimeError("This process has no transcriber.")
        client, payer = TranscriptionClient(settings), Payer.of(actor) if actor else None
    with closing(client):
        yield MeteredTranscriber(client, payer, client.clip_seconds)


@dataclass
class MeteredTranscriber:
    client: TranscriptionClient
    payer: Payer | None
    clip_seconds: int

    def transcribe(self, data: bytes, content_type: str, seconds: float) -> Speech:
        tokens, payer, began = math.ceil(seconds * _TOKENS_PER_SECOND), self.payer, time.monotonic()
        call = ModelCall(uuid4(), self.client.name, "transcription", "running", tokens, estimated=True)
        while payer and payer.quota and not ledger.reserve(ledger.row_for(call, payer), payer, tokens):
            release_connections()
            time.sleep(_POLL_SECONDS)
        release_connections()
        ended = replace(call, outcome="failed", input_tokens=0, estimated=False)
        try:
            with ledger.RESERVATION.held(call.id), _as_passing_fault():
                speech, ended = self.client.transcribe(data, content_type, call)
        finally:
            ledger.record(ledger.row_for(ended, payer), turn_began=began)
        return speech


@contextmanager
def _as_passing_fault() -> Iterator[None]:
    """The file is not blamed, so the next turn tries again."""
    try:
        yield
    except Exception as error:
        if getattr(error, "status_code", None) == 413:
            raise ClipTooLarge from None
        logger.error("The transcriber failed: %s", error)
        message = "The recording could not be transcribed just now. Ask again in a moment."
        raise AgentError("run_failed", message) from None
