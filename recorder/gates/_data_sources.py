"""Databases and hosts that a run takes data from. Each is listed among the run's files, with labels and no content."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from ...schemas import Address, parse_address


@dataclass(frozen=True)
class DataSource:
    """One whose labels are in order. One that no manifest names has only the tier of the run that used it."""

    name: str
    address: Address = field(repr=False)
    tier: str
    retention: str | None = None
    owner: str | None = None


def located_address(text: str, folder: Path) -> Address:
    """As `parse_address`, with an SQLite file's path made absolute."""
    address = parse_address(text)
    if address.scheme != "sqlite":
        return address
    return address._replace(database=os.path.realpath(folder / os.path.expanduser(address.database)))


def default_name(address: Address) -> str:
    is_named = address.database and address.scheme != "redis"
    return os.path.basename(address.database) if is_named else address.host or address.scheme
