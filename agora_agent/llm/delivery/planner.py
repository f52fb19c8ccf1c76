"""Decides what each file of a request becomes. It is pure: it reads no file, setting or database."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from agora_agent.documents import PDF, is_text
from agora_agent.documents.fitting import delimited
from agora_agent.documents.overview import TEXT_TOKENS, extent
from agora_agent.documents.passages import named_pages
from agora_agent.llm.delivery import notices
from agora_agent.llm.delivery.capacity import MOST_OVERVIEW, Capacity, share_out
from agora_agent.llm.delivery.notices import Notice
from agora_agent.llm.delivery.pictures import frames_of, is_only_pictures, missed, pictures_in, pictures_of
from agora_agent.llm.delivery.plan import (
    ITSELF,
    FileFacts,
    FilePlan,
    Limits,
    MediaPart,
    Payload,
    Prompt,
    RequestPlan,
    label_for,
    tokens_of,
)
from agora_agent.llm.providers.limits import Target

# For a file's tags or label, and the note under it.
_FRAME_TOKENS = 100
# A model that can query a table needs no more of it than this.
_MOST_TABLE_TOKENS = 8000
_MAX_NAMED_PICTURES = 3
_LEAST_OVERVIEW = 80
# A document gets a picture for each so many tokens of budget, whether or not pictures are counted.
_BUDGET_FOR_A_PICTURE, _LEAST_PICTURES = 2000, 10
_LABEL_TOKENS, _PAGE_PICTURE_TOKENS = 25, 1000
# Passages get at least this, even if older messages must be summarized for it.
_PASSAGE_TOKENS, _PASSAGE_SHARE = 5000, 0.35
# Files of at most so many times the room nearly fit. They get this share of it, whether or not it matches.
_NEARLY_FITS, _NEARLY_WHOLE_SHARE = 1.5, 0.8


def plan_request(prompts: Sequence[Prompt], thread_files: Sequence[FileFacts], limits: Limits) -> RequestPlan:
    """Both are oldest first. The newest have the first claim, and no file can make this fail."""
    # The file tools come and go with the files, so they count only where the window leaves them no margin.
    counts_tools = limits.tools and limits.target.fills_window and _may_need_tools(thread_files, limits.room)
    tool_tokens = limits.costs.of_tools(limits.tool_definitions) if counts_tools else 0
    room = spare = limits.room - tool_tokens
    planner, files = _Planner(replace(limits, room=room)), []
    for prompt in reversed(prompts):
        files.append(planner.message(prompt, spare) if prompt.files else [])
        spare = spare - tokens_of(files[-1]) if prompt.question is None else room
    asked = max((index for index, each in enumerate(prompts) if each.question is not None), default=None)
    plan = RequestPlan(limits, prompts, thread_files, files[::-1], asked, tool_tokens=tool_tokens)
    if limits.calls_tools or asked is None or not thread_files:
        return plan
    whole = {each.file for each in plan.attached if each.form not in ("overview", "placeholder")}
    searched = [file for file in reversed(thread_files) if file not in whole and _is_searchable(file)]
    cut = [each.file for each in plan.attached if each.form == "overview"]
    prose = [file for file in cut if not (file.contents and file.contents.is_table)]
    nearly_whole = prose if sum(file.tokens for file in prose) <= room * _NEARLY_FITS else []
    plan = replace(plan, named_pages=planner.named_pages(plan.attached, plan.questions[0]))
    least = min(_PASSAGE_TOKENS, int(room * _PASSAGE_SHARE), limits.room - plan.costs[asked])
    share = _NEARLY_WHOLE_SHARE if nearly_whole else _PASSAGE_SHARE
    passage_tokens = max(0, least, min(int(room * share), limits.room - sum(plan.costs))) if searched else 0
    return replace(plan, searched=searched, nearly_whole=nearly_whole, passage_tokens=passage_tokens)


def may_go_as_itself(file: FileFacts, target: Target) -> bool:
    media, profile = file.media, target.profile
    if not is_text(media.content_type):
        return media.content_type in profile.accepts or (file.kind == "image" and profile.sees_images)
    # Text is as well sent as text, unless the host wants URLs and the provider would read it right.
    is_utf8 = media.text_encoding.lower() in ("", "ascii", "utf-8", "utf-8-sig")
    is_long = media.content_type == "text/csv" and (media.text_lines or 0) > profile.max_csv_lines
    return media.content_type in profile.accepts and target.delivery == "url" and is_utf8 and not is_long


class _Planner:
    def __init__(self, limits: Limits) -> None:
        self._limits, self._target, self._costs = limits, limits.target, limits.costs
        self._profile = limits.target.profile
        self._capacity = Capacity(self._profile)
        self._pictures_taken: Counter[FileFacts] = Counter()

    def message(self, prompt: Prompt, spare: int) -> list[FilePlan]:
        """Unless later files of its turn have left less to `spare`, only the room decides their size."""
        views = iter([self._view(file, view) for file, view in prompt.files if view])
        files = [file for file, view in prompt.files if not view]
        room, spare = (
            each - prompt.tokens - _FRAME_TOKENS * len(files) for each in (self._limits.room, spare)
        )
        sizes = list(map(self._size, files))
        allowances = share_out(sizes, room)
        if sum(allowances) > spare:
            allowances = share_out(sizes, spare)
        unused = max(0, spare - sum(allowances)) // max(1, len(files))
        newest_first = reversed(list(zip(files, sizes, allowances, strict=True)))
        attached = [
            self._file(file, allowed >= size, allowed, unused) for file, size, allowed in newest_first
        ]
        return [self._priced(next(views) if view else attached.pop()) for _, view in prompt.files]

    def named_pages(self, attached: Sequence[FilePlan], question: str) -> list[FilePlan]:
        """Pages that the question names, whose text is not enough, and which the request does not show."""
        plans = list[FilePlan]()
        shown = {(plan.file, part) for plan in attached for part in plan.media}
        for file in dict.fromkeys(plan.file for plan in reversed(attached)):
            named = {page.number for page in named_pages(file.contents, question)} if file.contents else ()
            unseen = (p.page for p in pictures_in(file) if p.page and not {(file, p), (file, ITSELF)} & shown)
            for page in dict.fromkeys(filter(named.__contains__, unseen) if named else ()):
                if len(plans) < _MAX_NAMED_PICTURES and (view := self._view(file, MediaPart(page))).media:
                    plans.append(self._priced(view))
        return plans

    def _size(self, file: FileFacts) -> int:
        """Its tokens if it goes whole. A provider reads a native document's text, too."""
        if _bar_to(file):
            return 0
        if self._is_better_queried(file):
            return MOST_OVERVIEW
        return self._costs.of_media(file.media) if file.kind == "image" and not file.contents else file.tokens

    def _is_better_queried(self, file: FileFacts) -> bool:
        is_table = file.contents is not None and file.contents.is_table
        is_possible = self._limits.calls_tools and self._limits.prefers_queries
        return is_table and is_possible and file.tokens > _MOST_TABLE_TOKENS

    def _file(self, file: FileFacts, fits: bool, allowance: int, unused: int) -> FilePlan:
        if cause := _bar_to(file):
            return FilePlan(file, notices=[cause])
        fits = fits and file.restriction.whole and not self._is_better_queried(file)
        if file.kind in ("audio", "video"):
            return self._recording(file, fits, allowance, unused)
        if file.kind == "image":
            return self._image(file, fits, allowance, unused)
        media, cause = self._document(file, allowance + unused) if fits else ([], None)
        if media:
            return _native(file, media)
        if file.contents is None:
            return FilePlan(file, notices=[file.text_failure or cause or notices.UNSUPPORTED])
        # Text is what a person expects a model to get of any document but a PDF.
        is_expected = file.media.content_type != PDF and cause == notices.UNSUPPORTED
        return self._text(file, None if is_expected else cause, fits, allowance, unused)

    def _image(self, file: FileFacts, fits: bool, allowance: int, unused: int) -> FilePlan:
        """As itself, or as its pages or slices. What OCR has read of it goes as a scanned document does."""
        slices = pictures_in(file)
        if not all(each.is_scan for each in slices):
            cause = None if self._profile.sees_images else notices.UNSUPPORTED
            return self._text(file, cause, fits, allowance, unused)
        if slices:
            media, cause = self._pictures(file, slices, allowance + unused)
            told = missed(file, slices[len(media) :], cause)
            return FilePlan(file, media=media, notices=told if media or not cause else [cause])
        room = math.inf if fits or file.contents else 0
        media, cause = self._pictures(file, [replace(ITSELF, name=file.name)], room)
        payload = file.payloads.get(ITSELF)
        is_animated = media and isinstance(payload, Payload) and payload.rendition.facts.get("animated")
        doubts = [notices.FIRST_FRAME] if is_animated else []
        if file.contents is None:
            cause = file.text_failure or cause
            return FilePlan(file, media=media, notices=[cause] if cause else doubts)
        # A host's extractor has given it a text.
        plan = self._text(file, cause, fits, allowance, unused)
        return replace(plan, media=media, notices=[*plan.notices, *doubts])

    def _text(
        self, file: FileFacts, cause: Notice | None, fits: bool, allowance: int, unused: int
    ) -> FilePlan:
        """`cause` is why the file does not go as itself."""
        assert file.contents
        plan = self._whole_text(file, cause, unused) if fits else self._overview(file, allowance)
        doubts = list(map(notices.omitted, file.contents.omissions))
        if plan.text and (encoding := file.contents.guessed_encoding):
            doubts.append(notices.guessed_encoding(encoding))
        return replace(plan, notices=[*plan.notices, *doubts])

    def _recording(self, file: FileFacts, fits: bool, allowance: int, unused: int) -> FilePlan:
        """As itself, or as a transcript and frames."""
        media, cause = self._document(file, allowance + unused)
        is_silent = file.recording is not None and not file.recording.sound_tracks
        has_sound = not is_silent and (file.recording or file.contents or file.text_failure)
        if media and (self._profile.hears or not has_sound):
            return FilePlan(file, media=media)
        cause = None if cause == notices.UNSUPPORTED else cause
        if file.contents:
            plan = self._text(file, None, fits, allowance, unused)
            told = [notices.as_transcript(cause)] if plan.text == "whole" and not is_silent else []
            told += plan.notices
        else:
            plan, unheard = FilePlan(file), file.text_failure or (None if is_silent else notices.NOT_HEARD)
            told = list(filter(None, [cause, unheard]))
        if file.kind == "video" and not media:
            frames = frames_of(file)
            media = sorted(self._pictures(file, frames, unused)[0], key=lambda frame: frame.seconds or 0)
            told.append(notices.as_frames(len(media), can_view=bool(frames)))
        return replace(plan, media=media, notices=told)

    def _document(self, file: FileFacts, room: int) -> tuple[list[MediaPart], Notice | None]:
        """A document, audio or video as itself, or why not."""
        payload, pages = file.payloads.get(ITSELF), file.media.pages or 0
        if not isinstance(payload, Payload):
            return [], payload or notices.UNSUPPORTED
        part, size = self._routed(file, replace(ITSELF, name=file.name)), payload.rendition.size_bytes
        # The provider draws each page, whether or not the host counts that.
        least = pages * min(self._profile.pdf_page_tokens, _PAGE_PICTURE_TOKENS) + file.tokens
        is_plain = is_text(file.media.content_type)
        if is_plain and not part.by_url:
            return [], None
        if size > self._profile.max_document_bytes or not Capacity(self._profile).take(
            file.kind, size, part.by_url, pages
        ):
            cause = notices.TOO_LARGE
        elif self._costs.of_media(file.media) > room or least > self._target.budget:
            cause = notices.NO_ROOM
        elif not self._capacity.take(file.kind, size, part.by_url, pages):
            cause = notices.REQUEST_FULL
        # A refused file keeps its place in the request, or older ones would move up and undo the retry.
        elif not file.restriction.native:
            cause = notices.REFUSED
        else:
            return [part], None
        return [], None if is_plain else cause

    def _whole_text(self, file: FileFacts, cause: Notice | None, unused: int) -> FilePlan:
        assert file.contents
        facts, wanted = min(unused, self._costs.of_text(file.table_facts)), pictures_in(file)
        media, why_no_more = self._pictures(file, wanted, unused - facts)
        told = missed(file, wanted[len(media) :], why_no_more)
        if not media and is_only_pictures(file.contents):
            return FilePlan(file, notices=told)
        if scans := [part.page for part in media if part.is_scanned_page and part.page]:
            told.insert(0, notices.scans_shown(file.contents.unit, scans))
        if cause:
            told.insert(0, notices.as_text(cause, is_pdf=file.media.content_type == PDF))
        return FilePlan(file, "whole", media, sorted(told, key=lambda each: each.code != "scan"), facts)

    def _overview(self, file: FileFacts, allowance: int) -> FilePlan:
        assert file.contents
        if allowance < _LEAST_OVERVIEW:
            return FilePlan(file, notices=[notices.NO_ROOM])
        unseen = missed(file, pictures_in(file), None if self._profile.sees_images else notices.UNSUPPORTED)
        most = TEXT_TOKENS + _FRAME_TOKENS + self._costs.of_text(file.table_facts)
        return FilePlan(
            file,
            "overview",
            (),
            [notices.as_overview(extent(file.contents), file.contents.is_table), *unseen],
            min(allowance, most),
        )

    def _view(self, file: FileFacts, view: MediaPart) -> FilePlan:
        media, cause = ([], bar) if (bar := _bar_to(file)) else self._pictures(file, pictures_of(file, view))
        return FilePlan(
            file, media=media, notices=[] if media else [cause or notices.UNREADABLE], is_excerpt=True
        )

    def _pictures(
        self, file: FileFacts, wanted: Sequence[MediaPart], room: float = math.inf
    ) -> tuple[list[MediaPart], Notice | None]:
        """Those from the start that the request takes, and why there are no more."""
        if not (self._profile.sees_images or (file.kind == "image" and may_go_as_itself(file, self._target))):
            return [], notices.UNSUPPORTED
        most = max(_LEAST_PICTURES, self._target.budget // _BUDGET_FOR_A_PICTURE)
        if each := self._costs.of_image():
            most = int(min(most * (each + _LABEL_TOKENS), room)) // (each + _LABEL_TOKENS)
        taken, cause = list[MediaPart](), None
        for part in (self._routed(file, part) for part in wanted[: max(0, most)]):
            # One that is not drawn yet is taken to fit. Rendering finds out.
            if isinstance(payload := file.payloads.get(part), Notice):
                return taken, cause or payload
            if not self._capacity.take("image", payload.rendition.size_bytes if payload else 0, part.by_url):
                return taken, cause or notices.REQUEST_FULL
            if self._pictures_taken[file] == file.restriction.pictures:
                cause = notices.REFUSED
            else:
                self._pictures_taken[file] += 1
                taken.append(part)
        return taken, cause or (notices.NO_ROOM_TO_SHOW if len(taken) < len(wanted) else None)

    def _routed(self, file: FileFacts, part: MediaPart) -> MediaPart:
        payload = file.payloads.get(part)
        has_url, size = (
            (payload.url, payload.rendition.size_bytes) if isinstance(payload, Payload) else (True, 0)
        )
        takes_url = self._capacity.takes_url(file.kind if part == ITSELF else "image", size)
        return replace(part, by_url=bool(has_url and takes_url and file.restriction.by_url))

    def _priced(self, plan: FilePlan) -> FilePlan:
        file, costs, note = plan.file, self._costs, notices.for_model(plan.notices, self._limits.tools)
        if plan.form == "placeholder":
            note = f"{file.label} Not shown. {note}"
            return replace(plan, note=note, tokens=costs.of_prose(note))
        tags = costs.of_text(delimited(file.name, "")) if plan.text else 0
        tokens = costs.of_text(note) + tags + plan.allowance
        if plan.text == "whole":
            tokens += file.tokens + (tags if plan.allowance else 0)
        for part in plan.media:
            if part == ITSELF:
                tokens += costs.of_text(file.label) + max(
                    costs.of_media(file.media), 0 if plan.text == "whole" else file.tokens
                )
            else:
                tokens += costs.of_text(label_for(part.name, "image/png")) + costs.of_image()
        return replace(plan, note=note and f"({note})", tokens=tokens)


def _native(file: FileFacts, media: Sequence[MediaPart]) -> FilePlan:
    """A provider reads only a PDF's pages, so all else goes beside it, or is named."""
    if file.media.content_type != PDF or not (contents := file.contents):
        return FilePlan(file, media=media)
    scans = {page.number for page in contents.pages if page.look == "scan"}
    # What our text lacks of a scan, the provider sees.
    told = [
        notices.omitted(each)
        for each in contents.omissions
        if not (each.numbers and scans.issuperset(each.numbers))
    ]
    figures = missed(file, [part for part in pictures_in(file) if part.figure is not None], None)
    return FilePlan(
        file,
        "attachments" if contents.off_page else "",
        media,
        told + [replace(each, tools=()) for each in figures],
    )


def _may_need_tools(files: Sequence[FileFacts], room: int) -> bool:
    return sum(file.tokens + _FRAME_TOKENS for file in files) > room or any(
        file.contents is None or file.is_countable or file.media.content_type == PDF
        for file in files
        if file.kind != "image"
    )


def _bar_to(file: FileFacts) -> Notice | None:
    return file.failure or (None if file.restriction.shown else notices.REFUSED)


def _is_searchable(file: FileFacts) -> bool:
    """A file whose message is not in the request has not been loaded, so it is taken to have text."""
    has_no_text = is_only_pictures(file.contents) if file.contents else not file.may_have_text
    return not (has_no_text or file.text_failure or _bar_to(file))
