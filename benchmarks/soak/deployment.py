"""The two set-ups, each with services and processes of its own."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.soak import library
from benchmarks.soak.ledger import Ledger
from benchmarks.soak.model import watched_provider
from benchmarks.soak.session import Session
from benchmarks.soak.watch import Watch, actor_name
from tests.support import services
from tests.support.processes import Process
from tests.support.site import Site, WebServer

SWEEP_AGE_SECONDS = 20
SWEEP_FAILED = "The sweep failed"
# One long process, so that a kill is likely to meet a sweep and not Python starting up.
_SWEEP_FOR_EVER = f"""
import time
from django.core.management import call_command
from django.db import connections
while True:
    try:
        call_command("sweep_attachments", "--older-than", "{SWEEP_AGE_SECONDS}s", "--json")
    except Exception as error:
        print("{SWEEP_FAILED}:", repr(error))
    connections.close_all()
    time.sleep(0.5)
"""


@dataclass
class Deployment:
    site: Site
    watch: Watch
    exits: ExitStack
    servers: list[WebServer] = field(default_factory=list)
    workers: list[Process] = field(default_factory=list)
    sweepers: list[Process] = field(default_factory=list)
    services: list[Process] = field(default_factory=list)
    s3_options: dict[str, str] | None = None
    # The host's own objects, which no sweep may take.
    host_keys: set[str] = field(default_factory=set)

    @property
    def ways_to_upload(self) -> list[str]:
        return ["multipart", "tus", *(["direct"] if self.s3_options else [])]

    @property
    def fault_targets(self) -> list[Process]:
        return [*self.servers, *self.workers, *self.services]

    def session(self, number: int, seed: int) -> Session:
        name, origins = actor_name(number), [server.url for server in self.servers]
        ledger = Ledger(SWEEP_AGE_SECONDS)
        session = Session(name, self.site.token(name), origins, watch=self.watch, ledger=ledger, seed=seed)
        return self.exits.enter_context(closing(session))

    def start_sweeping(self) -> None:
        self.sweepers += [self.site.spawn("shell", "--no-imports", "-c", _SWEEP_FOR_EVER) for _ in range(2)]

    def stored_keys(self) -> set[str]:
        """As the storage itself lists them."""
        if self.s3_options is None:
            media = self.site.media
            return {path.relative_to(media).as_posix() for path in media.rglob("*") if path.is_file()}
        with closing(services.s3_client(self.s3_options["endpoint_url"])) as client:
            pages = client.get_paginator("list_objects_v2").paginate(Bucket=self.s3_options["bucket_name"])
            return {entry["Key"] for page in pages for entry in page.get("Contents", [])}


@contextmanager
def deployed(folder: Path, *, cluster: bool, actors: int) -> Iterator[Deployment]:
    """PostgreSQL, Valkey, a bucket and a worker, or else SQLite and a folder."""
    with ExitStack() as exits:
        watch, names = Watch(), [actor_name(number) for number in range(actors)]
        provider = exits.enter_context(watched_provider(watch))
        agent = {"MODEL": provider.model(TOOLS=True), "ATTACHMENTS": {"RESUMABLE": True, "DIRECT": cluster}}
        agent["AGENT"] = "benchmarks.soak.agent.agent"
        agent["FILES"] = "benchmarks.soak.library.files_of"
        options: dict[str, Any] = {}
        own_services, s3_options = [], None
        if cluster:
            postgres = exits.enter_context(services.Postgres())
            valkey = exits.enter_context(services.Valkey(durable=False))
            bucket = exits.enter_context(services.Bucket())
            own_services = [postgres, valkey, bucket]
            agent["RUNNER"] = "celery"
            s3_options = exits.enter_context(services.fresh_bucket(bucket.endpoint))
            options = {"database_url": postgres.url, "redis_url": valkey.url, "s3_options": s3_options}
        site = exits.enter_context(Site(folder, agent, apps=["benchmarks.baseline"], **options))
        site.run(f"from benchmarks.soak.library import store_scans; store_scans({names})")
        deployment = Deployment(site, watch, exits, services=own_services, s3_options=s3_options)
        deployment.host_keys = set(map(library.key_of, names))
        deployment.servers += [site.serve(kind, threads=64, wait=False) for kind in ("gunicorn", "uvicorn")]
        if cluster:
            deployment.workers.append(site.worker(concurrency=64, wait=False))
        site.wait_ready()
        yield deployment
