"""What is known of how one model takes one thread's files, and how a retry adds to that."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import astuple
from typing import Any
from urllib.parse import urlsplit

from agora_agent._internal.database import DATABASE_DOWN, borrowed_connection
from agora_agent.llm import capability_cache
from agora_agent.llm.delivery.fallbacks import Restraint, Rung
from agora_agent.llm.delivery.sent import SentFile

_TOOLS = "tools"
_HOST = "fetch "


class Learned:
    def __init__(self, model: str = "", scope: str = "") -> None:
        self._model = model
        self._scope = f"{scope} " if scope else ""
        self._is_loaded = not model
        self._restraints: dict[str, Restraint] = {}
        self._unreachable: set[str] = set()
        self._unsaved: dict[str, Any] = {}
        self.calls_tools: bool | None = None
        # What is being tried, and what helped for this turn only.
        self.rung = Rung()

    def load(self, attached_again: Collection[str]) -> None:
        """Attaching a file again gives it another chance."""
        if self._is_loaded:
            return
        with borrowed_connection():
            known = capability_cache.read(self._model, [_TOOLS], prefixes=[_HOST, self._scope or _HOST])
        self._is_loaded = True
        self.calls_tools = known.pop(_TOOLS, None)
        for subject, value in known.items():
            if subject.startswith(_HOST):
                self._unreachable.add(subject.removeprefix(_HOST))
            elif (media_id := subject.removeprefix(self._scope)) in attached_again:
                self._note(media_id, Restraint())
            else:
                native, pictures, *others = value
                self._restraints[media_id] = Restraint(bool(native), pictures, *map(bool, others))

    def restraint(self, media_id: str) -> Restraint:
        return self._restraints.get(media_id, Restraint()) & self.rung.restraints.get(media_id, Restraint())

    def may_fetch(self, media_id: str, url: str) -> bool:
        is_reachable = urlsplit(url).hostname not in self._unreachable
        return is_reachable and self.restraint(media_id).by_url and not self.rung.inline

    def saw_a_tool_call(self) -> None:
        if self.calls_tools is None:
            self._unsaved[_TOOLS] = True

    def passed(self, refused: Sequence[SentFile], accepted: Sequence[SentFile]) -> None:
        """The current rung was accepted. Only the last thing that it changed is proved."""
        if self.rung.restraints:
            for media_id in self.rung.restraints:
                self._note(media_id, self.restraint(media_id))
        elif self.rung.without_tools:
            self._unsaved[_TOOLS] = False
        else:
            urls = {part.url: file.media.id for file in refused for part in file.natives if part.url}
            # A vanished file explains the failed fetch, and says nothing against its host.
            vanished = set(urls.values()) - {file.media.id for file in accepted if file.natives}
            for media_id in vanished:
                self._note(media_id, self.restraint(media_id) & Restraint(by_url=False))
            if not vanished:
                self._unsaved |= {f"{_HOST}{urlsplit(url).hostname}": True for url in urls}
        self.rung = Rung(self.rung.inline, self.rung.without_tools)

    def save(self) -> None:
        unsaved, self._unsaved = self._unsaved, {}
        if unsaved:
            # Losing a lesson only costs the next turn a retry.
            with suppress(*DATABASE_DOWN), borrowed_connection():
                capability_cache.write(self._model, unsaved)

    def _note(self, media_id: str, restraint: Restraint) -> None:
        self._restraints[media_id] = restraint
        if self._scope:
            self._unsaved[self._scope + media_id] = [
                None if v is None else int(v) for v in astuple(restraint)
            ]
