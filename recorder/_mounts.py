"""The mount gate: nothing is read until every mount is labelled."""

import hashlib
import tomllib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from ..schemas._errors import BadInput, Refused, check_format, problems
from ..schemas._manifest import MANIFEST_FORMAT, Manifest, Mount
from ..schemas._retention import retention_seconds
from ..schemas._tiers import Tiers
from .store._blobs import file_chunks


@dataclass(frozen=True)
class Admitted:
    """A mount that passed the gate."""

    name: str
    source: Path
    tier: str
    retention: str
    owner: str


def load_manifest(given: Manifest | Path) -> tuple[Manifest, Path]:
    """The manifest, and the folder that its sources are relative to."""
    if isinstance(given, Manifest):
        return given, Path.cwd()
    try:
        data = tomllib.loads(given.read_text("utf-8-sig"))
        check_format(f"The manifest {given}", data.get("version", 1), MANIFEST_FORMAT)
        return Manifest.model_validate(data), given.absolute().parent
    except OSError as error:
        raise BadInput(f"The manifest {given} cannot be read ({error.strerror}). Check its path.") from None
    except ValidationError as error:
        raise BadInput(f"The manifest {given} is not valid: {problems(error)}. Correct it.") from None
    except ValueError as error:
        raise BadInput(f"The manifest {given} is not valid TOML: {error}. Correct it.") from None


def admit(tiers: Tiers, manifest: Manifest, folder: Path) -> list[Admitted]:
    return [_admit(tiers, mount, folder, number) for number, mount in enumerate(manifest.mounts, 1)]


def _admit(tiers: Tiers, mount: Mount, folder: Path, number: int) -> Admitted:
    given = {key: (getattr(mount, key) or "").strip() for key in ("source", "tier", "retention", "owner")}
    if missing := [key for key, value in given.items() if not value]:
        raise Refused(f"Mount {mount.name or number} has no {' or '.join(missing)}. Add that to the manifest.")
    source = folder / given["source"]
    name = PurePosixPath(mount.name or source.name)
    if name.is_absolute() or ".." in name.parts or not name.parts:
        raise Refused(f"The name of mount {number} leads out of the workspace. Use a relative path without `..`.")
    if source.is_dir():
        raise Refused(f"Mount {name} is a directory. List and label each of its files.")
    if not source.is_file():
        raise BadInput(f"The source of mount {name} does not exist. Give its path relative to the manifest.")
    try:
        retention_seconds(given["retention"])
    except ValueError as error:
        raise BadInput(f"The retention of mount {name} is not valid: {error}.") from None
    return Admitted(str(name), source, tiers.parse(given["tier"]), given["retention"], given["owner"])


def copy_in(mount: Admitted, target: Path) -> tuple[str, int]:
    """Copy a mount into the workspace. Returns the SHA-256 and size of the very bytes copied."""
    digest = hashlib.sha256()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(target, "wb") as file:
            for chunk in file_chunks(mount.source):
                digest.update(chunk)
                file.write(chunk)
            return digest.hexdigest(), file.tell()
    except OSError as error:
        raise BadInput(f"Mount {mount.name} cannot be copied ({error.strerror}). Check its source.") from None
