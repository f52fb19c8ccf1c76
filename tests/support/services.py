"""Real PostgreSQL, Valkey and SeaweedFS servers on loopback.

    python -m tests.support.services -- pytest

runs a command with all three, and with the AGORA_TEST_* variables that name them. In Python:

    with Postgres() as postgres:
        postgres.stop()
        postgres.start()  # the same port and data
"""

import contextlib
import json
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.processes import HOST, Server, free_port

S3_ACCESS_KEY = "testkey"
S3_SECRET_KEY = "testsecret"


def find_program(name):
    """The path of a program on PATH, or in Debian's PostgreSQL folders, newest first."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: -float(path.parent.name))
    path = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *map(str, debian)]))
    if path is None:
        raise FileNotFoundError(f"{name} is not on PATH.")
    return path


class _Service(Server):
    """Keeps its data in a temporary folder, which `close` removes."""

    def __init__(self, name, port, **popen_options):
        # Not a test's own folder: PostgreSQL's user must reach it, and socket paths must be short.
        self.folder = Path(tempfile.mkdtemp(prefix=f"agora-{name}-"))
        super().__init__(name, [], self.folder / "log", port, cwd=self.folder, **popen_options)

    def close(self):
        super().close()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(_Service):
    stop_signal = signal.SIGINT  # The fast shutdown. SIGTERM would wait for every client to leave.

    def __init__(self, max_connections=300):
        programs = Path(find_program("initdb")).resolve().parent
        account = self._account()
        super().__init__("postgres", free_port(), **account)
        if account:
            os.chown(self.folder, account["user"], account["group"])
        initdb = [programs / "initdb", "-D", "data", "-A", "trust", "-U", "postgres", "-E", "UTF8"]
        subprocess.run(
            [*initdb, "--no-locale", "--no-sync"],
            cwd=self.folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **account,
        )
        self.command = [
            str(programs / "postgres"),
            *("-D", "data", "-p", str(self.port)),
            f"--listen_addresses={HOST}",
            f"--max_connections={max_connections}",
            "--unix_socket_directories=",
            "--fsync=off",
        ]
        self._probe = [programs / "pg_isready", "-q", "-h", HOST, "-p", str(self.port), "-U", "postgres"]
        self.url = f"postgres://postgres@{HOST}:{self.port}/postgres"

    @staticmethod
    def _account():
        """PostgreSQL refuses to run as root."""
        if os.geteuid() != 0:
            return {}
        nobody = pwd.getpwnam("nobody")
        return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def is_ready(self):
        return subprocess.run(self._probe, check=False).returncode == 0

    def close(self):
        self.stop()  # Its backends have their own process groups, and a kill would leak shared memory.
        super().close()


class Valkey(_Service):
    """With `durable=False` it comes back empty from a stop."""

    def __init__(self, durable=True):
        program = find_program("valkey-server")
        super().__init__("valkey", free_port())
        self.command = [program, "--bind", HOST, "--port", str(self.port), "--save", ""]
        self.command += ["--appendonly", "yes" if durable else "no", "--appendfsync", "no"]
        self.command += ["--databases", "1024"]
        self.url = f"redis://{HOST}:{self.port}/0"

    def is_ready(self):
        import redis

        if not super().is_ready():
            return False
        with contextlib.suppress(redis.ConnectionError), redis.Redis.from_url(self.url) as client:
            return client.ping()
        return False


class Bucket(_Service):
    """SeaweedFS, an S3 server that enforces signatures, expiry, part sizes and CORS."""

    def __init__(self):
        program = find_program("weed")
        master, volume, filer, port = (free_port(10_000) for _ in range(4))
        super().__init__("seaweedfs", port)
        identity = {
            "name": "test",
            "credentials": [{"accessKey": S3_ACCESS_KEY, "secretKey": S3_SECRET_KEY}],
            "actions": ["Admin", "Read", "Write", "List", "Tagging"],
        }
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        (self.folder / "data").mkdir()
        # Every bucket takes volumes of its own; they are sparse, so a high maximum costs nothing.
        self.command = [
            *(program, "server", f"-dir={self.folder}/data", f"-ip={HOST}", f"-ip.bind={HOST}"),
            *("-master.telemetry=false", "-master.peers=none", f"-master.port={master}"),
            *("-master.volumeSizeLimitMB=256", "-volume.max=2000", "-volume.preStopSeconds=0"),
            *(f"-volume.port={volume}", f"-filer.port={filer}", f"-filer.localSocket={self.folder}/f.sock"),
            *("-s3", f"-s3.port={port}", "-s3.port.iceberg=0", f"-s3.config={self.folder}/s3.json"),
            f"-s3.localSocket={self.folder}/s.sock",
        ]
        self.endpoint = f"http://{HOST}:{port}"

    def is_ready(self):
        """It listens before its volume server can take a write, so write something."""
        from botocore.exceptions import BotoCoreError, ClientError

        if not super().is_ready():
            return False
        with contextlib.closing(s3_client(self.endpoint)) as client:
            with contextlib.suppress(BotoCoreError, ClientError):
                client.create_bucket(Bucket="ready")
            with contextlib.suppress(BotoCoreError, ClientError):
                return bool(client.put_object(Bucket="ready", Key="probe", Body=b"probe"))
        return False


def s3_client(endpoint):
    import boto3
    from botocore.config import Config

    return boto3.client(
        "s3",
        endpoint_url=endpoint,
        aws_access_key_id=S3_ACCESS_KEY,
        aws_secret_access_key=S3_SECRET_KEY,
        region_name="us-east-1",
        config=Config(signature_version="s3v4", retries={"total_max_attempts": 1}),
    )


@contextlib.contextmanager
def fresh_bucket(endpoint):
    """An empty bucket, as the OPTIONS of `storages.backends.s3.S3Storage`."""
    name = f"test-{uuid.uuid4().hex}"
    with contextlib.closing(s3_client(endpoint)) as client:
        client.create_bucket(Bucket=name)
        try:
            # The first write gives a bucket its volumes. SeaweedFS can answer 500 to others during it.
            client.put_object(Bucket=name, Key="first", Body=b"first")
            client.delete_object(Bucket=name, Key="first")
            yield {
                "bucket_name": name,
                "endpoint_url": endpoint,
                "access_key": S3_ACCESS_KEY,
                "secret_key": S3_SECRET_KEY,
                "region_name": "us-east-1",
                "addressing_style": "path",
                "signature_version": "s3v4",
            }
        finally:
            # Unlike S3, SeaweedFS deletes a bucket with all that it holds.
            client.delete_bucket(Bucket=name)


@contextlib.contextmanager
def fresh_database(server_url):
    """The URL of an empty database on a PostgreSQL server."""
    import psycopg

    name = f"agora_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    try:
        yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
    finally:
        with psycopg.connect(server_url, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextlib.contextmanager
def fresh_redis(server_url):
    """The URL of an empty numbered database, leased so that parallel runs never share one."""
    import redis

    with redis.Redis.from_url(server_url) as leases:
        count = int(leases.config_get("databases")["databases"])
        number = next(n for n in range(1, count) if leases.set(f"agora-test-lease:{n}", 1, nx=True, ex=3600))
        url = urlsplit(server_url)._replace(path=f"/{number}").geturl()
        with redis.Redis.from_url(url) as client:
            client.flushdb()
        try:
            yield url
        finally:
            leases.delete(f"agora-test-lease:{number}")


def main(arguments):
    command = arguments[1:] if arguments[:1] == ["--"] else arguments
    if not command:
        sys.exit("Usage: python -m tests.support.services -- COMMAND...")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    with Postgres() as postgres, Valkey(durable=False) as valkey, Bucket() as bucket:
        variables = {
            "AGORA_TEST_POSTGRES_URL": postgres.url,
            "AGORA_TEST_REDIS_URL": valkey.url,
            "AGORA_TEST_S3_ENDPOINT": bucket.endpoint,
        }
        return subprocess.run(command, env=os.environ | variables, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
