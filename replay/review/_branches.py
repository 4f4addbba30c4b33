"""Tells whether a request's code is that of a branch which the policy trusts, by the key holder's own repository."""

import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path


def _git(folder: Path, *arguments: str) -> bytes | None:
    command = ["git", "--no-replace-objects", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL, timeout=60)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return done.stdout if done.returncode == 0 else None


def head_commit(folder: Path) -> str | None:
    return (_git(folder, "rev-parse", "--verify", "-q", "HEAD") or b"").decode().strip() or None


def branch_with(folder: Path, branches: Iterable[str], commit: str) -> str | None:
    """The first branch whose tip this commit is or once was. A commit inside a merged branch was never reviewed."""
    for branch in branches:
        if (
            commit.encode()
            in (_git(folder, "rev-list", "--first-parent", "--end-of-options", branch, "--") or b"").split()
        ):
            return branch
    return None


def is_committed(folder: Path, commit: str, files: Mapping[str, bytes], recorded: Iterable[str]) -> bool:
    """Whether the commit has these very files, and no recorded one that they lack.

    Their paths start at this folder, or at the top of the repository.
    """
    names = list(dict.fromkeys([*files, *recorded]))
    return any(
        all(_git(folder, "cat-file", "blob", f"{commit}:{start}{name}") == files.get(name) for name in names)
        for start in ("./", "")
    )
