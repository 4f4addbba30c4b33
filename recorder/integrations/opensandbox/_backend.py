"""A deepagents backend whose sandbox starts on first use, holds the run's mounts and yields its artifacts."""

import base64
import contextlib
import datetime as dt
import os
import threading
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any, Self, TypeVar

from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox
from opensandbox import SandboxSync
from opensandbox.config import ConnectionConfigSync
from opensandbox.exceptions import SandboxApiException
from opensandbox.models.execd import RunCommandOpts
from opensandbox.models.filesystem import WriteEntry

from ....schemas import BadInput
from ...patching import setting
from ...run import add_artifact
from ...seam import Handler, current
from ..sandboxes import Operation, operation
from ._leases import SHORTEST, now

WORKSPACE, OUTPUTS = "/workspace", "/outputs"
T = TypeVar("T")


class OpenSandboxBackend(BaseSandbox):
    """Creates its sandbox, or reconnects to one, when it is first needed. The run's mounts are put in `/workspace`.

    Leaving `with backend:` makes the files under `/outputs` the run's artifacts, and kills the sandbox.

    Args:
        image: The image of a new sandbox. It needs `python3`.
        sandbox_id: The sandbox of an earlier turn, in place of a new one.
        ttl: How long the sandbox lives after each run's first use of it, at most until the run's retention ends.
        keep: Leave the sandbox running for a later turn.
        connection_config: The SDK's. By default it reads `OPEN_SANDBOX_DOMAIN` and `OPEN_SANDBOX_API_KEY`.
        options: Further arguments for `SandboxSync.create`.
    """

    def __init__(
        self,
        image: str | None = None,
        *,
        sandbox_id: str | None = None,
        ttl: dt.timedelta = dt.timedelta(minutes=10),
        keep: bool = False,
        connection_config: ConnectionConfigSync | None = None,
        **options: Any,
    ) -> None:
        if not (image or sandbox_id or options.get("snapshot_id")):
            raise BadInput("OpenSandboxBackend needs an image for a new sandbox, or the sandbox_id of a running one.")
        if not isinstance(ttl, dt.timedelta) or ttl < SHORTEST:
            raise BadInput("A sandbox's ttl is a timedelta of a minute or more, such as timedelta(minutes=10).")
        self._image, self._id, self._ttl, self._keep = image, sandbox_id, ttl, keep
        self._config, self._options = connection_config, options
        self._sandbox: SandboxSync | None = None
        self._opened_in: Handler | None = None
        self._lock = threading.Lock()

    def _open(self) -> SandboxSync:
        scope = current()
        handler = scope.handler if scope else None
        with self._lock, setting(operation, None):
            if self._sandbox is not None and self._opened_in is handler:
                return self._sandbox
            self._disconnect()
            with contextlib.ExitStack() as on_failure:
                if self._id is None:
                    sandbox = SandboxSync.create(
                        self._image, timeout=self._ttl, connection_config=self._config, **self._options
                    )
                    on_failure.callback(sandbox.destroy)
                else:
                    sandbox = on_failure.enter_context(SandboxSync.connect(self._id, connection_config=self._config))
                    with setting(operation, Operation()):
                        expires = sandbox.get_info().expires_at
                    if expires and expires < now() + self._ttl:
                        sandbox.renew(self._ttl)
                self._stage(sandbox, handler)
                on_failure.pop_all()
            self._sandbox, self._id, self._opened_in = sandbox, sandbox.id, handler
            return sandbox

    def _stage(self, sandbox: SandboxSync, handler: Handler | None) -> None:
        """A mount that is there already is left as the earlier turn's agent left it."""
        with setting(operation, Operation()):
            sandbox.commands.run(f"mkdir -p {WORKSPACE} {OUTPUTS}")
            present = set(_files_under(sandbox, WORKSPACE)) if self._id else set()
        if handler and (names := [m.name for m in handler.mounts() if m.name and m.name not in present]):
            folder = handler.folder("workspace")
            entries = [WriteEntry(path=f"{WORKSPACE}/{name}", data=(folder / name).read_bytes()) for name in names]
            sandbox.files.write_files(entries)

    def _disconnect(self) -> None:
        if self._sandbox is not None:
            self._sandbox.close()
            self._sandbox = None

    def _step(self, name: str, action: Callable[[], T]) -> T:
        """One step, as a replay answers the tool that started the sandbox and so never has one to ask."""
        scope = current()
        if scope is None or operation.get() is not None:
            return action()
        with scope.begin("sandbox", name) as call:
            if call.answer is not None:
                recorded: T = call.result()
                return recorded
            with call.inside(), setting(operation, Operation()):
                result = action()
            call.finish(result)
            return result

    @property
    def id(self) -> str:
        """The sandbox's id, for a later turn. Asking starts the sandbox if nothing has yet."""
        return self._step("sandbox_id", lambda: self._id or self._open().id)

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        limit = dt.timedelta(seconds=timeout) if timeout else None
        done = self._open().commands.run(command, opts=RunCommandOpts(working_directory=WORKSPACE, timeout=limit))
        lines = sorted([*done.logs.stdout, *done.logs.stderr], key=lambda line: line.timestamp)
        texts = [line.text.removesuffix("\n") for line in lines]
        if done.exit_code is None:
            # It never started, or its stream was cut, and neither may pass for a success.
            texts.append(f"Error: {done.error.value if done.error else 'the command did not finish'}")
        return ExecuteResponse(output="\n".join(texts), exit_code=-1 if done.exit_code is None else done.exit_code)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        sandbox, replies = self._open(), []
        for path, content in files:
            try:
                sandbox.files.write_file(path, content)
                replies.append(FileUploadResponse(path))
            except SandboxApiException as error:
                replies.append(FileUploadResponse(path, _file_error(error)))
        return replies

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        sandbox, replies = self._open(), []
        for path in paths:
            try:
                replies.append(FileDownloadResponse(path, sandbox.files.read_bytes(path)))
            except SandboxApiException as error:
                replies.append(FileDownloadResponse(path, error=_file_error(error)))
        return replies

    def _collect(self) -> list[str]:
        scope = current()
        if scope is None or self._sandbox is None or self._opened_in is not scope.handler:
            return []
        names = _files_under(self._sandbox, OUTPUTS)
        for name in names:
            add_artifact(scope.handler, name, self._sandbox.files.read_bytes(f"{OUTPUTS}/{name}"))
        return names

    def _release(self) -> None:
        try:
            if self._id is not None and not self._keep:
                self._sandbox = self._sandbox or SandboxSync.connect(self._id, connection_config=self._config)
                self._sandbox.kill()
                self._id = None
        finally:
            self._disconnect()

    def close(self) -> None:
        """What leaving `with` does."""
        try:
            self._step("collect", self._collect)
        finally:
            self._step("leave_sandbox" if self._keep else "kill_sandbox", self._release)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _files_under(sandbox: SandboxSync, folder: str) -> list[str]:
    """Regular files, by relative path. The sandbox is not trusted, so a name that leads elsewhere is left out."""
    listing = sandbox.commands.run(f"cd {folder} && find . -type f -print0 | base64").text
    paths = [PurePosixPath(os.fsdecode(name)) for name in base64.b64decode(listing).split(b"\0")]
    return sorted(str(path) for path in paths if path.parts and not path.is_absolute() and ".." not in path.parts)


def _file_error(error: SandboxApiException) -> str:
    known = {400: "invalid_path", 403: "permission_denied", 404: "file_not_found"}
    return known.get(error.status_code or 0, str(error))
