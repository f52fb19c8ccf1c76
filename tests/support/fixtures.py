"""A pytest plugin: the provider, the real services, and a clean environment for every test."""

import contextlib
import os

import pytest

from tests.support import services
from tests.support.provider import AWS_ENVIRONMENT, Provider
from tests.support.site import PROVIDER_VARIABLES, Site


@pytest.fixture(scope="session", autouse=True)
def _no_real_providers():
    """No test, and no process that it starts, can use a real key or endpoint."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(PROVIDER_VARIABLES):
                patch.delenv(name)
        no_files = {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
        for name, value in (AWS_ENVIRONMENT | no_files).items():
            patch.setenv(name, value)
        yield


@pytest.fixture
def provider():
    with Provider() as running:
        yield running


def service_address(variable):
    """The value of an AGORA_TEST_* variable; skips without it."""
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is unset; run under `python -m tests.support.services -- COMMAND`")
    return os.environ[variable]


@pytest.fixture
def postgres_url():
    """An empty database."""
    with services.fresh_database(service_address("AGORA_TEST_POSTGRES_URL")) as url:
        yield url


@pytest.fixture
def redis_url():
    """An empty numbered database that no other test has, so it can be a Celery broker too."""
    with services.fresh_redis(service_address("AGORA_TEST_REDIS_URL")) as url:
        yield url


@pytest.fixture
def s3_options():
    """The OPTIONS of an S3Storage on an empty bucket."""
    with services.fresh_bucket(service_address("AGORA_TEST_S3_ENDPOINT")) as options:
        yield options


_SITES = pytest.StashKey[list]()


def show_logs_on_failure(request, site):
    request.node.stash.setdefault(_SITES, []).append(site)


@pytest.fixture
def make_site(request, tmp_path_factory):
    """`make_site(agent, **options)` gives a migrated `Site`, which ends with the test."""
    with contextlib.ExitStack() as stack:

        def make(agent=None, **options):
            site = Site(tmp_path_factory.mktemp("site"), agent, **options)
            show_logs_on_failure(request, site)
            return stack.enter_context(site)

        yield make


def pytest_configure(config):
    config.addinivalue_line("markers", "site: starts its own project, whatever AGORA_TEST_DATABASE says")
    config.addinivalue_line("markers", "slow: left out of `make test`, and run by `make test-all`")


_SLOW = (
    "tests/browser/",
    "tests/deployed/",
    "tests/soak/",
    "tests/openapi/test_conformance.py",
    "tests/test_benchmarks.py",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "make_site" in getattr(item, "fixturenames", ()):
            item.add_marker("site")
        if item.get_closest_marker("site") or item.nodeid.startswith(_SLOW):
            item.add_marker("slow")


def _forbid_skip(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("AGORA_TEST_NO_SKIPS") == "1":
        report.outcome = "failed"
        report.longrepr = f"AGORA_TEST_NO_SKIPS forbids this skip: {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = _forbid_skip((yield))
    if report.failed:
        report.sections += [("site logs", site.logs()) for site in item.stash.get(_SITES, [])]
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))
