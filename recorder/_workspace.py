"""The private folder that holds a run's mounts and outputs."""

import os
import shutil
import stat
import tempfile
from pathlib import Path

Listing = dict[str, tuple[int, int, int]]


class Workspace:
    def __init__(self) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="tracemask-")).resolve()
        for name in ("workspace", "outputs"):
            (self.root / name).mkdir(mode=0o700)

    def listing(self) -> Listing:
        """Each regular file's change time, size and inode, by its path under the root. Links are not followed."""
        found: Listing = {}
        folders = ["workspace", "outputs"]
        while folders:
            folder = folders.pop()
            try:
                with os.scandir(f"{self.root}/{folder}") as entries:
                    for entry in entries:
                        status = entry.stat(follow_symlinks=False)
                        if stat.S_ISDIR(status.st_mode):
                            folders.append(f"{folder}/{entry.name}")
                        elif stat.S_ISREG(status.st_mode):
                            found[f"{folder}/{entry.name}"] = (status.st_ctime_ns, status.st_size, status.st_ino)
            except (FileNotFoundError, NotADirectoryError):
                continue
        return found

    def remove(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
