"""Where a run's data comes from: a host, or a database."""

from typing import NamedTuple


class Address(NamedTuple):
    """It never holds a user, a password, a URL's path or a query."""

    scheme: str
    """http, https, postgresql, redis or sqlite."""
    host: str = ""
    """A name, an IP address or a Unix socket's path. Empty for SQLite."""
    port: int | None = None
    database: str = ""
    """A database's name or number, or an SQLite file's absolute path."""
