import contextlib
import io
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pytest
from PIL import Image

from agora_agent.documents import Contents, Copy, check_file, crop, draw_pages, extract, in_worker
from agora_agent.errors import AgentError

ALLOWED = {"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf", "text/plain", "text/csv"}
CONVERTIBLE = {"image/heic", "image/heif", "image/avif"}
PDF = "application/pdf"


@contextlib.contextmanager
def saved_to_disk(data):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "file")
        path.write_bytes(data)
        yield path


def examined(data, name="file", declared="", *, allowed=ALLOWED, convertible=CONVERTIBLE, **options):
    """The quick check, with what it converted read back."""
    with saved_to_disk(data) as path:
        result = check_file(
            path,
            path.parent,
            name=name,
            declared_type=declared,
            allowed=allowed,
            convertible=convertible,
            **options,
        )
        made = result.converted
        return replace(result, converted=made and Copy(made.path.read_bytes(), made.content_type))


def measured_check(errand, data, allowed=ALLOWED):
    """What an errand that watches the quick check from inside the worker gives."""
    with saved_to_disk(data) as path:
        check = partial(
            check_file, path, path.parent, name="", declared_type="", allowed=allowed, convertible=()
        )
        return in_worker(errand, check)


def refusal(*args, **kwargs):
    with pytest.raises(AgentError) as raised:
        examined(*args, **kwargs)
    return raised.value


@dataclass
class Read:
    text: str
    contents: Contents
    figures: list

    @property
    def looks(self):
        return [section.look for section in self.contents.sections]

    @property
    def omissions(self):
        return [omission.message for omission in self.contents.omissions]


def read_back(extraction):
    figures = [made.path.read_bytes() for made in extraction.figures]
    return Read(extraction.text.path.read_bytes().decode(), extraction.contents, figures)


def extracted(data, content_type=PDF, **options):
    with saved_to_disk(data) as path:
        return read_back(extract(path, path.parent, content_type=content_type, **options))


def text_of(data, encoding="", **options):
    return extracted(data, "text/plain", encoding=encoding, **options).text


def pages_of(data, numbers, content_type=PDF):
    with saved_to_disk(data) as path:
        return [_checked(page) for page in draw_pages(path, content_type, numbers)]


def cropped(data, region, content_type=PDF, **options):
    with saved_to_disk(data) as path:
        return _checked(crop(path, content_type, region, **options))


def _checked(drawn):
    image = opened(drawn.data)
    assert (image.size, image.get_format_mimetype()) == ((drawn.width, drawn.height), drawn.content_type)
    return image


def for_model(data, **kwargs):
    """The bytes that a model gets for an image."""
    result = examined(data, **kwargs)
    copy = result.model_copy or result.converted
    sent = copy.data if copy else data
    assert opened(sent).size == (result.facts.width, result.facts.height)
    assert opened(sent).get_format_mimetype() == (copy or result).content_type
    return sent


def seen(data, **kwargs):
    return opened(for_model(data, **kwargs))


def opened(data):
    image = Image.open(io.BytesIO(data))
    image.load()
    return image


def near(colour, tolerance=12):
    return pytest.approx(colour, abs=tolerance)
