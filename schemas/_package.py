"""Where tracemask's own code lies, so that it can be told from the user's and let into replay's sandbox."""

import os
from pathlib import Path

# The five folders are parts of one namespace package, so they are always siblings of this one.
_SCHEMAS = Path(__file__).parent


def package_folders(*names: str) -> list[Path]:
    return [_SCHEMAS.with_name(name) for name in names]


_NOT_THE_USERS = (
    *(f"{folder}/" for folder in package_folders("schemas", "recorder", "replay", "viewer", "cli")),
    f"{os.path.dirname(os.__file__)}/",
)


def is_installed(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


def is_library(path: str) -> bool:
    return is_installed(path) or path.startswith(_NOT_THE_USERS)
