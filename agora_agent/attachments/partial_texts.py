"""OCR and transcription can outlast a turn. On the way they store what they have, as `<version>/<count>`."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path

from agora_agent._internal.database import release_connections
from agora_agent.attachments.rendition_builder import Recipe, progress_of
from agora_agent.attachments.renditions import load_rows
from agora_agent.attachments.stored_file import StoredFile
from agora_agent.errors import AgentError, not_found
from agora_agent.models import Media, Rendition
from agora_agent.stores.deadlines import Deadline
from agora_agent.stores.writing import Outputs

# One is stored after this long, and then whenever the job has run a quarter as long again.
FIRST_SECONDS, GROWTH = 20.0, 1.25


def work_in_steps(
    file: StoredFile, version: str, steps: Iterable[int], make: Callable[[int, Path], Outputs]
) -> None:
    """`steps` does the work, and yields a count of what is done. `make` gives the text at that count."""
    began, due, done, stored = time.monotonic(), FIRST_SECONDS, 0, 0

    def store() -> None:
        if done > stored:
            file.renditions.offer(
                Recipe("text", f"{version}/{done}", lambda folder, _: make(done, folder)), ""
            )

    try:
        for done in steps:
            file.renditions.deadline.check()
            if not Media.objects.ready().filter(pk=file.media.pk).exists():
                raise not_found("file")
            if time.monotonic() - began > due:
                store()
                due, stored = GROWTH * (time.monotonic() - began), done
            release_connections()
    except AgentError as error:
        if error.code != "not_found":
            store()
        raise


def fullest(file: StoredFile, version: str) -> Rendition | None:
    """The whole text, or else the partial one that has come furthest."""
    texts = {}
    for row in file.renditions.rows.values():
        whole, count = progress_of(row.version)
        if (row.kind, row.state, whole) == ("text", Rendition.State.READY, version):
            texts[count] = row
    return texts[max(texts)] if texts else None


def wait_for(file: StoredFile, recipe: Recipe, deadline: Deadline | None) -> Rendition:
    """The whole text. With a `deadline`, a partial one will do once that has passed or a service fails."""
    renditions, own = file.renditions, file.renditions.deadline
    renditions.deadline = deadline or own
    try:
        return renditions.get_or_make(recipe, [""])[0]
    except AgentError as error:
        load_rows([renditions])
        if deadline and error.status >= 500 and (text := fullest(file, recipe.version)):
            return text
        raise
    finally:
        renditions.deadline = own
