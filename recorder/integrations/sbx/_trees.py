"""Lists and compares the files in a folder that an agent could write to. Links are never followed."""

import difflib
import hashlib
import io
import json
import os
from collections.abc import Iterator
from pathlib import Path

_LARGEST_DIFFED = 2**20


def regular_files(root: Path, left_out: tuple[str, ...] = ()) -> Iterator[str]:
    """Paths relative to the root, without git's own files and the top-level folders in `left_out`."""
    folders = [] if root.is_symlink() or not root.is_dir() else [""]
    while folders:
        folder = folders.pop()
        with os.scandir(root / folder) as entries:
            for entry in entries:
                name = folder + entry.name
                if entry.name == ".git" or name in left_out:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(f"{name}/")
                elif entry.is_file(follow_symlinks=False):
                    yield name


def digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digests(root: Path, left_out: tuple[str, ...] = ()) -> dict[str, str]:
    return {name: digest(root / name) for name in regular_files(root, left_out)}


def file_diff(name: str, old: Path | None, new: Path | None) -> str:
    """A patch that `git apply` takes. Unlike `git diff`, it covers new files. Binary and large files are left out."""
    before, after = _lines(old), _lines(new)
    if before is None or after is None or (old is None and new is None):
        return ""
    a, b = (_quoted(f"{side}/{name}") for side in "ab")
    heading = f"diff --git {a} {b}\n"
    if old is None or new is None:
        heading += f"{'new' if new else 'deleted'} file mode 100644\n"
    lines = difflib.unified_diff(before, after, a if old else "/dev/null", b if new else "/dev/null")
    return heading + "".join(line if line[-1] == "\n" else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _quoted(path: str) -> str:
    quoted = json.dumps(path, ensure_ascii=False)
    return path if quoted[1:-1] == path else quoted


def _lines(path: Path | None) -> list[str] | None:
    if path is None:
        return []
    if path.stat().st_size > _LARGEST_DIFFED or b"\0" in (data := path.read_bytes()):
        return None
    try:
        return list(io.StringIO(data.decode(), newline="\n"))
    except UnicodeDecodeError:
        return None
