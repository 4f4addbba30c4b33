"""A private folder with the code and the mounts, and the confined process that executes them."""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

from ...recorder.gates import Workspace
from ...schemas import BadInput, Recording, pack, pack_recording, safe_path
from ._advice import entry_obstacle
from ._code import CodeFiles
from ._execution import Execution, read_report
from ._isolation import GUARDS, access, confined, dummy_settings, environment, guarded
from ._result import Options
from .child import CHANGES, CODE, JOB, LIBRARIES, LOG, RECORDING, REPORT, TEMP, WARM_ONLY, WAYS, Job

_STARTUP = 30
_OUTPUT = 8000


class Sandbox:
    """Real data and mocks never share a stage, so nothing that the code leaves behind can pass from one to the other.

    `secret` are folders that the code must not see, wherever they lie.
    """

    def __init__(self, code: CodeFiles, options: Options, isolation: str, secret: list[Path]) -> None:
        self.code, self.options, self.isolation = code, options, isolation
        self._workspace = Workspace()
        self._root = root = self._workspace.root
        self._process: subprocess.Popen[bytes] | None = None
        self._placed: dict[str, tuple[object, tuple[int, int, int]]] = {}
        self._libraries: list[str] | None = None
        self._way, self._obstacle = WAYS[0], ""
        # A script may write beside itself, and does no harm to this copy.
        self._script = code.code.function is None and not options.tools
        self._writable = ["workspace", "outputs", TEMP, *[CODE] * self._script]
        for name in (CODE, LIBRARIES, CHANGES, TEMP):
            (root / name).mkdir()
        for name in (JOB, RECORDING, REPORT, LOG):
            (root / name).touch()
        self._access = access(
            [root / name for name in (CODE, LIBRARIES, CHANGES, JOB, RECORDING)],
            [root / name for name in (*self._writable, REPORT, LOG)],
            [*secret, *options.code],
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._kill()
        self._workspace.remove()

    def start(self) -> "subprocess.Popen[bytes]":
        """Start the process if it is not running. Calling this early lets it load while other work is done."""
        if self._process is None:
            interactive = self.options.pdb
            command = [sys.executable, "-P", "-m", f"{__package__}.child", str(self._root)]
            variables = dummy_settings(self.code.python) | environment(self._root / TEMP)
            pipe = None if interactive else subprocess.PIPE
            with open(self._root / LOG, "ab") as log:
                self._process = subprocess.Popen(
                    confined(self.isolation, self._access, [*command, "interactive" if interactive else "serve"]),
                    env=variables,
                    cwd="/",
                    stdin=pipe,
                    stdout=pipe,
                    stderr=None if interactive else log,
                    bufsize=0,
                    start_new_session=not interactive,
                )
        return self._process

    def warm_up(self) -> None:
        """For many executions: start loading the libraries that the code imports, so that none has to."""
        if stdin := self.start().stdin:
            with contextlib.suppress(BrokenPipeError):
                stdin.write(" ".join([*self.code.imports, WARM_ONLY, "\n"]).encode())

    @contextlib.contextmanager
    def holding(self, code: CodeFiles, rerun: tuple[str, ...]) -> Iterator[None]:
        """For a while, another version of the code is executed, with no debugger and no changed step."""
        before = self.code, self.options, self._way, self._obstacle
        self.code, self.options = (
            code,
            replace(self.options, pdb=False, change=None, rerun=(*self.options.rerun, *rerun)),
        )
        self._clear(CODE, set())
        try:
            yield
        finally:
            if before[1].pdb:
                self._kill()
            self.code, self.options, self._way, self._obstacle = before
            self._clear(CODE, set())

    def run(
        self, recording: Recording, *, timeout: float | None = None, alone: str | None = None, **settings: Any
    ) -> Execution:
        """Execute the code against a recording. `settings` are further fields of the `Job`.

        If the agent cannot be entered, the next of the `WAYS` is tried, and kept for later executions. `alone` is a
        reason to execute only the tools this time.
        """
        if alone:
            return replace(self._run(recording, WAYS[-1], timeout, settings), alone=alone)
        execution = self._run(recording, self._way, timeout, settings)
        while self._way != WAYS[-1] and not self.options.tools:
            obstacle = entry_obstacle(recording, execution, self._way)
            if obstacle is None:
                break
            self._way, self._obstacle = WAYS[WAYS.index(self._way) + 1], self._obstacle or obstacle
            execution = self._run(recording, self._way, timeout, settings)
        execution.alone = self._obstacle if self._way == WAYS[-1] else None
        return execution

    def _run(self, recording: Recording, way: str, timeout: float | None, settings: dict[str, Any]) -> Execution:
        options, root = self.options, self._root
        timeout = min(timeout or options.timeout, options.timeout)
        job = Job(asdict(self.code.code), timeout, options.memory, list(options.rerun), **settings)
        job.way, job.tools = way, bool(options.tools) or way == WAYS[-1]
        job.scripted = recording.twin.scripted if recording.twin else job.scripted
        job.check = (recording.twin.check if recording.twin else None) or options.check
        job.pdb, job.guards = options.pdb, guarded(self._access) if self.isolation == GUARDS else None
        if change := options.change:
            job.change = [change.step_id, change.argument, change.value]
        for name, data in ((JOB, pack(asdict(job))), (RECORDING, pack_recording(recording)), (REPORT, b""), (LOG, b"")):
            (root / name).write_bytes(data)
        self._place(recording)
        status = self._execute(timeout)
        try:
            execution = read_report((root / REPORT).read_bytes(), recording)
        except Exception:  # The code can write to the report too.
            execution = Execution()
        if execution.stop == "crashed" and status in (None, -signal.SIGALRM):
            execution.stop = "timeout"
        if self._libraries is None:
            self._libraries = execution.libraries
        with open(root / LOG, "rb") as log:
            log.seek(max(0, os.fstat(log.fileno()).st_size - _OUTPUT))
            execution.output = log.read(_OUTPUT).decode("utf-8", "replace")
        return execution

    def _execute(self, timeout: float) -> int | None:
        """The exit status, or None if it had to be killed."""
        process = self.start()
        if process.stdin is None or process.stdout is None:
            with _interrupts_ignored():
                status = process.wait()
            self._process = None
            return status
        names, self._libraries = self._libraries or [], self._libraries and []
        with contextlib.suppress(BrokenPipeError):
            process.stdin.writelines(f"{name} ".encode() for name in names)
            process.stdin.write(b"\n")
        if not select.select([process.stdout], [], [], timeout + _STARTUP)[0]:
            self._kill()
            return None
        try:
            return int(process.stdout.readline())
        except ValueError:
            self._kill()
            return 1

    def _kill(self) -> None:
        if process := self._process:
            self._process = None
            with contextlib.suppress(OSError), process:
                if self.options.pdb:
                    process.kill()
                else:
                    os.killpg(process.pid, signal.SIGKILL)

    def _place(self, recording: Recording) -> None:
        """Make the folders hold these files and no others, rewriting only what differs from the last execution."""
        wanted: dict[str, Any] = {f"{CODE}/{name}": data for name, data in self.code.files.items()}
        wanted |= {f"{LIBRARIES}/{name}": data for name, data in self.code.libraries.items()}
        for number, file in enumerate(recording.files):
            if file.chunks and file.role == "change":
                wanted[f"{CHANGES}/{number}"] = file.chunks
            elif file.chunks and file.role == "mount" and file.path:
                wanted.setdefault(f"workspace/{safe_path(file.path.removeprefix('workspace/'))}", file.chunks)
                for name in file.meta.get("beside_code", ()) if self._script else ():
                    wanted.setdefault(f"{CODE}/{safe_path(name)}", file.chunks)
        kept = {name for name, (content, _) in self._placed.items() if wanted.get(name) is content}
        for folder in {*self._writable, CHANGES}:
            self._clear(folder, kept)
        for name, content in wanted.items():
            if name not in kept or not (self._root / name).exists():
                self._write(name, content, [content] if isinstance(content, bytes) else content())

    def _clear(self, folder: str, kept: set[str]) -> None:
        """Never follows a link, since the code may have made one that points out of the stage."""
        os.chmod(self._root / folder, 0o700)
        for entry in list(os.scandir(self._root / folder)):
            name = f"{folder}/{entry.name}"
            if entry.is_dir(follow_symlinks=False):
                self._clear(name, kept)
                if not os.listdir(entry.path):
                    shutil.rmtree(entry.path)
            elif name not in kept or self._placed[name][1] != _stamp(entry.stat(follow_symlinks=False)):
                os.unlink(entry.path)

    def _write(self, name: str, content: object, chunks: Iterable[bytes]) -> None:
        path = self._root / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(path, "xb") as file:
                file.writelines(chunks)
        except (FileExistsError, NotADirectoryError):
            raise BadInput("Two files of the recording have one name, so it is damaged. Get a fresh copy.") from None
        # An old time, so that a write within the same clock tick still shows.
        os.utime(path, (946684800, 946684800))
        self._placed[name] = (content, _stamp(path.stat()))


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_mtime_ns, status.st_size, status.st_ino


@contextlib.contextmanager
def _interrupts_ignored() -> Any:
    """Ctrl-C at the debugger's prompt is the debugger's."""
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
