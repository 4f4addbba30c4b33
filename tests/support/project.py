"""A user's project folder, for tests that use tracemask as its users do."""

import contextlib
import io
import json
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from tracemask.cli import main
from tracemask.replay.reader._reader import Reader

CHECKOUT = Path(__file__).parents[2]
OWNER = "Ana Lim <ana.lim@example.com>"


def shared_data(name):
    """A path under the folder of real traces, which is not part of the project."""
    folder = CHECKOUT.parent / "shared" / "data"
    if not folder.exists():
        pytest.skip("the real traces are not beside the checkout")
    path = folder / name
    assert path.exists(), f"{name} is missing from the folder of real traces"
    return path


def git(*args):
    identity = ["-c", "user.name=Ana", "-c", "user.email=ana@example.com"]
    return subprocess.run(["git", *identity, *args], check=True, capture_output=True, text=True).stdout.strip()


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)


class Project:
    def __init__(self, root, monkeypatch):
        self.root, self.monkeypatch = root, monkeypatch
        self.folder, self.home, self.temp = root / "project", root / "home", root / "tmp"
        for folder in (self.folder, self.home, self.temp):
            folder.mkdir()
        self.store = self.folder / ".tracemask"
        monkeypatch.chdir(self.folder)
        monkeypatch.setattr(tempfile, "tempdir", str(self.temp))
        monkeypatch.setenv("HOME", str(self.home))
        monkeypatch.setenv("TMPDIR", str(self.temp))
        for name in ("TRACEMASK_STORE", "TRACEMASK_KEYS", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"):
            monkeypatch.delenv(name, raising=False)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return path

    def manifest(self, mounts, tier="internal"):
        """Write manifest.toml. `mounts` maps a file under data/ to its tier."""
        entries = [
            f'[[mounts]]\nname = "{name}"\nsource = "data/{name}"\n'
            f'tier = "{label}"\nretention = "30d"\nowner = "{OWNER}"\n'
            for name, label in mounts.items()
        ]
        return self.write("manifest.toml", f'tier = "{tier}"\n' + "".join(entries))

    def cli(self, *args, status=0):
        """Run a command in this process, which is much quicker than a new one. `status=None` accepts any."""
        out, err, code = io.StringIO(), io.StringIO(), 0
        with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            patch.setattr(sys, "argv", ["tracemask", *map(str, args)])
            try:
                main()
            except SystemExit as stop:
                code = stop.code or 0
        return _checked(Done(code, out.getvalue(), err.getvalue()), status)

    def python(self, *args, status=0, **options):
        done = subprocess.run([sys.executable, *map(str, args)], capture_output=True, text=True, timeout=600, **options)
        return _checked(Done(done.returncode, done.stdout, done.stderr), status)

    def command(self, *args, **options):
        """Run a command in a process of its own."""
        return self.python("-m", "tracemask.cli", *args, **options)

    def reader(self, clearance=None):
        return Reader.open(clearance=clearance)

    def read(self, run="last", clearance=None):
        return self.reader(clearance).read(run)


def _checked(done, status):
    assert status is None or done.status == status, done.text[:1500] + done.err[-3000:]
    assert "internal error" not in done.err, done.err
    return done
