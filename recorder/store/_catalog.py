"""Says which Parquet files are the store. Each change is a new numbered file, so one of two racing changes wins."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from ...schemas._errors import Damaged
from ._folder import Folder


@dataclass
class Catalog:
    number: int = 0
    parts: list[dict[str, Any]] = field(default_factory=list)
    """Each has `table`, `file`, `rows`, `bytes` and `sha256`."""
    folded: list[str] = field(default_factory=list)
    """Journals whose rows are in the parts, and which may not have been deleted yet."""

    def files(self, table: str) -> list[str]:
        return [part["file"] for part in self.parts if part["table"] == table]


def latest_number(folder: Folder) -> int:
    stems = (name.removeprefix("catalog/").removesuffix(".json") for name in folder.names("catalog"))
    return max((int(stem) for stem in stems if stem.isdecimal()), default=0)


def catalog_name(number: int) -> str:
    return f"catalog/{number:012d}.json"


def read_catalog(folder: Folder) -> Catalog:
    while number := latest_number(folder):
        try:
            data = json.loads(folder.read(catalog_name(number)))
            return Catalog(number, data["parts"], data["folded"])
        except FileNotFoundError:
            continue
        except (ValueError, KeyError, TypeError):
            raise Damaged(f"{catalog_name(number)} in {folder} is damaged. Restore it from a backup.") from None
    return Catalog()


def commit_catalog(folder: Folder, catalog: Catalog) -> bool:
    return folder.write(catalog_name(catalog.number), json.dumps(asdict(catalog)).encode(), replace=False)
