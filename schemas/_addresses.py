"""Where a run's data comes from: a host, or a database."""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

_SCHEMES = {"postgres": "postgresql", "rediss": "redis"}
_HOST = re.compile(r"[\w.*:-]*")


class Address(NamedTuple):
    """It never holds a user, a password, a URL's path or a query."""

    scheme: str
    """http, https, postgresql, redis or sqlite."""
    host: str = ""
    """A name, an IP address or a Unix socket's path. Empty for SQLite."""
    port: int | None = None
    database: str = ""
    """A database's name or number, or an SQLite file's absolute path."""

    def __str__(self) -> str:
        """As `parse_address` reads it."""
        host = f"[{self.host}]" if ":" in self.host else self.host.lower()
        place = host + (f":{self.port}" if self.port else "") + (f"/{self.database}" if self.database else "")
        return f"{self.scheme}://{place}" if self.scheme else place

    def includes(self, other: "Address") -> bool:
        """For an address in a manifest. A part that it leaves out stands for any, and so does `*`."""
        return (
            self.scheme in ("", other.scheme)
            and self.port in (None, other.port)
            and _fits(other.host.lower().rstrip("."), self.host)
            and _fits(other.database, self.database)
        )


def _fits(text: str, pattern: str) -> bool:
    return pattern in ("", text) or ("*" in pattern and fnmatchcase(text, pattern))


def parse_address(text: str) -> Address:
    """A URL as SQLAlchemy or a browser takes it, or a bare host. Its ValueError never quotes the text."""
    scheme, _, rest = text.strip().partition("://") if "://" in text else ("", "", text.strip())
    scheme = scheme.lower().partition("+")[0]
    scheme = _SCHEMES.get(scheme, scheme)
    if scheme == "sqlite" and rest.startswith("/") and len(rest) > 1:
        return Address(scheme, database=rest[1:])
    if scheme not in ("", "http", "https", "postgresql", "redis"):
        raise ValueError("is of no known kind")
    if "@" in rest or "?" in rest:
        raise ValueError("holds a user, a password or options")
    try:
        parts = urlsplit(f"//{rest}")
        host, port, path = (parts.hostname or "").rstrip("."), parts.port, unquote(parts.path).strip("/")
    except ValueError:
        raise ValueError("has no valid host or port") from None
    if path and scheme not in ("postgresql", "redis"):
        raise ValueError("has a path, but a label is for a whole host")
    if not (host or path) or not _HOST.fullmatch(host):
        raise ValueError("has no valid host or port")
    return Address(scheme, host, port, path)
