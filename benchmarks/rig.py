"""What rows run on: scratch folders, services that start on first use, and sites with both sides in them."""

import contextlib
import http.client
import json
import os
import subprocess
import tempfile
import time
import venv
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.results import require
from tests.support import services
from tests.support.processes import HOST
from tests.support.site import Site, WebServer

T = TypeVar("T")

# Requests are still counted, and never refused.
_RATE_LIMITS = {"upload": "1000000/min", "chat": "1000000/min"}
_WITH_BASELINE = {
    "apps": ["benchmarks.baseline"],
    "urls": 'urlpatterns += [path("baseline/", include("benchmarks.baseline.urls"))]',
}


class Rig(contextlib.ExitStack):
    """Uses the servers that the tests' AGORA_TEST_* variables name, or else starts its own."""

    def __init__(self, *, quick: bool = False, pooled: bool = True) -> None:
        super().__init__()
        self.quick = quick
        self.pooled = pooled

    def size(self, full: T, *, quick: T) -> T:
        return quick if self.quick else full

    def folder(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="agora-bench-")))

    @cached_property
    def postgres_url(self) -> str:
        return os.environ.get("AGORA_TEST_POSTGRES_URL") or self.enter_context(services.Postgres()).url

    @cached_property
    def s3_endpoint(self) -> str:
        return os.environ.get("AGORA_TEST_S3_ENDPOINT") or self.enter_context(services.Bucket()).endpoint

    @contextlib.contextmanager
    def site(
        self, *, on_s3: bool = False, pooled: bool = True, options: Any = _WITH_BASELINE, **agent: Any
    ) -> Iterator[Site]:
        """A project on PostgreSQL with this app at /agent/. `options` are more arguments for `Site`."""
        with contextlib.ExitStack() as stack:
            site = Site(
                stack.enter_context(tempfile.TemporaryDirectory(prefix="agora-bench-")),
                {"ATTACHMENTS": {}, "RATE_LIMITS": _RATE_LIMITS} | agent,
                database_url=stack.enter_context(services.fresh_database(self.postgres_url)),
                s3_options=stack.enter_context(services.fresh_bucket(self.s3_endpoint)) if on_s3 else None,
                settings_code=f'DATABASES["default"]["OPTIONS"] = {{"pool": {pooled and self.pooled}}}',
                **options,
            )
            yield stack.enter_context(site)


def inside(site: Site, function: str, *arguments: Any) -> Any:
    """Calls a function of `in_site`, such as "threads.seed", in a new process of the site."""
    call = f"import_string('benchmarks.in_site.{function}')(*{arguments!r})"
    source = f"import json; from django.utils.module_loading import import_string; print(json.dumps({call}))"
    return json.loads(site.run(source, timeout=3600))


def peer_python(name: str, *requirements: str) -> Path:
    """The interpreter of an environment under .tools/ that has a peer installed."""
    home, wanted = Path(__file__).parents[1] / ".tools" / name, " ".join(requirements)
    python, installed = home / "bin" / "python", home / "installed"
    if not installed.exists() or installed.read_text() != wanted:
        venv.create(home, clear=True, with_pip=True)
        if subprocess.call([python, "-m", "pip", "install", "--quiet", *requirements]):
            raise FileNotFoundError(f"{wanted} could not be installed.")
        installed.write_text(wanted)
    return python


def settle() -> None:
    """The server may still be tidying up after the other side's request, which is not this one's cost."""
    time.sleep(0.05)


def timed(action: Callable[[], T]) -> tuple[float, T]:
    """Milliseconds, and what `action` returned."""
    started = time.perf_counter()
    returned = action()
    return (time.perf_counter() - started) * 1000, returned


class Connection(contextlib.AbstractContextManager["Connection"]):
    """A kept-alive connection with a token. httpx would add a millisecond to both sides of each ratio."""

    def __init__(self, server: WebServer, token: str) -> None:
        self._http = http.client.HTTPConnection(HOST, server.port, timeout=300)
        self._server, self._token = server, token

    def __exit__(self, *exc_info: object) -> None:
        self._http.close()

    def send(
        self, path: str, body: bytes | None = None, content_type: str = "application/json"
    ) -> http.client.HTTPResponse:
        """A GET, or with `body` a POST, that must succeed. The answer's body is left to read."""
        headers = {"Authorization": f"Token {self._token}", "Content-Type": content_type}
        self._http.request("GET" if body is None else "POST", path, body, headers)
        response = self._http.getresponse()
        if response.status >= 300:
            require(False, f"{path} answered {response.status}:\n{self._server.log[-3000:]}")
        return response
