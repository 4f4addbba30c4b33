"""Who may sign in to the viewer, and with what clearance.

Invariants:
- Someone whom no rule names has no clearance, not the lowest one.
- A rule that names an unknown tier grants nothing.
"""

import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from ._section import Section
from ._tiers import Tiers, tidy_tier

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


def site_origin(url: str) -> str:
    """A site's address as a browser writes it in `Origin`."""
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
        raise ValueError("write an address such as https://traces.example.com")
    if parts.path.strip("/"):
        raise ValueError("give the viewer a host name of its own, with no path")
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    usual = parts.port in (None, 443 if parts.scheme == "https" else 80)
    return f"{parts.scheme}://{host}" if usual else f"{parts.scheme}://{host}:{parts.port}"


class Oidc(Section):
    """The policy's `[viewer.oidc]` table. The client secret comes from the environment, as policies get copied."""

    issuer: str
    client_id: str
    scopes: tuple[str, ...] = ("openid", "email", "profile")
    user_claim: str = Field(default="email", description="The claim that names a person.")
    groups_claim: str = "groups"
    users: dict[str, str] = Field(default_factory=dict, description="Clearance by person. It overrides their groups.")
    groups: dict[str, str] = Field(default_factory=dict, description="Clearance by group. The highest counts.")

    @field_validator("issuer")
    @classmethod
    def _protected(cls, url: str) -> str:
        parts = urlsplit(url)
        if not parts.hostname or parts.scheme not in ("https", "http" if parts.hostname in LOOPBACK_NAMES else "https"):
            raise ValueError("write the provider's https address")
        return url.rstrip("/")

    @field_validator("users", "groups")
    @classmethod
    def _tidy(cls, clearances: dict[str, str]) -> dict[str, str]:
        return {name: tidy_tier(tier) for name, tier in clearances.items()}

    def name_in(self, claims: Mapping[str, object]) -> str | None:
        """Who the provider says this is. An address that it has not verified names nobody."""
        name = claims.get(self.user_claim)
        if self.user_claim == "email" and claims.get("email_verified") in (False, "false"):
            return None
        return name if isinstance(name, str) and name else None

    def groups_in(self, claims: Mapping[str, object]) -> tuple[str, ...]:
        found = claims.get(self.groups_claim)
        return tuple(g for g in (found if isinstance(found, list | tuple) else [found]) if isinstance(g, str))

    def clearance(self, name: str, groups: tuple[str, ...], tiers: Tiers) -> str | None:
        own = [tier for user, tier in self.users.items() if _same_person(user, name)]
        granted = [tier for tier in own or [self.groups.get(group, "") for group in groups] if tier in tiers.names]
        return tiers.highest(granted) if granted else None


class Access(Section):
    """The policy's `[viewer]` table."""

    url: str | None = Field(default=None, description="Where browsers reach the viewer, if not on loopback.")
    code: tuple[str, ...] = Field(default=(), description="Folders whose code replay may execute.")
    auditors: tuple[str, ...] = Field(default=(), description="People who may open the audit page.")
    auditor_groups: tuple[str, ...] = Field(default=(), description="OIDC groups that may open the audit page.")
    oidc: Oidc | None = None

    @field_validator("url")
    @classmethod
    def _origin(cls, url: str | None) -> str | None:
        return url and site_origin(url)

    def may_audit(self, name: str, groups: tuple[str, ...] = ()) -> bool:
        return any(_same_person(a, name) for a in self.auditors) or any(g in self.auditor_groups for g in groups)


def _same_person(listed: str, name: str) -> bool:
    # Mail addresses ignore case; ids do not. ASCII only, because the Kelvin sign lowers to a plain k.
    return listed == name or ("@" in name and name.isascii() and listed.lower() == name.lower())


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
