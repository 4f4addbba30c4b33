"""Identifies the person. A sign-in stores only their credential; their clearance is looked up on each click."""

import dataclasses
import secrets
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..recorder.store import Keyring, Store, audit
from ..schemas import Refused
from ._users import digest, new_token, read_users

SIGN_IN_SECONDS = 12 * 3600
_QUIET_SECONDS = 10


@dataclass(frozen=True)
class Person:
    name: str
    clearance: str
    may_audit: bool
    by: Literal["link", "token", "oidc"]


class NoAccess(Refused):
    """A sign-in gives no access. The message says why."""


@dataclass(frozen=True)
class _SignIn:
    credential: str
    until: float
    earlier: str | None
    """The sign-in that this one replaced in its browser. Tabs that are still open keep it until sign-out."""


@dataclass(repr=False)
class Site:
    """One running viewer."""

    store: Store
    url: str
    ceiling: str
    """No sign-in gives more than this."""
    code: tuple[Path, ...] = ()
    _links: dict[str, tuple[str, str]] = field(default_factory=dict)
    _once: dict[str, str] = field(default_factory=dict)
    _sign_ins: dict[str, _SignIn] = field(default_factory=dict)
    _logins: set[str] = field(default_factory=set)
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _quiet_until: float = 0

    @property
    def cookie(self) -> str:
        # Browsers share cookies between ports, so two viewers on one machine need two names.
        return f"tracemask_{digest(self.url)[:8]}"

    def current(self) -> Store:
        """The store with its keys and policy as they are on disk now."""
        return dataclasses.replace(self.store, keyring=Keyring.load(self.store.keyring.folder))

    def code_folders(self, store: Store) -> tuple[Path, ...]:
        listed = (store.keyring.folder / Path(folder).expanduser() for folder in store.policy.viewer.code)
        return (*self.code, *listed)

    def add_link(self, name: str, clearance: str) -> str:
        """A token that lasts as long as this process."""
        token = new_token()
        self._links[digest(token)] = (name, clearance)
        return token

    def single_use(self, token: str) -> str:
        """A token that works once. It goes on the browser's command line, which other local users can read."""
        once = new_token()
        self._once[digest(once)] = digest(token)
        return once

    def sign_in(self, token: str, earlier: str | None) -> str | None:
        """The value of the browser's cookie, or None for a token that grants nothing."""
        store, credential = self.current(), self._once.pop(digest(token), digest(token))
        try:
            person = self._person_with_token(store, credential)
        except NoAccess:
            # Failed sign-ins are audited at a limited rate, or anyone could fill the disk with them.
            if time.monotonic() >= self._quiet_until:
                self._quiet_until = time.monotonic() + _QUIET_SECONDS
                audit(store, "sign in", decision="refused", who="(unknown)", subject="token")
            return None
        audit(store, "sign in", who=person.name, clearance=person.clearance, subject=person.by)
        cookie = secrets.token_hex(32)
        with self._lock:
            self._sign_ins = {key: found for key, found in self._sign_ins.items() if found.until > time.time()}
            self._sign_ins[cookie] = _SignIn(credential, time.time() + SIGN_IN_SECONDS, earlier)
        return cookie

    def sign_out(self, cookie: str | None) -> None:
        with self._lock:
            while cookie and (found := self._sign_ins.pop(cookie, None)):
                cookie = found.earlier

    def is_new_login(self, claims: Mapping[str, object]) -> bool:
        """True once for each ID token, so that a sign-in at the provider is audited once."""
        login = digest(repr([claims.get(name) for name in ("sub", "iat", "nonce")]))
        with self._lock:
            new = login not in self._logins
            self._logins.add(login)
        return new

    def identify(self, store: Store, cookie: str | None, claims: Mapping[str, object]) -> Person | None:
        """None for a browser that has not signed in. `claims` are from an ID token that has been verified."""
        if cookie and (found := self._sign_ins.get(cookie)):
            try:
                if found.until <= time.time():
                    raise NoAccess("Your sign-in has expired. Sign in again.")
                return self._person_with_token(store, found.credential)
            except NoAccess:
                if not claims:
                    raise
        return self._person_from_oidc(store, claims) if claims else None

    def _person_with_token(self, store: Store, credential: str) -> Person:
        if link := self._links.get(credential):
            # Whoever started the viewer may see the audit trail, since they can run `tracemask audit`.
            return self._person(store, *link, "link", link[1] == self.ceiling)
        user = next((user for user in read_users(store) if user.token_sha256 == credential), None)
        if user is None or user.expired:
            raise NoAccess("Your token has expired or was withdrawn. Ask whoever runs this viewer for a new one.")
        return self._person(store, user.name, user.clearance, "token", store.policy.viewer.may_audit(user.name))

    def _person_from_oidc(self, store: Store, claims: Mapping[str, object]) -> Person:
        access, expiry = store.policy.viewer, claims.get("exp")
        oidc = access.oidc
        # Check the ID token's expiry here, because Streamlit's cookie lasts weeks longer.
        current = isinstance(expiry, int | float) and expiry > time.time()
        if oidc is None or not current or str(claims.get("iss")).rstrip("/") != oidc.issuer:
            raise NoAccess("Your sign-in has expired. Sign in again.")
        name, groups = oidc.name_in(claims), oidc.groups_in(claims)
        if name is None:
            raise NoAccess(f"Your provider sent no verified {oidc.user_claim} for you. Tell whoever runs this viewer.")
        return self._person(
            store, name, oidc.clearance(name, groups, store.tiers), "oidc", access.may_audit(name, groups)
        )

    def _person(
        self, store: Store, name: str, clearance: str | None, by: Literal["link", "token", "oidc"], may_audit: bool
    ) -> Person:
        limits = [tier for tier in (clearance, self.ceiling, store.keyring.clearance) if tier in store.tiers.names]
        if len(limits) < 3:
            raise NoAccess(f"{name} has no clearance here. Ask whoever runs this viewer for access.")
        return Person(name, str(min(limits, key=store.tiers.rank)), may_audit, by)
