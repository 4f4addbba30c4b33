"""Opens a bundle for a replay, with what it lacks taken from the code's folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO

from ...schemas import Recording
from ..engine import CodeFiles, find_code
from ..reader import read_bundle
from ._credentials import restore_credentials
from ._locked import is_locked, unlock


def open_bundle(source: Path | IO[bytes], name: str, folders: Sequence[Path]) -> Recording:
    """`folders` are those to look for the code in. Raises `BadInput` if a mount that was left out is not there."""
    recording = unlock(source, name, folders) if is_locked(source) else read_bundle(source, name)
    return restore_credentials(recording, code_at_hand(recording, folders))


def code_at_hand(recording: Recording, folders: Sequence[Path]) -> CodeFiles | None:
    code = recording.code
    return next(filter(None, (find_code(code, folder.resolve()) for folder in folders)), None) if code else None
