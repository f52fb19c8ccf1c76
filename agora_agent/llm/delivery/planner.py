"""Decides what each file of a request becomes. No file can make this fail: it becomes a placeholder."""

from collections.abc import Sequence
from dataclasses import replace

from agora_agent.documents import PDF, Contents
from agora_agent.llm.costs import Costs
from agora_agent.llm.delivery import overview, reasons
from agora_agent.llm.delivery.attached import AttachedFile, ThreadFiles
from agora_agent.llm.delivery.fitting import delimited
from agora_agent.llm.delivery.learning import Learned
from agora_agent.llm.delivery.natives import Natives, missed_pictures
from agora_agent.llm.delivery.pictures import is_only_pictures, pictures_in, unit_of, viewed
from agora_agent.llm.delivery.references import View
from agora_agent.llm.delivery.sent import Form, Native, SentFile, Shortfall, kind_of
from agora_agent.llm.targets import Target

# For a file's tag or label, and the note under it.
_FRAME_TOKENS = 100
# When a message's files do not all fit, the rest is left for what the model reads of them.
_WHOLE_SHARE, _OVERVIEW_SHARE = 0.35, 0.3
_LEAST_OVERVIEW_TOKENS, _MOST_OVERVIEW = 80, overview.TEXT_TOKENS + overview.TABLE_TOKENS


class Planner:
    """For one request. Give it the messages newest first, so that the oldest files give way."""

    def __init__(self, files: ThreadFiles, target: Target, learned: Learned, describes_tables: bool) -> None:
        self._files = files
        self._learned = learned
        self._describes_tables = describes_tables
        self._costs = Costs(target.profile)
        self._natives = Natives(files, target, learned, self._costs)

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
        cause = file.failure or self._natives.bar_to_pictures(file)
        if cause is None:
            try:
                parts, tokens, cause = self._natives.pictures(file, viewed(file, view))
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
            native = self._natives.document(file, allowance + unused)
            if isinstance(native, Native):
                tokens = max(self._costs.of_media(file.media), file.contents.tokens if file.contents else 0)
                return self._sent(file, "url" if native.url else "inline", [native], None, tokens)
            cause = native
        if file.contents is None:
            return self.placeholder(file, file.extraction_failure or cause or reasons.UNSUPPORTED)
        # Text is what a person expects a model to get of any document but a PDF.
        if cause is reasons.UNSUPPORTED and file.media.content_type != PDF:
            cause = None
        return self._as_text(file, file.contents, cause, fits, allowance, unused)

    def _image(self, file: AttachedFile, fits: bool, allowance: int, unused: int) -> SentFile:
        cause = self._natives.bar_to_pictures(file) or (None if fits or file.contents else reasons.NO_ROOM)
        picture = None if cause else self._natives.picture_of(file)
        if picture and file.renditions.has_text and not (file.contents or file.extraction_failure):
            # Only opening a file from a host's store shows that it has pages.
            self._files.wait_for_contents(file)
        contents = file.contents
        if contents and pictures_in(file):
            parts, tokens, missed = self._natives.pictures_inside(file, contents, unused + allowance)
            if not parts:
                return self.placeholder(file, cause or missed[0])
            return self._sent(file, "pages", parts, reasons.together(missed), tokens)
        parts, tokens = [], 0
        if picture:
            parts, tokens, cause = self._natives.pictures(file, [(file.name, picture)])
        if contents:
            # What a host's extractor read in it.
            text = self._as_text(file, contents, cause, fits, allowance, unused)
            return replace(text, parts=[*parts, *text.parts], tokens=text.tokens + tokens)
        if cause:
            return self.placeholder(file, cause)
        return self._sent(file, "url" if parts[0].url else "inline", parts, file.extraction_failure, tokens)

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
            pictures, tokens, missed = self._natives.pictures_inside(file, contents, unused)
            if not pictures and is_only_pictures(contents):
                return self.placeholder(file, missed[0])
            scans = [p.number for p in pictures_in(file)[: len(pictures)] if p.is_scan and p.number]
            shown = reasons.scans_shown(unit_of(contents), scans) if scans else None
            # The first gives the notice its code.
            first = sorted(
                filter(None, [cause and reasons.as_text(cause), shown, *missed]),
                key=lambda s: s.code != "scan",
            )
        elif allowance < _LEAST_OVERVIEW_TOKENS:
            return self.placeholder(file, reasons.NO_ROOM)
        else:
            texts = [delimited(file.name, overview.overview(file, contents, allowance, count))]
            pictures, tokens = [], 0
            missed = missed_pictures(contents, pictures_in(file), self._natives.bar_to_pictures(file))
            first = [reasons.as_overview(overview.extent(contents)), *missed]
        omitted = [Shortfall("incomplete", omission.message) for omission in contents.omissions]
        guess = reasons.guessed_encoding(contents.guessed_encoding) if contents.guessed_encoding else None
        shortfall = reasons.together([*first, *omitted, guess])
        form: Form = "pages" if pictures else "text" if fits else "overview"
        return self._sent(file, form, [*texts, *pictures], shortfall, tokens)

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


def _allowances(sizes: Sequence[int], room: int) -> list[int]:
    """Each file's tokens: its size if all fit, else the small ones whole and an overview for the others."""
    if sum(sizes) <= room:
        return list(sizes)
    allowances, large = list(sizes), []
    left = max(0, int(room * _WHOLE_SHARE), room * 2 // 3 - _MOST_OVERVIEW)
    for index in sorted(range(len(sizes)), key=sizes.__getitem__):
        if sizes[index] <= left:
            left -= sizes[index]
        else:
            large.append(index)
    for index in large:
        share = max(0, int(room * _OVERVIEW_SHARE)) // len(large)
        allowances[index] = min(sizes[index], share, _MOST_OVERVIEW)
    return allowances
