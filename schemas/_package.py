"""Where tracemask's own code lies, so that it can be told from the user's and let into replay's sandbox."""

from pathlib import Path

# The five folders are parts of one namespace package, so they are always siblings of this one.
_SCHEMAS = Path(__file__).parent


def package_folders(*names: str) -> list[Path]:
    return [_SCHEMAS.with_name(name) for name in names]
