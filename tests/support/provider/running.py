"""The provider in a thread of this process, or in a process of its own."""

import json
import sys
import threading
import urllib.request
from pathlib import Path

import uvicorn

from tests.support.processes import HOST, ROOT, Server, free_port, wait_until
from tests.support.provider.app import App
from tests.support.provider.wires import ALL_WIRES

# What boto3 needs to reach the provider as Bedrock, and to look nowhere else for credentials.
AWS_ENVIRONMENT = {
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_ACCESS_KEY_ID": "testkey",
    "AWS_SECRET_ACCESS_KEY": "testsecret",
    "AWS_EC2_METADATA_DISABLED": "true",
}


class _Addressed:
    port: int

    @property
    def url(self):
        return f"http://{HOST}:{self.port}"

    def model(self, wire="openai-chat", **overrides):
        """A model dict for AGORA_AGENT. ACCEPTS is what the real provider takes; `None` drops a key."""
        model = {
            "NAME": ALL_WIRES[wire].model_name,
            "BASE_URL": f"{self.url}/{wire}{ALL_WIRES[wire].base_path}",
            # boto3 sends a key only over HTTPS, so Bedrock signs with AWS_ENVIRONMENT.
            "API_KEY": None if wire == "bedrock" else "test",
            "ACCEPTS": list(ALL_WIRES[wire].limits.types),
        }
        return {key: value for key, value in (model | overrides).items() if value is not None}

    def transcriber(self, name="whisper-1"):
        return {"NAME": f"openai:{name}", "BASE_URL": f"{self.url}/openai/v1", "API_KEY": "test"}


class _Server(uvicorn.Server):
    async def shutdown(self, sockets=None):
        """At once: a held or silent stream would never end by itself."""
        for server in self.servers:
            server.close()
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        for task in list(self.server_state.tasks):
            await task


class Provider(App, _Addressed):
    """Serves inside a `with` block. Callables given to it run on its event loop, so they must not block."""

    def __init__(self, port=None, record=True, enforce=True):
        super().__init__(record, enforce)
        self.port = port or free_port()
        config = uvicorn.Config(
            self,
            host=HOST,
            port=self.port,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            # An idle connection that the server closes could fail the client's next call.
            timeout_keep_alive=3600,
        )
        self._server = _Server(config)
        self._thread = threading.Thread(target=self._server.run, name="provider", daemon=True)

    def __enter__(self):
        self._thread.start()
        wait_until(lambda: self._server.started, what="the provider to start", interval=0.002)
        return self

    def __exit__(self, *exc_info):
        self._server.should_exit = True
        self._thread.join()
        if self._errors:
            raise ExceptionGroup("The provider could not serve a request", self._errors)

    def serve_forever(self):
        self._server.run()

    @property
    def last(self):
        return self.requests[-1]

    def wait_for(self, count=1, timeout=30):
        """Wait for request number `count`, and return it."""
        wait_until(lambda: len(self.requests) >= count, timeout, f"request {count}", interval=0.005)
        return self.requests[count - 1]


class ProviderProcess(Server, _Addressed):
    """For load, where the provider must not share the measuring process. Steer it with `[[...]]`."""

    def __init__(self, folder, enforce=True):
        port = free_port()
        command = [sys.executable, "-m", "tests.support.provider", "--port", port]
        command += [] if enforce else ["--no-enforce"]
        super().__init__("provider", command, Path(folder) / f"provider-{port}.log", port, cwd=ROOT)

    @property
    def stats(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{self.url}/stats") as response:
            return json.load(response)
