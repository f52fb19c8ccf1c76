"""Why a file is refused, in the words of the person who attached it."""

from collections.abc import Collection

from agora_agent.documents import formats
from agora_agent.errors import AgentError

_FAMILIES = {"image": "image", "audio": "audio file", "video": "video"}
# Past this many kinds, a list is no help.
_MAX_LISTED = 12


class TooCostly(AgentError):
    """Reading a file passed the limit on time or memory."""


def kind_of(content_type: str) -> str:
    """Such as "Word document" or "PNG image"."""
    if kind := formats.format_of(content_type).kind:
        return kind
    family = _FAMILIES.get(content_type.partition("/")[0], "file")
    if not formats.is_known(content_type):
        return family
    return f"{formats.extension_for(content_type)[1:].upper()} {family}"


def damaged(content_type: str) -> AgentError:
    return AgentError(
        "unreadable_file",
        f"The {kind_of(content_type)} is damaged or incomplete. "
        "Export or download it again, and attach that.",
    )


def locked(content_type: str) -> AgentError:
    return AgentError(
        "password_protected",
        f"The {kind_of(content_type)} needs a password to open. Save a copy without one, and attach that.",
    )


def too_many_pages(content_type: str, limit: int) -> AgentError:
    return AgentError(
        "too_large",
        f"The {kind_of(content_type)} has more than {limit:,} pages. Attach the part that you need.",
    )


def too_much_text(limit: int) -> AgentError:
    return AgentError(
        "too_large",
        f"The file's contents come to more than {limit // 10**6:,} MB. Attach the part that you need.",
    )


def no_such_page(number: int, count: int) -> AgentError:
    return AgentError("invalid_request", f"There is no page {number}. The last one is {count}.")


def not_readable(content_type: str) -> AgentError:
    export = formats.format_of(content_type).save_as
    fix = f" {_how_to_export(content_type, export)}" if export else ""
    return AgentError("unsupported_type", f"This kind of {kind_of(content_type)} cannot be read.{fix}")


def _how_to_export(content_type: str, export: str) -> str:
    action = "With File > Export To, save" if content_type in formats.IWORK_TYPES else "Save"
    return f"{action} it as a {formats.extension_for(export)} file and attach that."


def not_accepted(content_type: str, accepted: Collection[str]) -> AgentError:
    is_picture = formats.is_raster(content_type) or content_type == formats.SVG
    export = formats.PNG if is_picture else formats.format_of(content_type).save_as
    export = export if export in accepted else formats.format_of(export).save_as
    if content_type == formats.SCRIPT:
        fix = "To share a script's source, paste it into the message."
    elif export in accepted:
        fix = _how_to_export(content_type, export)
    elif content_type in formats.RECORDING_TYPES and formats.PLAIN in accepted and formats.DOCX in accepted:
        fix = "This site has no transcriber, and no model that takes them. Attach a file of another kind."
    else:
        fix = "Attach a file of another kind."
    kinds = sorted({f"{kind_of(each)}s" for each in accepted} - {"files"}, key=str.lower)
    if len(kinds) > _MAX_LISTED:
        kinds = sorted({_broad_kind(each) for each in accepted})
    kind = kind_of(content_type)
    if kind == "file" or kind in _FAMILIES.values() or f"{kind}s" in kinds or content_type == formats.XLSB:
        extension = f" ({formats.extension_for(content_type)})" if formats.is_known(content_type) else ""
        subject = f"{kind}s of this kind{extension}"
    else:
        subject = f"{kind}s"
    listed = f" Accepted: {', '.join(kinds)}." if kinds else ""
    return AgentError(
        "unsupported_type", f"{subject[0].upper()}{subject[1:]} are not accepted here. {fix}{listed}"
    )


def _broad_kind(content_type: str) -> str:
    if formats.is_text(content_type):
        return "text files"
    return f"{_FAMILIES.get(content_type.partition('/')[0], 'document')}s"


def needs_decoder(content_type: str, missing: str) -> AgentError:
    return AgentError(
        "unsupported_type",
        f"Save the picture as a JPEG and attach that. This site cannot read {kind_of(content_type)}s "
        f"until it installs {missing}.",
    )


def not_text() -> AgentError:
    return AgentError(
        "unsupported_type",
        "The file is of no known type, or is text in an encoding that cannot be read. "
        "If it is text, save it as UTF-8 and attach it again.",
    )


def out_of_time() -> TooCostly:
    return TooCostly("too_large", "The file takes too long to read. Attach a smaller or simpler one.")


def out_of_memory() -> TooCostly:
    return TooCostly("too_large", "The file takes too much memory to read. Attach a smaller or simpler one.")


def crashed() -> AgentError:
    return AgentError(
        "unreadable_file", "The file is damaged, or too complex to read. Export it again, and attach that."
    )


def no_worker() -> AgentError:
    return AgentError("runner_unavailable", "Files cannot be read just now. Try again.", retry_after=5)


def page_list(numbers: Collection[int], unit: str = "page") -> str:
    """`page_list([2, 3, 4, 9]) == "pages 2-4, 9"`."""
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and runs[-1][-1] == number - 1:
            runs[-1][1:] = [number]
        else:
            runs.append([number])
    return f"{unit}{'s' * (len(set(numbers)) > 1)} " + ", ".join("-".join(map(str, run)) for run in runs)
