"""The private copy of a run's workspace that a sandbox works on."""

import contextlib
import copy
import itertools
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from ....schemas import ROOT_ALIAS
from ...seam import Handler
from ...store import log
from ._trees import digests, file_diff, regular_files

HOME = ".tracemask-home"
"""The CLI's session and temporary files. They go in the workspace, the one folder that every back end shares."""
# sbx-agents writes the agent's settings here, and those can hold keys.
_SETTINGS = (".codex", ".opencode", ".sbx-agents", "opencode.jsonc")
_VOLUME_FLAGS = ("-v", "--volume", "--mount")


class Staging:
    def __init__(self, handler: Handler, backend: Any) -> None:
        self._handler, whole = handler, handler.folder("workspace")
        own = getattr(backend, "workspace", None)
        self._own = Path(own).resolve() if isinstance(own, str | os.PathLike) else None
        self._root = whole.parent
        self._workspace = self._own if self._own and self._own.is_relative_to(whole) else whole
        self.within = self._workspace.relative_to(whole)
        """The part of the run's workspace that the sandbox gets."""
        self.bypassed = bool(self._own and not self._own.is_relative_to(self._root) and any(regular_files(self._own)))
        """Whether the back end names a folder of files outside the run, which it does not get."""
        self._check(backend)
        self._ours = self.folder = self._new_folder()
        self._staged: dict[str, str] = {}
        self._before: dict[str, str] | None = None
        self.diff = ""
        self.backend = backend
        if self._own:
            self.backend = copy.copy(backend)
            # This way of setting an attribute works on a frozen dataclass too.
            with contextlib.suppress(AttributeError):
                object.__setattr__(self.backend, "workspace", str(self.folder) if isinstance(own, str) else self.folder)

    @property
    def home(self) -> Path:
        return self.folder / HOME

    def _check(self, backend: Any) -> None:
        if any(str(argument).startswith(_VOLUME_FLAGS) for argument in getattr(backend, "docker_args", ())):
            message = "The sandbox's docker_args mount a volume, which has no label. List its files in the manifest."
            self._handler.refuse("a sandbox's volume has no label", message)
        if self.bypassed and not any(regular_files(self._workspace)):
            message = (
                "The sandbox's workspace is a directory with no labels. List its files in a manifest, and give that "
                "to the run or to GatedSandbox."
            )
            self._handler.refuse("a sandbox's workspace has no label", message)

    def _new_folder(self) -> Path:
        # The first name is fixed, as it appears in prompts. It is not "sandbox": Codex takes that word in the output
        # of a failed command to mean that its own sandbox denied it.
        for number in itertools.count():
            with contextlib.suppress(FileExistsError):
                (folder := self._root / f"work{number or ''}").mkdir()
                return folder
        raise AssertionError

    def prepare(self, agent: Any, config: Any) -> Any:
        """The real back end's session, with the run's files in its workspace and no others."""
        for name in regular_files(self._workspace):
            _copy(self._workspace / name, self.folder / name)
        self._staged = digests(self.folder, (HOME,))
        config.attachments = [self._attachment(path) for path in config.attachments]
        session = self.backend.prepare(agent, config)
        try:
            if (theirs := Path(session.workspace).resolve()) != self.folder:
                self._move_to(theirs)
        except BaseException:
            self.backend.cleanup(session)
            raise
        return session

    def _attachment(self, path: Path) -> Path:
        """Its path in the sandbox's workspace."""
        workdir = getattr(self.backend, "workdir", None)
        roots = [Path(root) for root in (self._workspace, self._own, workdir) if root]
        names = [path, *(path.resolve().relative_to(root) for root in roots if path.resolve().is_relative_to(root))]
        names += [
            Path(f.name) for f in self._handler.mounts() if f.name and Path(f.source or "").resolve() == path.resolve()
        ]
        found = next((name for name in names if name.as_posix() in self._staged), None)
        if found is None:
            message = "An attachment is not one of the run's mounts. Add it to the manifest."
            self._handler.refuse("an attachment has no label", message)
        return found

    def _move_to(self, theirs: Path) -> None:
        """For a back end that makes a workspace of its own: an empty one, or a copy of ours."""
        redirected = self._own is not None and not theirs.is_relative_to(self._own)
        held = digests(theirs, (HOME,))
        if (held and not redirected) or not held.items() <= self._staged.items():
            message = (
                "The sandbox back end put files with no label in its workspace. Let its `prepare` start from its "
                "`workspace` attribute, or from an empty folder, and list the files in the manifest."
            )
            self._handler.refuse("a sandbox's workspace has no label", message)
        self.folder = theirs
        self._handler.aliases[str(theirs)] = f"{ROOT_ALIAS}/work"
        shutil.copytree(self._ours, theirs, dirs_exist_ok=True, copy_function=shutil.copy)

    def generated(self, name: str) -> Path | None:
        """A file of settings, if sbx-agents has written it."""
        path = self.folder / name
        mounted = self._workspace / name
        written = path.is_file() and not (mounted.is_file() and mounted.read_bytes() == path.read_bytes())
        return path if written else None

    def begin(self) -> None:
        """Called just before the command. Codex insists on a git repository, and agents expect one."""
        self._before = self._digests()
        if os.path.lexists(self.folder / ".git"):
            return
        environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
        git = [
            "git",
            "-c",
            "user.name=tracemask",
            "-c",
            "user.email=tracemask@localhost",
            "-c",
            "maintenance.auto=false",
        ]
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            for step in (["init", "--template="], ["add", "-A"], ["commit", "--allow-empty", "-m", "The run's mounts"]):
                subprocess.run([*git, *step], cwd=self.folder, env=environment, capture_output=True, check=True)

    def _digests(self) -> dict[str, str]:
        found = digests(self.folder, (HOME,))
        return {n: d for n, d in found.items() if n in self._staged or n.split("/")[0] not in _SETTINGS}

    def bring_back(self) -> list[str]:
        """Apply what the command changed to the run's workspace. Returns the files that it wrote."""
        if self._before is None:
            return []
        after = self._digests()
        written = sorted(name for name in after if after[name] != self._before.get(name))
        for name in [*sorted(self._before.keys() - after.keys()), *written]:
            new, target = self.folder / name if name in after else None, self._workspace / name
            self.diff += file_diff(name, target if target.is_file() else None, new)
            if new:
                _copy(new, target)
            else:
                target.unlink(missing_ok=True)
        return written

    def remove(self) -> None:
        shutil.rmtree(self._ours, ignore_errors=True)
        if self.folder != self._ours and self.folder.is_dir():
            # The folder is the back end's to remove, but all that is in it came from this run.
            for path in self.folder.iterdir():
                with contextlib.suppress(OSError):
                    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
            if any(self.folder.iterdir()):
                log.warning("tracemask: the run's files in %s could not all be removed. Delete them.", self.folder)


def _copy(source: Path, target: Path) -> None:
    if target.is_dir():
        shutil.rmtree(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copyfile(source, target)
    if source.stat().st_mode & 0o100:
        target.chmod(0o755)
