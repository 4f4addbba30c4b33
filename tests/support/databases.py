"""Real PostgreSQL and Redis servers, on loopback, each in a temporary folder."""

import contextlib
import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest

PASSWORD = "Zq7-planted-db-password"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextlib.contextmanager
def _serving(command, answers, stop=signal.SIGTERM, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as server:
        try:
            deadline = time.monotonic() + 60
            while not answers():
                assert server.poll() is None and time.monotonic() < deadline, f"{command[0]} did not start"
                time.sleep(0.05)
            yield
        finally:
            server.send_signal(stop)


class Postgres:
    def __init__(self, port):
        self.port = port

    def url(self, database="postgres"):
        return f"postgresql://app:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def run(self, url, statement):
        import psycopg

        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self, script=""):
        name = f"d{uuid.uuid4().hex[:12]}"
        self.run(self.url(), f"CREATE DATABASE {name}")
        self.run(self.url(name), script)
        return self.url(name)

    def answers(self):
        import psycopg

        with contextlib.suppress(psycopg.OperationalError):
            return self.run(self.url(), "SELECT 1")


@contextlib.contextmanager
def running_postgres():
    initdb = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("PostgreSQL is not installed")
    # It refuses to run as root.
    account = {"user": "nobody"} if os.getuid() == 0 else {}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder, "password").write_text(PASSWORD)
        if account:
            shutil.chown(folder, **account)
        data, server = f"{folder}/data", Postgres(free_port())
        create = [
            initdb,
            "-D",
            data,
            "-U",
            "app",
            "-A",
            "password",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ]
        subprocess.run(create, check=True, capture_output=True, cwd=folder, **account)
        serve = [Path(initdb).resolve().with_name("postgres"), "-D", data, "-F", "-k", folder, "-h", "127.0.0.1"]
        with _serving([*serve, "-p", str(server.port)], server.answers, signal.SIGINT, cwd=folder, **account):
            yield server


@contextlib.contextmanager
def running_redis():
    """Yields its URL."""
    import redis

    if not shutil.which("redis-server"):
        pytest.skip("Redis is not installed")
    port = free_port()
    url = f"redis://:{PASSWORD}@127.0.0.1:{port}/0"

    def answers():
        with contextlib.suppress(redis.ConnectionError), redis.Redis.from_url(url) as client:
            return client.ping()

    with tempfile.TemporaryDirectory() as folder:
        options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--requirepass", PASSWORD]
        with _serving(["redis-server", *options], answers, cwd=folder):
            yield url
