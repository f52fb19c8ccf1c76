"""Decides what each file of a request becomes. No file can make this fail: it becomes a placeholder."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from logging import INFO, WARNING, getLogger

from agora_agent.files import PDF, Contents, is_text
from agora_agent.llm.costs import Costs
from agora_agent.llm.delivery import overview, reasons
from agora_agent.llm.delivery.attached import AttachedFile, ThreadFiles
from agora_agent.llm.delivery.capacity import Capacity
from agora_agent.llm.delivery.fetching import is_evidently_public
from agora_agent.llm.delivery.fitting import delimited
from agora_agent.llm.delivery.learning import Learned
from agora_agent.llm.delivery.pictures import Picture, drawn, fitted, pictures_in, unit_of, viewed
from agora_agent.llm.delivery.references import View
from agora_agent.llm.delivery.sent import Form, Native, SentFile, Shortfall, kind_of
from agora_agent.llm.targets import Target
from agora_agent.models import Rendition

logger = getLogger("agora_agent")

# For a file's tag or label, and the note under it.
_FRAME_TOKENS = 100
# When a message's files do not all fit, the rest is left for what the model reads of them.
_WHOLE_SHARE, _OVERVIEW_SHARE = 0.35, 0.3
_LEAST_OVERVIEW_TOKENS, _MOST_OVERVIEW = 80, overview.TEXT_TOKENS + overview.TABLE_TOKENS
# A document gets a picture for each so many tokens of room, whether or not pictures are counted.
_ROOM_FOR_A_PICTURE, _LEAST_PICTURES = 2000, 10
# Its label, and a line that says that it has no text.
_EMPTY_PAGE_TOKENS = 14
_UTF8 = ("", "ascii", "utf-8", "utf-8-sig")


@cache
def say_once_that_storage_cannot_sign(level: int) -> None:
    logger.log(level, "The attachment storage cannot sign URLs, so models get files inline.")


class Planner:
    """For one request. Give it the messages newest first, so that the oldest files give way."""

    def __init__(self, files: ThreadFiles, target: Target, learned: Learned, describes_tables: bool) -> None:
        self._files = files
        self._target = target
        self._profile = target.profile
        self._learned = learned
        self._describes_tables = describes_tables
        self._costs = Costs(target.profile)
        self._capacity = Capacity(target.profile)
        self._pictures_sent: Counter[str] = Counter()

    def attached(self, files: Sequence[AttachedFile], room: int, spare: int) -> list[SentFile]:
        """One message's files. Unless the request has less to `spare`, only `room` decides their size."""
        room -= _FRAME_TOKENS * len(files)
        sizes = [self._size(file, room) for file in files]
        allowances = _allowances(sizes, room)
        if sum(allowances) > spare:
            allowances = _allowances(sizes, spare)
        unused = max(0, min(room, spare) - sum(allowances))
        sent: list[SentFile] = []
        for file, size, allowance in reversed(list(zip(files, sizes, allowances, strict=True))):
            if file.failure is None:
                with self._files.reading(file):
                    sent.append(self._file(file, allowance >= size, allowance, unused // len(files)))
            if file.failure:
                sent.append(self.placeholder(file, file.failure))
        return sent[::-1]

    def view(self, file: AttachedFile, view: View) -> SentFile:
        cause = file.failure or self._bar_to_pictures(file)
        if cause is None:
            try:
                parts, tokens, cause = self._pictures(file, viewed(file, view))
                if parts:
                    return replace(self._sent(file, "pages", parts, None, tokens), is_excerpt=True)
            except Exception as error:
                cause = self._files.explain(file, error)
        return replace(self.placeholder(file, cause or reasons.UNREADABLE), is_excerpt=True)

    def placeholder(self, file: AttachedFile, cause: Shortfall) -> SentFile:
        text = f"{file.label} Not shown. {cause.reason}"
        return SentFile(file.media, "placeholder", [text], self._costs.of_prose(text), cause)

    def _size(self, file: AttachedFile, room: int) -> int:
        """Its tokens if it goes whole. A provider reads a native document's text, too."""
        if file.failure or not self._learned.restraint(file.media.id).shown:
            return 0
        if file.contents is None:
            return self._costs.of_media(file.media) if kind_of(file.media.content_type) == "image" else 0
        if self._costs.is_estimate or file.contents.size > room * overview.BYTES_PER_TOKEN:
            return file.contents.tokens
        with self._files.reading(file):
            return self._costs.of_text(file.text())
        return 0

    def _file(self, file: AttachedFile, fits: bool, allowance: int, unused: int) -> SentFile:
        restraint = self._learned.restraint(file.media.id)
        if not restraint.shown:
            return self.placeholder(file, reasons.REFUSED)
        if kind_of(file.media.content_type) == "image":
            return self._image(file, fits, allowance, unused)
        fits, cause = fits and restraint.whole, None
        if fits:
            native, cause = self._native(file, allowance + unused)
            if native:
                return native
        if file.contents is None:
            return self.placeholder(file, file.extraction_failure or cause or reasons.UNSUPPORTED)
        # Text is what a person expects a model to get of any document but a PDF.
        if cause is reasons.UNSUPPORTED and file.media.content_type != PDF:
            cause = None
        return self._as_text(file, file.contents, cause, fits, allowance, unused)

    def _native(self, file: AttachedFile, room: int) -> tuple[SentFile | None, Shortfall | None]:
        """A document, audio or video as itself, or why not."""
        media, profile, contents = file.media, self._profile, file.contents
        if media.content_type not in profile.accepts:
            return None, reasons.UNSUPPORTED
        as_text = is_text(media.content_type)
        if as_text and not (self._target.delivery == "url" and self._is_read_right(file)):
            return None, None
        part = self._part(file, file.name, file.renditions.source())
        if as_text and not part.url:
            return None, None
        pages = media.pages or 0
        tokens = max(self._costs.of_media(media), contents.tokens if contents else 0)
        if part.size > profile.max_document_bytes or not Capacity(profile).take(part, pages):
            cause = reasons.TOO_LARGE
        elif self._costs.of_media(media) > room:
            cause = reasons.NO_ROOM
        elif not self._capacity.take(part, pages):
            cause = reasons.REQUEST_FULL
        # A refused file keeps its place in the request, or older ones would move up and undo the retry.
        elif not self._learned.restraint(media.id).native:
            cause = reasons.REFUSED
        else:
            return self._sent(file, "url" if part.url else "inline", [part], None, tokens), None
        return None, None if as_text else cause

    def _is_read_right(self, file: AttachedFile) -> bool:
        media = file.media
        is_long = media.content_type == "text/csv" and (media.text_lines or 0) > self._profile.max_csv_lines
        return media.text_encoding.lower() in _UTF8 and not is_long

    def _image(self, file: AttachedFile, fits: bool, allowance: int, unused: int) -> SentFile:
        cause = self._bar_to_pictures(file) or (None if fits or file.contents else reasons.NO_ROOM)
        picture = None if cause else self._picture_of(file)
        if picture and file.renditions.has_text and not (file.contents or file.extraction_failure):
            # Only opening a file from before this version shows that it has pages.
            self._files.wait_for_contents(file)
        contents = file.contents
        if contents and pictures_in(file):
            parts, tokens, missed = self._pictures_inside(file, contents, unused + allowance)
            if not parts:
                return self.placeholder(file, cause or missed[0])
            return self._sent(file, "pages", parts, reasons.together(missed), tokens)
        parts, tokens = [], 0
        if picture:
            parts, tokens, cause = self._pictures(file, [(file.name, picture)])
        if contents:
            # What a host's extractor read in it.
            text = self._as_text(file, contents, cause, fits, allowance, unused)
            return replace(text, parts=[*parts, *text.parts], tokens=text.tokens + tokens)
        if cause:
            return self.placeholder(file, cause)
        return self._sent(file, "url" if parts[0].url else "inline", parts, file.extraction_failure, tokens)

    def _picture_of(self, file: AttachedFile) -> Rendition:
        if not file.media.storage:
            # The URL of a host's store passes as it is, so that the app need not fetch the file.
            source = file.renditions.source()
            if self._url(file, source) and fitted(file, source, self._profile) is source:
                return source
        return file.renditions.picture()

    def _as_text(
        self,
        file: AttachedFile,
        contents: Contents,
        cause: Shortfall | None,
        fits: bool,
        allowance: int,
        unused: int,
    ) -> SentFile:
        count = self._costs.of_text
        if fits:
            texts = [delimited(file.name, file.text())]
            if self._describes_tables and (facts := overview.table_facts(contents, unused, count)):
                texts.append(delimited(f"{file.name}, worked out over all rows", facts))
                unused -= count(facts)
            pictures, tokens, missed = self._pictures_inside(file, contents, unused)
            if not pictures and _is_only_pictures(contents):
                return self.placeholder(file, missed[0])
            scans = [p.number for p in pictures_in(file)[: len(pictures)] if p.is_scan and p.number]
            shown = reasons.scans_shown(unit_of(contents), scans) if scans else None
            first = [shown, *missed, cause and reasons.as_text(cause)]
            if cause and not any(picture.is_scan for picture in pictures_in(file)):
                first = first[::-1]
        elif allowance < _LEAST_OVERVIEW_TOKENS:
            return self.placeholder(file, reasons.NO_ROOM)
        else:
            texts = [delimited(file.name, overview.overview(file, contents, allowance, count))]
            pictures, tokens = [], 0
            missed = _missed(contents, pictures_in(file), self._bar_to_pictures(file))
            first = [reasons.as_overview(overview.extent(contents)), *missed]
        omitted = [Shortfall("incomplete", omission.message) for omission in contents.omissions]
        guess = reasons.guessed_encoding(contents.guessed_encoding) if contents.guessed_encoding else None
        shortfall = reasons.together([*first, *omitted, guess])
        form: Form = "pages" if pictures else "text" if fits else "overview"
        return self._sent(file, form, [*texts, *pictures], shortfall, tokens)

    def _pictures_inside(
        self, file: AttachedFile, contents: Contents, room: int
    ) -> tuple[list[Native], int, list[Shortfall]]:
        wanted = pictures_in(file)
        if not wanted or (cause := self._bar_to_pictures(file)):
            return [], 0, _missed(contents, wanted, self._bar_to_pictures(file))
        most = min(
            self._capacity.images_left, max(_LEAST_PICTURES, self._target.budget // _ROOM_FOR_A_PICTURE)
        )
        if each := self._costs.of_image():
            most = min(most, room // (each + _FRAME_TOKENS // 4))
        chosen = wanted[:most]
        names = [picture.name for picture in chosen]
        try:
            parts, tokens, cause = self._pictures(file, zip(names, drawn(file, chosen), strict=True))
        except Exception as error:
            # A page that cannot be drawn must not cost the file its text.
            parts, tokens, cause = [], 0, self._files.explain(file, error)
        return parts, tokens, _missed(contents, wanted[len(parts) :], cause)

    def _bar_to_pictures(self, file: AttachedFile) -> Shortfall | None:
        if not (self._profile.sees_images or _is_accepted_image(file, self._target)):
            return reasons.UNSUPPORTED
        if not self._learned.restraint(file.media.id).shown:
            return reasons.REFUSED
        return None if self._capacity.images_left else reasons.REQUEST_FULL

    def _pictures(
        self, file: AttachedFile, pictures: Iterable[tuple[str, Rendition]]
    ) -> tuple[list[Native], int, Shortfall | None]:
        """Those from the start that the request takes, their tokens, and why there are no more."""
        parts, tokens, cause = [], 0, None
        most = self._learned.restraint(file.media.id).pictures
        for name, picture in pictures:
            picture = fitted(file, picture, self._profile)
            part = self._part(file, name, picture)
            if not self._capacity.take(part):
                return parts, tokens, cause or reasons.REQUEST_FULL
            if most is not None and self._pictures_sent[file.media.id] >= most:
                cause = reasons.REFUSED
                continue
            self._pictures_sent[file.media.id] += 1
            parts.append(part)
            tokens += self._costs.of_image(picture.facts.get("width"), picture.facts.get("height"))
        return parts, tokens, cause

    def _part(self, file: AttachedFile, name: str, rendition: Rendition) -> Native:
        return Native(
            name, rendition.content_type, rendition.size_bytes, rendition, self._url(file, rendition)
        )

    def _url(self, file: AttachedFile, rendition: Rendition) -> str:
        delivery, content_type = self._target.delivery, rendition.content_type
        if delivery == "inline" or content_type not in self._profile.url_types & self._profile.accepts:
            return ""
        url = file.url(rendition)
        if not url and file.media.storage:
            say_once_that_storage_cannot_sign(WARNING if delivery == "url" else INFO)
        is_wanted = url and (delivery == "url" or is_evidently_public(url)) and self._learned.may_fetch(url)
        return url if is_wanted and self._capacity.takes_url(content_type, rendition.size_bytes) else ""

    def _sent(
        self,
        file: AttachedFile,
        form: Form,
        parts: Sequence[str | Native],
        shortfall: Shortfall | None,
        native_tokens: int,
    ) -> SentFile:
        if shortfall and isinstance(last := parts[-1], str):
            parts = [*parts[:-1], f"{last}\n({shortfall.reason})"]
        elif shortfall:
            parts = [*parts, f"({shortfall.reason})"]
        texts = (part if isinstance(part, str) else part.label for part in parts)
        return SentFile(
            file.media, form, parts, native_tokens + sum(map(self._costs.of_text, texts)), shortfall
        )


def _is_only_pictures(contents: Contents) -> bool:
    sections = contents.sections
    return bool(sections) and all(s.look == "scan" and s.tokens <= _EMPTY_PAGE_TOKENS for s in sections)


def _is_accepted_image(file: AttachedFile, target: Target) -> bool:
    content_type = file.media.content_type
    return kind_of(content_type) == "image" and content_type in target.profile.accepts


def _missed(contents: Contents, pictures: Sequence[Picture], cause: Shortfall | None) -> list[Shortfall]:
    unit, missed = unit_of(contents), []
    if scans := [picture.number for picture in pictures if picture.is_scan and picture.number]:
        missed.append(reasons.scans_missed(unit, scans, cause))
    if others := [picture for picture in pictures if not picture.is_scan]:
        numbers = [picture.number for picture in others if picture.number]
        missed.append(
            reasons.pictures_missed(len(others), unit, numbers if len(numbers) == len(others) else [])
        )
    return missed


def _allowances(sizes: Sequence[int], room: int) -> list[int]:
    """Each file's tokens: its size if all fit, else the small ones whole and an overview for the others."""
    if sum(sizes) <= room:
        return list(sizes)
    allowances, left, large = (
        list(sizes),
        max(0, int(room * _WHOLE_SHARE), room * 2 // 3 - _MOST_OVERVIEW),
        [],
    )
    for index in sorted(range(len(sizes)), key=sizes.__getitem__):
        if sizes[index] <= left:
            left -= sizes[index]
        else:
            large.append(index)
    for index in large:
        allowances[index] = min(
            sizes[index], max(0, int(room * _OVERVIEW_SHARE)) // len(large), _MOST_OVERVIEW
        )
    return allowances
