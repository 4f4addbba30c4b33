"""A twin as one ZIP file. It is data: loading it imports and executes nothing."""

import functools
import json
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

from pydantic import TypeAdapter

from ...schemas import (
    BadInput,
    Code,
    Damaged,
    FileSkeleton,
    Recording,
    RunSkeleton,
    StepSkeleton,
    TracemaskError,
    Twin,
    check_format,
    pack_recording,
    recording_from,
    unpack,
)

BUNDLE_FORMAT = 2
"""Version 2 adds the cause and the check."""
_KIND = "tracemask bundle"
_LARGEST_STEPS = 1 << 30
_LARGEST_FILES = 16 << 30


def write_bundle(twin: Recording, target: IO[bytes]) -> None:
    """`twin` may also be a run of the lowest tier, which needs no mocks."""
    about = twin.twin or Twin(clearance=twin.run.tier)
    head = {"kind": _KIND, "version": BUNDLE_FORMAT, "run_id": twin.run.run_id, "tier": about.clearance}
    summary = {"disclosed": about.disclosed, "cause": asdict(about)["cause"], "commit": twin.code and twin.code.commit}
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("bundle.json", json.dumps(head | summary, indent=1))
        archive.writestr("twin.msgpack", pack_recording(twin))
        for number, file in enumerate(twin.files):
            if file.chunks:
                with archive.open(f"files/{number}", "w", force_zip64=True) as member:
                    member.writelines(file.chunks())


def read_bundle(source: Path | IO[bytes], name: str) -> Recording:
    foreign = BadInput(f"{name} is not a tracemask bundle, or is cut off. Make one with `tracemask twin RUN -o FILE`.")
    try:
        archive = zipfile.ZipFile(source)
        head = json.loads(archive.open("bundle.json").read(1 << 24))
        if head["kind"] != _KIND:
            raise foreign
    except OSError as error:
        raise (
            BadInput(f"{name} cannot be read ({error.strerror}). Check its path.") if error.strerror else foreign
        ) from None
    except Exception:
        raise foreign from None
    check_format(f"The bundle {name}", head.get("version"), BUNDLE_FORMAT)
    try:
        sizes = {info.filename: info.file_size for info in archive.infolist()}
        if sizes["twin.msgpack"] > _LARGEST_STEPS or sum(sizes.values()) > _LARGEST_FILES:
            raise BadInput(f"{name} unpacks to more than the limit (1 GiB of steps, 16 GiB in all). Use a smaller run.")
        data = unpack(archive.read("twin.msgpack"))
        _check(data)
        twin = recording_from(data)
        for number, file in enumerate(twin.files):
            if f"files/{number}" in sizes:
                file.chunks = functools.partial(_member, archive, f"files/{number}", name)
    except TracemaskError:
        raise
    except Exception:
        raise _damaged(name) from None
    return twin


@functools.cache
def _shapes() -> TypeAdapter[Any]:
    return TypeAdapter(
        tuple[RunSkeleton, Code | None, Twin | None, list[StepSkeleton], list[FileSkeleton], list[str | None]]
    )


def _check(data: dict[str, Any]) -> None:
    """A bundle comes from outside, so its fields are not taken on trust."""
    skeletons = [[pair[0] for pair in data[key]] for key in ("steps", "files")]
    texts = [data["root"], *(payload["path"] for _, payload in data["files"])]
    _shapes().validate_python((data["run"], data["code"], data["twin"], *skeletons, texts))
    if data["view"] != ("twin" if data["twin"] else "real"):
        raise ValueError


def _member(archive: zipfile.ZipFile, member: str, name: str) -> Iterator[bytes]:
    try:
        with archive.open(member) as file:
            while chunk := file.read(1 << 20):
                yield chunk
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError):
        raise _damaged(name) from None


def _damaged(name: str) -> Damaged:
    return Damaged(f"The bundle {name} is damaged. Get a fresh copy, or make it again with `tracemask twin`.")
