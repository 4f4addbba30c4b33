"""Turns a folder, which the gate refuses, into one manifest entry for each file."""

import os
from pathlib import Path

import tomlkit

from ....schemas import BadInput
from .. import stays_inside


def expand_folder(folder: Path, *, tier: str = "", retention: str = "", owner: str = "") -> tuple[str, list[Path]]:
    """The entries as TOML, and what was left out. A label that is not given stays blank, which the gate refuses."""
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder. Give the folder whose files you want to mount.")
    entries, skipped = [], []

    def plain(path: Path) -> bool:
        fine = path.name[0] != "." and not path.is_symlink() and (path.is_dir() or path.is_file())
        if fine and stays_inside(path.name):
            return True
        skipped.append(path)
        return False

    for parent, folders, files in os.walk(folder, onerror=lambda error: skipped.append(Path(error.filename))):
        folders[:] = [name for name in sorted(folders) if plain(Path(parent, name))]
        for path in filter(plain, (Path(parent, name) for name in sorted(files))):
            labels = {"tier": tier, "retention": retention, "owner": owner}
            entries.append({"name": path.relative_to(folder).as_posix(), "source": path.as_posix(), **labels})
    if not entries:
        raise BadInput(f"{folder} holds no files to mount. Check its path.")
    return "".join(f"\n[[mounts]]\n{tomlkit.dumps(entry)}" for entry in entries), skipped
