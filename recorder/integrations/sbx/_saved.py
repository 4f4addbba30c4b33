"""What a later turn needs to resume a session: the CLI's session files and the agent's changes, sealed with the run."""

import fnmatch
import json
import shutil
import tempfile
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from ....schemas import TokenCounts, check_format
from ...gates import stays_inside
from ...seam import Handler
from ._trees import digest, digests, regular_files

_FORMAT = 1


@dataclass
class SavedSession:
    folder: str = ""
    """Where the sandbox's workspace was."""
    usage: TokenCounts = field(default_factory=TokenCounts)
    """Codex's running total."""


def save(handler: Handler, session: str, saved: SavedSession, home: Path, patterns: tuple[str, ...]) -> None:
    workspace = handler.folder("workspace")
    mounted, present = {file.name or "": file.sha256 for file in handler.mounts()}, digests(workspace)
    bases = {name: mounted.get(name) for name in {*mounted, *present} if mounted.get(name) != present.get(name)}
    with tempfile.TemporaryFile(dir=workspace.parent) as file:
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            about = {"version": _FORMAT, "folder": saved.folder, "usage": saved.usage, "bases": bases}
            archive.writestr("about.json", json.dumps(about))
            for name in bases.keys() & present.keys():
                archive.write(workspace / name, f"workspace/{name}")
            for name in regular_files(home):
                if any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns):
                    archive.write(home / name, f"home/{name}")
        file.seek(0)
        handler.save_state(iter(lambda: file.read(2**20), b""), session)


def restore(handler: Handler, session: str, home: Path) -> SavedSession | None:
    """None if no run in the store has saved that sandbox session. The run inherits the labels of the one that did."""
    token = handler.latest_state(session)
    if token is None:
        return None
    workspace = handler.folder("workspace")
    with tempfile.TemporaryFile(dir=workspace.parent) as file:
        file.writelines(handler.open_state(token))
        with zipfile.ZipFile(file) as archive:
            about = json.loads(archive.read("about.json"))
            check_format("The saved session", about.get("version"), _FORMAT)
            members = set(archive.namelist())
            for member in members:
                if member.startswith("home/") and stays_inside(name := member.removeprefix("home/")):
                    _extract(archive, member, home / name)
            # Within one run the changes are still there. And a mount that has been edited since is the newer one.
            bases = {} if token.startswith(handler.run_id) else about["bases"]
            for name in sorted(filter(stays_inside, bases), key=lambda name: f"workspace/{name}" in members):
                path = workspace / name
                if path.is_dir() or bases[name] != (digest(path) if path.is_file() else None):
                    continue
                path.unlink(missing_ok=True)
                if f"workspace/{name}" in members:
                    _extract(archive, f"workspace/{name}", path)
    return SavedSession(about["folder"], about["usage"])


def _extract(archive: zipfile.ZipFile, member: str, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with archive.open(member) as source, open(target, "wb") as file:
        shutil.copyfileobj(source, file)
    if archive.getinfo(member).external_attr >> 16 & 0o100:
        target.chmod(0o755)
