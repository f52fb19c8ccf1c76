"""What to try when a provider refuses a request that has files, and what to remember afterwards.

Providers rarely say which file they refused. Three retries are allowed, and the last one leaves out
every file, so that the turn is answered whatever the cause.
"""

import re
from collections.abc import Collection, Iterable, Sequence

from agora_agent.files import PDF
from agora_agent.llm.delivery.choice import Overrides, divisor_in, host_subject, shortened
from agora_agent.llm.delivery.parts import MediaPart, SentFile, SentMessage, by_turns, kind_of

_MAX_RETRIES = 3
# Text that is shorter than this is not what overflows a window.
_LONG_TEXT_CHARS = 3000
_SHORTENED_BY = 4

_ABOUT_FETCHING = re.compile(
    r"(?<![a-z_])(image|audio|video|document|invalid_image_)?(url|uri)s?\b|download|fetch|robots|retriev"
    r"|image_file_not_found",
    re.IGNORECASE,
)
_ABOUT_TOKENS = re.compile(r"context (length|window|size)|(prompt|input) is too long", re.IGNORECASE)
_ABOUT_SIZE = re.compile(
    r"request (is )?too large|too many|(payload|total) size|maximum number of|more than \d+ (image|document)"
    r"|at most \d+ image",
    re.IGNORECASE,
)
_ABOUT_SUPPORT = re.compile(
    r"(not|n't) support|only supported|multi-?modal|text.only|modality|(image|vision) input\b"
    r"|images are unsupported|(content|media) type: ",
    re.IGNORECASE,
)
_ABOUT_ONE_FILE = re.compile(r"format|invalid image input|image_media_type|image_mode", re.IGNORECASE)
_ABOUT_IMAGES = re.compile(r"image|\bvision", re.IGNORECASE)
_ABOUT_DOCUMENTS = re.compile(r"pdf|documents?\b|\bfiles?\b|input_file", re.IGNORECASE)
# "messages.0.content.2" from Anthropic and Bedrock, "input[0].content[2]" from OpenAI.
_PART_PATH = re.compile(r"(?:messages|input|contents)[.\[]+(\d{1,6})\]?\.(?:content|parts)[.\[]+(\d{1,6})")


