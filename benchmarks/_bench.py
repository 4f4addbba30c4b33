"""What the benchmarks share: the peers' environments, clean processes, and the table of results."""

import contextlib
import functools
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent

PEERS = {
    "langfuse": ["langfuse"],
    "openinference": ["openinference-instrumentation", "opentelemetry-sdk", "opentelemetry-exporter-otlp-proto-http"],
    "mlflow": ["mlflow"],
    "phoenix": ["arize-phoenix", "opentelemetry-sdk<1.46", "opentelemetry-instrumentation>=0.50b0"],
    "presidio": ["presidio-analyzer", "presidio-anonymizer"],
    "spark": ["pyspark"],
}
_QUIET = {
    "DO_NOT_TRACK": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
    "SPARK_LOCAL_IP": "127.0.0.1",
}


@dataclass
class Bench:
    data: Path
    peers: Path | None
    quick: bool
    rows: list = field(default_factory=list)

    @functools.cached_property
    def runs(self):
        return json.loads(self.data.read_bytes())[: 20 if self.quick else None]

    def python(self, library):
        """The interpreter that has this library. None for a peer that is not installed."""
        if library.startswith("tracemask"):
            return sys.executable
        path = self.peers and self.peers / library / "bin" / "python"
        return str(path) if path and path.exists() else None

    def installed(self, *libraries):
        return [library for library in libraries if self.python(library)]

    def install(self):
        for library, packages in PEERS.items():
            if not self.python(library):
                subprocess.run([sys.executable, "-m", "venv", self.peers / library], check=True)
                subprocess.run([self.python(library), "-m", "pip", "install", "--quiet", *packages], check=True)
                if library == "presidio":
                    subprocess.run([self.python(library), "-m", "spacy", "download", "en_core_web_lg"], check=True)

    def versions(self):
        for library in self.installed(*PEERS):
            code = f"from importlib.metadata import version; print(version({PEERS[library][0]!r}))"
            yield f"{library} {subprocess.check_output([self.python(library), '-c', code], text=True).strip()}"

    def report(self, measure, ours, others, target, met):
        """`met` is None when the peer that the target names was not measured."""
        others = others if isinstance(others, str) else "; ".join(f"{name} {text}" for name, text in others.items())
        verdict = {True: "met", False: "**missed**", None: "not compared"}[met]
        self.rows.append(f"| {measure} | {ours} | {others} | {target} | {verdict} |")
        print(self.rows[-1], file=sys.stderr, flush=True)


@contextlib.contextmanager
def place(**variables):
    """An empty folder, and options that start a process there with no settings or credentials of the user's."""
    with tempfile.TemporaryDirectory(prefix="tracemask-benchmark-") as name:
        kept = {key: os.environ[key] for key in ("PATH", "JAVA_HOME") if key in os.environ}
        yield Path(name), {"cwd": name, "env": kept | {"HOME": name, "TMPDIR": name} | _QUIET | variables}


def output(command, options, *, killed=False):
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    if done.returncode != (-signal.SIGKILL if killed else 0):
        raise SystemExit(f"{command} failed:\n{done.stderr[-3000:]}")
    return done.stdout


def tracemask(options, *arguments):
    return output([sys.executable, "-m", "tracemask.cli", *arguments], options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def folder_bytes(*folders):
    return sum(path.stat().st_size for folder in folders for path in folder.rglob("*") if path.is_file())
