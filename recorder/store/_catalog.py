"""Says which Parquet files are the store. Each change is a new numbered file, so one of two racing changes wins."""

import json
import re
import zlib
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from ...schemas import Damaged, Value
from ._folder import Folder


class Part(TypedDict):
    """One Parquet file of a table."""

    table: str
    file: str
    rows: int
    bytes: int
    sha256: str
    index: list[int] | None
    """Its index's offset, length and number of buckets."""
    unmerged: NotRequired[bool]
    """Its runs may have rows in other parts too."""


_CATALOG = re.compile(r"catalog/(\d{12})\.(json|copy)")
_PART = re.compile(r"[a-z]+/(\d{12})-[0-9a-f]+\.parquet")


@dataclass
class Catalog:
    number: int = 0
    parts: list[Part] = field(default_factory=list)
    folded: list[str] = field(default_factory=list)
    """The journals that this change folded, which may not have been deleted yet."""
    damaged: list[str] = field(default_factory=list, compare=False)
    """The name of the catalog's own file, if that was damaged and its copy was read."""

    def of(self, table: str) -> list[Part]:
        return [part for part in self.parts if part["table"] == table]

    def files(self, table: str) -> list[str]:
        return [part["file"] for part in self.of(table)]

    def replaced(self, names: list[str]) -> list[str]:
        """Those parts and catalogs that neither this catalog nor any later one needs.

        A part is named for the catalog that it was written for, so a compaction under way keeps its own.
        """
        current = {part["file"] for part in self.parts}
        parts = [name for name in names if 0 < part_number(name) <= self.number and name not in current]
        return parts + [name for name in names if 0 < _number(name) < self.number]


def _number(name: str) -> int:
    return int(found[1]) if (found := _CATALOG.fullmatch(name)) else 0


def part_number(name: str) -> int:
    return int(found[1]) if (found := _PART.fullmatch(name)) else 0


def latest_number(folder: Folder) -> int:
    return max(map(_number, folder.names("catalog")), default=0)


def catalog_name(number: int, suffix: str = "json") -> str:
    return f"catalog/{number:012d}.{suffix}"


def _checksum(content: dict[str, Value]) -> int:
    return zlib.crc32(json.dumps([content["number"], content["parts"], content["folded"]]).encode())


def _read(folder: Folder, number: int, suffix: str) -> Catalog | None:
    try:
        content = json.loads(folder.read(catalog_name(number, suffix)))
        whole = content["crc32"] == _checksum(content) and content["number"] == number
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    return Catalog(number, content["parts"], content["folded"]) if whole else None


def read_catalog(folder: Folder) -> Catalog:
    while True:
        number = latest_number(folder)
        if not number:
            # The first catalog is written before any part.
            if not (folder.names("folded") or folder.names("runs")):
                return Catalog()
        elif catalog := _read(folder, number, "json"):
            return catalog
        elif (catalog := _read(folder, number, "copy")) and latest_number(folder) == number:
            catalog.damaged.append(catalog_name(number))
            return catalog
        if latest_number(folder) == number:
            what = f"{catalog_name(number)} in {folder} is damaged" if number else f"{folder} has lost its catalog"
            raise Damaged(f"{what}. Restore the catalog folder from a backup.")


def commit_catalog(folder: Folder, catalog: Catalog) -> bool:
    """Publish the next catalog. False if another process published first, or may have."""
    content: dict[str, Value] = {"number": catalog.number, "parts": catalog.parts, "folded": catalog.folded}
    data = json.dumps(content | {"crc32": _checksum(content)}).encode()
    # Getting the name is not enough: another process may have used this number, and its catalog may since have been
    # replaced and deleted.
    if not folder.write(catalog_name(catalog.number), data, replace=False) or latest_number(folder) != catalog.number:
        return False
    folder.write(catalog_name(catalog.number, "copy"), data)
    return True
