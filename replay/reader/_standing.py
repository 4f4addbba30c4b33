"""Standing approvals: what the owner has let all the twins of one agent keep. Each tier has one sealed list of them."""

import contextlib
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from ...recorder.store import Store, is_signed, reading, sign
from ._twin_files import read_record, write_record

Kind = Literal["real value", "errors", "fields", "values", "prompts"]
"""Real values in a field, or an entry for one of the lists of the policy's `[wording]`."""
_PURPOSE = "standing approval"


class StandingApproval(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str
    agent: str | None
    tier: str
    """It holds for the agent's runs of this tier."""
    clearance: str
    """It holds for their twins for this clearance and above."""
    kind: Kind
    text: str
    who: str
    time: int
    signature: str = ""

    def __repr__(self) -> str:
        return f"StandingApproval({self.id})"

    @property
    def subject(self) -> str:
        """In the audit trail."""
        return f"{_PURPOSE} {self.id}"

    @property
    def statement(self) -> bytes:
        return self.model_dump_json(exclude={"signature"}).encode()

    def signed(self, store: Store) -> "StandingApproval":
        return self.model_copy(update={"signature": sign(store, self.tier, _PURPOSE, self.statement)})

    def counts(self, store: Store) -> bool:
        """Not once the tier's key is replaced, as whoever kept the old one could sign more."""
        return is_signed(store, self.tier, _PURPOSE, self.statement, self.signature, current=True)


def _name(tier: str) -> str:
    # Among the twins, so that a rotation wraps it again and `verify` checks its seal.
    return f"twins/standing.{tier}"


def standing_approvals(store: Store, tier: str) -> list[StandingApproval]:
    """Those that were once signed and are not withdrawn. It takes the tier's key."""
    stored, found = read_record(store, _name(tier), tier), []
    for item in stored if isinstance(stored, list) else ():
        with contextlib.suppress(ValidationError):
            found.append(StandingApproval.model_validate(item))
    found = [a for a in found if a.tier == tier and is_signed(store, tier, _PURPOSE, a.statement, a.signature)]
    if not found:
        return []
    # An older copy of the list could be put back, so the audit trail says which are withdrawn.
    sql = "SELECT subject FROM stored_audit WHERE action = 'withdraw' AND decision = 'allowed'"
    withdrawn = {row["subject"] for row in reading(store, lambda snapshot: snapshot.rows(sql))}
    return [approval for approval in found if approval.subject not in withdrawn]


def save_standing(store: Store, tier: str, approvals: Sequence[StandingApproval]) -> None:
    write_record(store, _name(tier), tier, [approval.model_dump() for approval in approvals])
