"""The parts of a request that are not text: which it has room for, and whether each goes by URL."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from logging import INFO, WARNING, getLogger

from agora_agent.documents import Contents, is_text
from agora_agent.llm.costs import Costs
from agora_agent.llm.delivery import reasons
from agora_agent.llm.delivery.attached import AttachedFile, ThreadFiles
from agora_agent.llm.delivery.capacity import Capacity
from agora_agent.llm.delivery.fetching import is_evidently_public
from agora_agent.llm.delivery.learning import Learned
from agora_agent.llm.delivery.pictures import Picture, drawn, fitted, pictures_in, unit_of
from agora_agent.llm.delivery.sent import Native, Shortfall, kind_of
from agora_agent.llm.targets import Target
from agora_agent.models import Rendition

logger = getLogger("agora_agent")

# A document gets a picture for each so many tokens of budget, whether or not pictures are counted.
_BUDGET_FOR_A_PICTURE, _LEAST_PICTURES = 2000, 10
_LABEL_TOKENS, _PAGE_PICTURE_TOKENS = 25, 1000
_UTF8 = ("", "ascii", "utf-8", "utf-8-sig")


@cache
def say_once_that_storage_cannot_sign(level: int) -> None:
    logger.log(level, "The attachment storage cannot sign URLs, so models get files inline.")


class Natives:
    """For one request. What is asked for first has the first claim."""

    def __init__(self, files: ThreadFiles, target: Target, learned: Learned, costs: Costs) -> None:
        self._files = files
        self._target = target
        self._profile = target.profile
        self._learned = learned
        self._costs = costs
        self._capacity = Capacity(target.profile)
        self._pictures_sent: Counter[str] = Counter()

    def document(self, file: AttachedFile, room: int) -> Native | Shortfall | None:
        """A document, audio or video as itself, or why not. None for text that is as well sent as text."""
        media, profile = file.media, self._profile
        if media.content_type not in profile.accepts:
            return reasons.UNSUPPORTED
        as_text = is_text(media.content_type)
        if as_text and not (self._target.delivery == "url" and self._is_read_right(file)):
            return None
        part = self._part(file, file.name, file.renditions.source())
        if as_text and not part.url:
            return None
        pages = media.pages or 0
        # The provider draws each page, whether or not the host counts that.
        least = pages * min(profile.pdf_page_tokens, _PAGE_PICTURE_TOKENS)
        least += file.contents.tokens if file.contents else 0
        if part.size > profile.max_document_bytes or not Capacity(profile).take(part, pages):
            cause = reasons.TOO_LARGE
        elif self._costs.of_media(media) > room or least > self._target.budget:
            cause = reasons.NO_ROOM
        elif not self._capacity.take(part, pages):
            cause = reasons.REQUEST_FULL
        # A refused file keeps its place in the request, or older ones would move up and undo the retry.
        elif not self._learned.restraint(media.id).native:
            cause = reasons.REFUSED
        else:
            return part
        return None if as_text else cause

    def picture_of(self, file: AttachedFile) -> Rendition:
        if not file.media.storage:
            # The URL of a host's store passes as it is, so that the app need not fetch the file.
            source = file.renditions.source()
            if self._url(file, source) and fitted(file, source, self._profile) is source:
                return source
        return file.renditions.picture()

    def bar_to_pictures(self, file: AttachedFile) -> Shortfall | None:
        if not (self._profile.sees_images or _is_accepted_image(file, self._target)):
            return reasons.UNSUPPORTED
        if not self._learned.restraint(file.media.id).shown:
            return reasons.REFUSED
        return None if self._capacity.images_left else reasons.REQUEST_FULL

    def pictures(
        self, file: AttachedFile, pictures: Iterable[tuple[str, Rendition]]
    ) -> tuple[list[Native], int, Shortfall | None]:
        """Those from the start that the request takes, their tokens, and why there are no more."""
        parts: list[Native] = []
        tokens, cause = 0, None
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

    def pictures_inside(
        self, file: AttachedFile, contents: Contents, room: int
    ) -> tuple[list[Native], int, list[Shortfall]]:
        wanted = pictures_in(file)
        if (cause := self.bar_to_pictures(file)) or not wanted:
            return [], 0, missed_pictures(contents, wanted, cause)
        most = min(
            self._capacity.images_left, max(_LEAST_PICTURES, self._target.budget // _BUDGET_FOR_A_PICTURE)
        )
        if each := self._costs.of_image():
            most = min(most, room // (each + _LABEL_TOKENS))
        chosen = wanted[:most]
        names = [picture.name for picture in chosen]
        try:
            parts, tokens, cause = self.pictures(file, zip(names, drawn(file, chosen), strict=True))
        except Exception as error:
            # A page that cannot be drawn must not cost the file its text.
            parts, tokens, cause = [], 0, self._files.explain(file, error)
        return parts, tokens, missed_pictures(contents, wanted[len(parts) :], cause)

    def _is_read_right(self, file: AttachedFile) -> bool:
        media = file.media
        is_long = media.content_type == "text/csv" and (media.text_lines or 0) > self._profile.max_csv_lines
        return media.text_encoding.lower() in _UTF8 and not is_long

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
        is_wanted = (
            url
            and (delivery == "url" or is_evidently_public(url))
            and self._learned.may_fetch(file.media.id, url)
        )
        return url if is_wanted and self._capacity.takes_url(content_type, rendition.size_bytes) else ""


def _is_accepted_image(file: AttachedFile, target: Target) -> bool:
    content_type = file.media.content_type
    return kind_of(content_type) == "image" and content_type in target.profile.accepts


def missed_pictures(
    contents: Contents, pictures: Sequence[Picture], cause: Shortfall | None
) -> list[Shortfall]:
    unit, missed = unit_of(contents), []
    if scans := [picture.number for picture in pictures if picture.is_scan and picture.number]:
        missed.append(reasons.scans_missed(unit, scans, cause))
    if others := [picture for picture in pictures if not picture.is_scan]:
        numbers = [picture.number for picture in others if picture.number]
        missed.append(
            reasons.pictures_missed(len(others), unit, numbers if len(numbers) == len(others) else [])
        )
    return missed
