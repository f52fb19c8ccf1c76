import contextlib
from dataclasses import dataclass

import pytest

from tests.support import services
from tests.support.fixtures import service_address, show_logs_on_failure
from tests.support.processes import Process
from tests.support.provider import Provider
from tests.support.site import Site, WebServer


@dataclass
class Cluster:
    """Two web processes. `runner` is the process that runs the turns sent to `first`."""

    site: Site
    provider: Provider
    first: WebServer
    second: WebServer
    runner: Process


@pytest.fixture(scope="module", params=["local-sqlite", "local-postgres", "celery"])
def _started_cluster(request, tmp_path_factory):
    with contextlib.ExitStack() as stack:

        def fresh(make, variable):
            return stack.enter_context(make(service_address(variable)))

        provider = stack.enter_context(Provider())
        agent, options = {"MODEL": provider.model(), "ATTACHMENTS": {}, "TOKEN_QUOTA": "1000000/day"}, {}
        if request.param != "local-sqlite":
            options["database_url"] = fresh(services.fresh_database, "AGORA_TEST_POSTGRES_URL")
        if on_workers := request.param == "celery":
            agent["RUNNER"] = "celery"
            options["redis_url"] = fresh(services.fresh_redis, "AGORA_TEST_REDIS_URL")
            options["s3_options"] = fresh(services.fresh_bucket, "AGORA_TEST_S3_ENDPOINT")
        site = stack.enter_context(Site(tmp_path_factory.mktemp("cluster"), agent, **options))
        first, second = site.serve("gunicorn", wait=False), site.serve("uvicorn", wait=False)
        yield Cluster(site, provider, first, second, site.worker(wait=False) if on_workers else first)


@pytest.fixture
def cluster(request, _started_cluster):
    """Shared by a module's tests, since starting it takes longer than they do."""
    site, provider = _started_cluster.site, _started_cluster.provider
    show_logs_on_failure(request, site)
    for process in site.processes:
        process.start()
    provider.reset()
    provider.requests.clear()
    yield _started_cluster
    provider.release()