class Recovery:
    """Render with `overrides`, and after a refusal ask `retry`. After a success, `lessons` is what helped."""

    def __init__(self, remembered: Overrides, accepted_before: Collection[str]) -> None:
        self._remembered = remembered
        self._accepted_before = accepted_before
        self._retries = 0
        # The URL of each file that now goes inline.
        self._inlined: dict[str, str] = {}
        self._blames_host = False
        # What a refusal itself called for. It adds up, while each guess replaces the one before.
        self._called_for: dict[str, str] = {}
        self._guess: Overrides = {}
        self._next_guesses: list[Overrides] = []
        self._last_resort: Overrides = {}

    @property
    def overrides(self) -> Overrides:
        return {**self._remembered, **self._changes, **self._last_resort}

    @property
    def _changes(self) -> dict[str, str]:
        changes = [
            *dict.fromkeys(self._inlined, "inline").items(),
            *self._guess.items(),
            *self._called_for.items(),
        ]
        # Where two speak of one file, the one that gives less of it wins.
        return dict(sorted(changes, key=lambda change: (change[1] == "placeholder", divisor_in(change[1]))))

    def retry(self, refusal: str, sent: Sequence[SentMessage]) -> bool:
        """Changes `overrides` for another call, or returns False when there is nothing left to try."""
        everything = [file for message in sent for file in message.files]
        # Oldest first, where a file that was attached twice is as old as its later message.
        files = list({f.media.id: f for f in reversed(everything) if f.form != "placeholder"}.values())[::-1]
        if self._retries == _MAX_RETRIES or not files:
            return False
        self._retries += 1
        self._step(refusal, files, _pinpoint(refusal, sent))
        if self._retries == _MAX_RETRIES:
            # This turn cannot risk the step that was just planned. The next one starts from it.
            self._last_resort = _left_out(everything)
        return True

    def lessons(self, sent: Sequence[SentMessage]) -> dict[str, str]:
        """Call with the request that succeeded."""
        lost = any(
            file.media.id in self._inlined and file.shortfall and file.shortfall.code == "unavailable"
            for message in sent
            for file in message.files
        )
        # A vanished file explains the failed fetch, and says nothing against its host.
        hosts = map(host_subject, self._inlined.values()) if self._blames_host and not lost else ()
        return dict.fromkeys(hosts, "inline") | self._changes

    def _step(self, refusal: str, files: list[SentFile], pinpointed: SentFile | None) -> None:
        about_tokens = bool(_ABOUT_TOKENS.search(refusal))
        if not pinpointed and (about_tokens or _ABOUT_SIZE.search(refusal)):
            heavy = files if about_tokens else _of_the_named_kind(files, refusal)
            self._called_for |= self._lighter(heavy, about_tokens)
            return
        about_fetching = bool(_ABOUT_FETCHING.search(refusal))
        if (about_fetching or self._retries == 1) and (urls := _urls_of(files)):
            self._inlined |= urls
            # Where the refusal speaks of a file and several are suspect, no call can be spared for this.
            speaks_of_a_file = _ABOUT_IMAGES.search(refusal) or _ABOUT_DOCUMENTS.search(refusal)
            must_guess = speaks_of_a_file and not pinpointed and len(self._suspects(files, refusal)) > 1
            if about_fetching or not must_guess:
                self._blames_host = True
                return
        self._blames_host = self._blames_host and about_fetching
        if pinpointed and not _refuses_the_kind(refusal):
            self._called_for |= _stepped_down([pinpointed])
            return
        self._next_guesses = self._next_guesses or [
            {**self._guess, **guess} for guess in self._guesses(files, refusal)
        ]
        self._guess = self._next_guesses.pop(0)

    def _lighter(self, files: list[SentFile], about_tokens: bool) -> dict[str, str]:
        """For a request that is too large as a whole: less of each long text, or not the oldest files."""
        long_texts = [f for f in files if f.form == "text" and len(str(f.parts[0])) > _LONG_TEXT_CHARS]
        native = [file for file in files if file.form != "text"]
        is_first_try = not self._called_for
        changes = {}
        if about_tokens or not (is_first_try and native):
            for file in long_texts:
                divisor = divisor_in(self.overrides.get(file.media.id)) * _SHORTENED_BY
                changes[file.media.id] = shortened(divisor)
        if not (changes and is_first_try):
            count = len(native) // 2 if is_first_try else len(native) - 1
            changes |= _stepped_down(native[: count if changes else max(1, count)])
        return changes or _left_out(files)

    def _suspects(self, files: list[SentFile], refusal: str) -> list[SentFile]:
        named = _of_the_named_kind(files, refusal)
        new = [file for file in named if file.media.id not in self._accepted_before] or named
        return [file for file in new if file.form != "text"] or new

    def _guesses(self, files: list[SentFile], refusal: str) -> list[Overrides]:
        """What to change for each call, likeliest first."""
        named = _of_the_named_kind([file for file in files if file.form != "text"] or files, refusal)
        if _refuses_the_kind(refusal) and not any(file.media.id in self._accepted_before for file in named):
            return [_stepped_down(named)]
        suspects = self._suspects(files, refusal)
        if half := len(suspects) // 2:
            return [_stepped_down(group) for group in (suspects[half:], suspects[:half], suspects)]
        others = [file for file in files if file not in suspects]
        others = [file for file in others if file.form != "text"] or others
        if others and _stepped_down(suspects) == _left_out(suspects):
            return [_stepped_down(group) for group in (suspects, others, suspects + others)]
        return [_stepped_down(suspects)]


def _refuses_the_kind(refusal: str) -> bool:
    """As a text-only model does. An unsupported format is one file's fault."""
    return bool(_ABOUT_SUPPORT.search(refusal)) and not _ABOUT_ONE_FILE.search(refusal)


def _of_the_named_kind(files: list[SentFile], refusal: str) -> list[SentFile]:
    if of_that_type := [file for file in files if refusal.endswith(f"type: {file.media.content_type}")]:
        return of_that_type
    about_images, about_documents = (
        bool(_ABOUT_IMAGES.search(refusal)),
        bool(_ABOUT_DOCUMENTS.search(refusal)),
    )
    if about_images == about_documents:
        return files
    return [file for file in files if _is_image(file) == about_images and file.form != "text"] or files


def _is_image(file: SentFile) -> bool:
    return file.form == "pages" or kind_of(file.media.content_type) == "image"


def _urls_of(files: Iterable[SentFile]) -> dict[str, str]:
    return {
        f.media.id: part.url for f in files for part in f.parts if isinstance(part, MediaPart) and part.url
    }


def _left_out(files: Iterable[SentFile]) -> dict[str, str]:
    return {file.media.id: "placeholder" for file in files}


def _stepped_down(files: Iterable[SentFile]) -> dict[str, str]:
    """A document that went as a file goes as its text. Anything else is left out."""
    return {file.media.id: "text" if _can_go_as_text(file) else "placeholder" for file in files}


def _can_go_as_text(file: SentFile) -> bool:
    has_text = file.media.content_type == PDF or file.media.text_chars is not None
    return has_text and file.form in ("url", "inline")


def _pinpoint(refusal: str, sent: Sequence[SentMessage]) -> SentFile | None:
    path = _PART_PATH.search(refusal)
    if path is None:
        return None
    turn, index = map(int, path.groups())
    # Where the system prompt is a message, it shifts the count by one. Only one of the two is the user's.
    for role, parts in by_turns(sent)[max(0, turn - 1) : turn + 1]:
        if role == "user" and index < len(parts) and isinstance(part := parts[index], MediaPart):
            return next(f for m in sent for f in m.files if any(own is part for own in f.parts))
    return None
