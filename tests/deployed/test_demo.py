"""The example project, with the loopback provider in place of its local model."""

import contextlib
import re
import socket
import subprocess
import sys

import httpx
import pytest
import redis

from tests.deployed.demo import Demo, readme_curl_lines
from tests.support import services, sse
from tests.support.processes import HOST, ROOT

pytestmark = pytest.mark.site


@pytest.fixture
def start_demo(tmp_path, provider):
    model = provider.model()
    variables = {
        "AGORA_MODEL": model["NAME"],
        "AGORA_MODEL_BASE_URL": model["BASE_URL"],
        "OPENAI_API_KEY": "test",
    }
    command = [sys.executable, "manage.py", "demo", "--port={port}"]
    with contextlib.ExitStack() as stack:
        yield lambda **more: stack.enter_context(Demo(tmp_path, command, **variables, **more))


def test_the_readme_and_all_that_the_demo_prints_work(start_demo, provider):
    demo = start_demo()
    printed_curl_lines = demo.log[demo.log.index("AUTH=") :]
    password = re.search(r"user demo, password (\w+)", demo.log)[1]

    for lines in (readme_curl_lines(), printed_curl_lines):
        assert sse.answer_text(demo.run_curl(lines)) == provider.reply
        assert [image.media_type for image in provider.last.images] == ["image/png"]
    assert len(provider.requests) == 2

    with httpx.Client(base_url=demo.url, trust_env=False, timeout=60) as browser:
        assert browser.get("/").status_code == 200
        config = browser.get("/agent/config").json()
        assert config["identity"]["anonymous"]
        assert config["attachments"]["upload"] == "resumable"
        assert browser.get("/agent/threads").json() == []
        assert "/agent/chat" in browser.get("/schema").text

        browser.get("/admin/login/")
        form = {"username": "demo", "password": password, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        browser.post("/admin/login/", data=form)
        assert browser.get("/admin/").status_code == 200
        assert len(browser.get("/agent/threads").json()) == 2
    assert demo.stop() == 0


def test_variables_switch_it_to_postgres_celery_and_a_bucket(
    postgres_url, redis_url, s3_options, start_demo, provider
):
    bucket, endpoint = s3_options["bucket_name"], s3_options["endpoint_url"]
    demo = start_demo(
        DATABASE_URL=postgres_url,
        REDIS_URL=redis_url,
        AWS_STORAGE_BUCKET_NAME=bucket,
        AWS_S3_ENDPOINT_URL=endpoint,
    )

    assert sse.answer_text(demo.run_curl(readme_curl_lines())) == provider.reply

    assert len(provider.last.images) == 1
    with contextlib.closing(services.s3_client(endpoint)) as s3:
        assert s3.list_objects_v2(Bucket=bucket)["KeyCount"] >= 1
    with redis.Redis.from_url(redis_url) as server:
        assert server.keys("agora_agent:events:*")
        assert server.exists("_kombu.binding.celery")
    assert not (demo.folder / ".demo/db.sqlite3").exists()
    assert not (demo.folder / ".demo/files").exists()


def test_a_port_in_use_is_refused_at_once_with_the_fix(tmp_path):
    with socket.create_server((HOST, 0)) as taken:
        command = [sys.executable, "manage.py", "demo", f"--port={taken.getsockname()[1]}"]
        result = subprocess.run(command, cwd=ROOT, env={"DEMO_DIR": tmp_path}, capture_output=True, text=True)

    assert result.returncode == 1
    assert "make demo PORT=" in result.stderr
