"""Workers hold their limits, are shared fairly, and live wherever a host runs."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from agora_agent.documents import TooCostly, in_worker
from agora_agent.documents.workers import limits, pool, scratch
from agora_agent.errors import AgentError
from tests.documents import errands
from tests.documents.helpers import examined, extracted
from tests.support import drawn

ROOT = Path(__file__).parents[2]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and /proc")


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def script(tmp_path, source):
    path = tmp_path / "program.py"
    path.write_text(
        f"import os, sys\nsys.path.insert(0, {str(ROOT)!r})\n"
        + source.replace(
            "IMPORTS", "from agora_agent.documents import in_worker; from tests.documents import errands"
        )
    )
    return [sys.executable, "-W", "error::ResourceWarning", str(path)]


def output_of(command):
    finished = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (finished.returncode, finished.stderr) == (0, "")
    return finished.stdout


def test_a_job_runs_in_another_process_which_is_used_again():
    assert os.getpid() != in_worker(os.getpid) == in_worker(os.getpid, quick=True)


def test_what_a_parser_prints_does_not_spoil_its_answer():
    assert in_worker(errands.chatter) == "answer"


def test_a_jobs_exception_comes_back_with_its_traceback():
    with pytest.raises(ValueError, match="invalid literal") as raised:
        in_worker(int, "x")
    assert "In the worker" in str(raised.value.__cause__)
    with pytest.raises(RuntimeError, match="ValueError"):
        in_worker(errands.fail_with_what_cannot_be_pickled)


@pytest.mark.parametrize(
    ("job", "seconds", "words"),
    [
        ((errands.spin_in_native_code,), 0.1, "too long"),
        pytest.param((bytearray, 2 * 1024**3), 60, "too much memory", marks=on_linux),
    ],
    ids=["busy", "greedy"],
)
def test_a_job_past_a_limit_is_refused_and_the_next_one_runs(job, seconds, words):
    with pytest.raises(TooCostly, match=words):
        in_worker(*job, seconds=seconds)
    assert in_worker(abs, -1) == 1


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGSEGV, 422), (signal.SIGTERM, 503), (signal.SIGKILL, 503)]
)
def test_a_crash_is_the_files_fault_and_a_kill_is_not(number, status):
    with pytest.raises(AgentError) as raised:
        in_worker(errands.end_by, number)
    assert raised.value.status == status


def test_a_worker_that_ended_while_idle_costs_no_job():
    ended = in_worker(os.getpid)
    os.kill(ended, signal.SIGKILL)
    assert in_worker(os.getpid) != ended


@pytest.mark.parametrize("program", ["/no/such/python", "/bin/false"])
def test_a_worker_that_cannot_start_is_not_blamed_on_the_file(monkeypatch, program):
    monkeypatch.setattr(pool, "_pool", pool._Pool())
    monkeypatch.setattr(pool, "_python", lambda: program)
    with pytest.raises(AgentError) as raised:
        examined(b"hello")
    assert raised.value.status == 503


@pytest.mark.slow
def test_one_actors_heavy_files_hold_up_nobody_else(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "options", lambda: limits.Options(count=4))
    release = tmp_path / "release"
    with ThreadPoolExecutor(12) as threads:
        try:
            held = [
                threads.submit(in_worker, errands.hold, tmp_path / f"job{n}", release, owner="a", quick=n < 6)
                for n in range(12)
            ]
            until(lambda: len(list(tmp_path.glob("job*"))) == 3)
            assert examined(drawn.pdf(["Hi"]), owner="b").facts.pages == 1
            assert "Hi" in extracted(drawn.pdf(["Hi"]), owner="b").text
            assert len(list(tmp_path.glob("job*"))) == 3
        finally:
            release.touch()
    assert [job.result() for job in held] == [None] * 12


@pytest.mark.slow
def test_a_crowd_shares_a_bounded_number_of_workers(monkeypatch):
    monkeypatch.setattr(pool, "_pool", pool._Pool())
    together = threading.Barrier(20)

    def ask(number):
        together.wait()
        return in_worker(os.getpid, owner=str(number))

    with ThreadPoolExecutor(20) as threads:
        workers = set(threads.map(ask, range(20)))
    pool._pool.stop_idle()
    assert len(workers) <= limits.worker_count()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("IMPORTS\nimport django\nprint('once', in_worker(errands.loaded, ['django', 'PIL']))", "once []"),
        ("IMPORTS\nsys.executable = '/usr/bin/uwsgi'\nprint(in_worker(abs, -1))", "1"),
        (
            "IMPORTS\nfirst = in_worker(os.getpid)\n"
            "if os.fork() == 0:\n    print(in_worker(os.getpid) != first)\n    sys.exit()\n"
            "os.wait()\nprint(in_worker(os.getpid) == first)",
            "True\nTrue",
        ),
        (
            "IMPORTS\nimport billiard\n"
            "with billiard.Pool(1) as celery:\n    print(celery.apply(in_worker, (abs, -1)))",
            "1",
        ),
        (
            "from gevent import monkey; monkey.patch_all()\nIMPORTS\nimport gevent, pathlib\n"
            "started, release = (pathlib.Path(__file__).with_name(name) for name in 'ab')\n"
            "jobs = [gevent.spawn(in_worker, errands.hold, started, release) for _ in range(4)]\n"
            "while not started.exists(): gevent.sleep(0.01)\n"
            "release.touch()\nprint([job.get() for job in jobs])",
            "[None, None, None, None]",
        ),
    ],
    ids=["no main guard", "embedded interpreter", "fork", "daemonic child", "gevent"],
)
def test_the_pool_works_wherever_a_host_runs(tmp_path, source, expected):
    assert output_of(script(tmp_path, source)) == expected + "\n"


@on_linux
@pytest.mark.slow
def test_a_killed_server_leaves_no_worker_though_it_is_busy_and_a_fork_lives_on(tmp_path):
    pid_file = tmp_path / "pid"
    source = (
        "IMPORTS\nin_worker(abs, 1)\nif os.fork() == 0:\n    sys.stdin.read()\n    os._exit(0)\n"
        f"in_worker(errands.spin_in_native_code, {str(pid_file)!r}, seconds=90)"
    )
    with subprocess.Popen(script(tmp_path, source), stdin=subprocess.PIPE) as server:
        try:
            until(pid_file.exists)
        finally:
            server.kill()
        until(lambda: has_ended(int(pid_file.read_text())))


def test_a_starved_worker_is_not_blamed_on_the_file():
    with pytest.raises(AgentError) as raised:
        in_worker(time.sleep, 600, seconds=0.03)
    assert raised.value.status == 503


@pytest.fixture
def new_pool(monkeypatch):
    monkeypatch.setattr(pool, "_pool", pool._Pool())
    yield pool._pool
    pool._pool.stop_idle()


def test_a_worker_gets_none_of_the_hosts_keys(monkeypatch, new_pool):
    for name in ("OPENAI_API_KEY", "DATABASE_URL", "PYTHONANYWHERE_TOKEN"):
        monkeypatch.setenv(name, "secret")
    environment = in_worker(errands.environment)
    assert ("secret" in environment.values(), environment["PATH"]) == (False, os.environ["PATH"])


def test_actors_are_taken_in_turn(monkeypatch):
    monkeypatch.setattr(limits, "options", lambda: limits.Options(count=1))
    queue, served = pool._Queue(), []

    def ask(owner):
        with queue.place_for(owner, False):
            served.append(owner)

    with ThreadPoolExecutor(7) as threads, queue.place_for("a", False):
        for count, owner in enumerate("aaabbbc", 1):
            threads.submit(ask, owner)
            until(lambda count=count: len(queue._waiting) == count)
    assert "".join(served) == "bcababa"


GB = 1024**3


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"memory.max": "max", "cpu.max": "max 100000"}, (6, 1536)),
        ("0::/", {"memory.max": GB // 2, "cpu.max": "max 100000"}, (1, 384)),
        ("0::/pod/app", {"pod/memory.max": 2 * GB, "pod/app/memory.max": "max"}, (2, 768)),
        ("0::/", {"cpu.max": "50000 100000"}, (2, 1536)),
        (
            "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1",
            {
                "memory/memory.limit_in_bytes": 4 * GB,
                "cpu,cpuacct/cpu.cfs_quota_us": 200000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
            },
            (4, 768),
        ),
    ],
)
def test_the_default_limits_follow_the_cgroup(tmp_path, monkeypatch, groups, files, expected):
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    found = limits.container_limits(tmp_path)
    monkeypatch.setattr(limits, "container_limits", lambda: found)
    assert (limits.worker_count(), limits.worker_memory() // 1024**2) == expected


@on_linux
def test_a_killed_process_leaves_its_folder_only_until_another_looks(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "options", lambda: limits.Options(temp_dir=str(tmp_path)))
    source = (
        "from agora_agent.documents.workers.scratch import scratch_folder\n"
        "with scratch_folder() as folder:\n    (folder / 'rows').touch()\n    os.kill(os.getpid(), 9)"
    )
    subprocess.run(script(tmp_path, source), env=os.environ | {"TMPDIR": str(tmp_path)})
    with scratch.scratch_folder() as in_use:
        (in_use / "rows").touch()
        assert len(list(tmp_path.glob("*/rows"))) == 2
        scratch.remove_abandoned()
        assert list(tmp_path.glob("*/rows")) == [in_use / "rows"]


SHARING = """
import tempfile
from agora_agent.documents import in_worker
from agora_agent.documents.workers import limits
limits.container_limits = lambda: (4, 2 * 1024**3)
tempfile.tempdir, quick = sys.argv[1], sys.argv[2] == "quick"
in_worker(os.system, f"cd {tempfile.tempdir}; touch began-{sys.argv[2]}; cat gate-{sys.argv[2]}", quick=quick)
"""


@on_linux
def test_the_processes_of_a_container_share_its_memory_and_a_killed_one_frees_its_part(tmp_path):
    def start(name):
        os.mkfifo(tmp_path / f"gate-{name}")
        started.append(subprocess.Popen([*command, str(tmp_path), name]))

    def began():
        return {path.name.removeprefix("began-") for path in tmp_path.glob("began-*")}

    command, started = script(tmp_path, SHARING), []
    try:
        start("first")
        until(began)
        start("second")
        start("quick")
        until(lambda: "quick" in began())
        time.sleep(0.5)
        assert began() == {"first", "quick"}
        started[0].kill()
        until(lambda: "second" in began())
    finally:
        for name in began():
            (tmp_path / f"gate-{name}").write_text("")
        for process in started:
            process.kill()
            process.wait()
