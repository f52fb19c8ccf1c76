"""Accepting or refusing a file."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from agora_agent.documents import _content_types as types
from agora_agent.documents import readers
from agora_agent.documents._results import Checked, Facts
from agora_agent.documents.document import Source
from agora_agent.documents.refusals import not_accepted
from agora_agent.documents.sniff import sniff

# Types that clients cannot tell apart without reading the file.
_LOOKALIKES = (
    types.HEIF_TYPES,
    {"audio/mp4", "video/mp4"},
    {"audio/webm", "video/webm"},
    {"audio/ogg", "video/ogg"},
)


@dataclass(frozen=True)
class Policy:
    """What a host accepts. Each set holds canonical types."""

    allowed: set[str]
    convertible: set[str]
    readable: set[str]
    host_types: set[str]

    @classmethod
    def of(
        cls,
        allowed: Collection[str],
        convertible: Collection[str],
        readable: Collection[str],
        host_types: Collection[str] = (),
    ) -> "Policy":
        listed = canonical(allowed)
        # Only if there is an allowed type to turn them into.
        decodable = canonical(convertible) & types.RASTER_TYPES if listed & {types.JPEG, types.PNG} else set()
        return cls(listed, decodable, canonical(readable), canonical(host_types))

    @property
    def accepted(self) -> set[str]:
        return self.allowed | self.convertible | self.readable | self.host_types

    def name_for(self, content_type: str) -> str:
        """Text has endless names, such as `text/x-rust`. Where text is read, an unlisted one is plain."""
        is_unlisted = not (types.is_known(content_type) or content_type in self.accepted)
        is_read = types.is_text(content_type) and types.PLAIN in self.readable
        return types.PLAIN if is_unlisted and is_read else content_type


def canonical(content_types: Collection[str]) -> set[str]:
    return {types.normalize_type(content_type) for content_type in content_types} - {""}


def is_detectable(encoding: str) -> bool:
    """Whether files can be in this encoding. Python also has codecs for host names and for bytes."""
    try:
        return (
            "a\n".encode(encoding, "replace").decode(encoding, "replace") == "a\n" and encoding != "punycode"
        )
    except (ValueError, LookupError):
        return False


def refuse_declared(
    name: str,
    declared_type: str,
    *,
    allowed: Collection[str],
    convertible: Collection[str],
    readable: Collection[str] = (),
) -> None:
    """Raise `unsupported_type` before any byte arrives, if the declaration and the name leave no doubt."""
    policy = Policy.of(allowed, convertible, readable)
    declared, by_extension = types.normalize_type(declared_type), types.type_by_extension(name)
    if not (types.is_known(declared) or declared.startswith(("image/", "audio/", "video/", "text/"))):
        return
    possible = {policy.name_for(declared), by_extension}
    if declared == types.XLS and by_extension != types.XLS:
        possible.add(types.CSV)
    if not by_extension and "." in name and not types.is_text(declared) and not types.is_known(declared):
        possible.add(types.PLAIN)  # Browsers call TypeScript, for one, a video.
    possible.update(*[group for group in _LOOKALIKES if not possible.isdisjoint(group)])
    if possible.isdisjoint(policy.accepted):
        raise not_accepted(declared, policy.accepted)


def identified(claimed: Source, host_types: Collection[str] = ()) -> Source:
    """The file under its real type, in place of the declared one."""
    declared = types.normalize_type(claimed.content_type)
    with claimed.path.open("rb") as file:
        found = sniff(file, name=claimed.name, declared=declared, host_types=host_types)
    return replace(claimed, content_type=found)


def check(claimed: Source, policy: Policy, encodings: Sequence[str] | None) -> Checked:
    """Runs in a worker."""
    source = identified(claimed, policy.host_types)
    content_type, facts = policy.name_for(source.content_type), Facts()
    if types.is_text(content_type):
        from agora_agent.documents.readers import text

        # Before the allow-list, so that bytes of no known type are not refused as a text file.
        facts = text.measure(source, encodings)
    if content_type not in policy.accepted:
        raise not_accepted(content_type, policy.accepted)
    if types.is_raster(content_type):
        return _check_image(source, policy)
    if readers.can_extract(content_type) and not types.is_text(content_type):
        facts = readers.check(source)
    return Checked(content_type, facts)


def _check_image(source: Source, policy: Policy) -> Checked:
    from agora_agent.documents import images
    from agora_agent.documents.images.decoding import missing_decoder

    if missing_decoder(source.content_type) and source.content_type in policy.allowed | policy.host_types:
        return Checked(source.content_type, Facts())
    with readers.parsing(source):
        if source.content_type in policy.convertible:
            return images.converted(source, policy.allowed)
        return images.kept(source)
