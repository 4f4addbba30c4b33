"""What the PostgreSQL drivers share."""

from ....schemas import Address, DriverFacts
from ._answers import Answer
from ._requests import Request

# libpq's transaction states.
IDLE, IN_TRANSACTION, IN_ERROR, UNKNOWN = 0, 2, 3, 4

DIAGNOSTICS = (
    "message_primary",
    "message_detail",
    "message_hint",
    "schema_name",
    "table_name",
    "column_name",
    "datatype_name",
    "constraint_name",
)
SETTINGS = {
    "server_version": "17.0",
    "server_encoding": "UTF8",
    "client_encoding": "UTF8",
    "standard_conforming_strings": "on",
    "TimeZone": "UTC",
    "DateStyle": "ISO, MDY",
    "IntervalStyle": "postgres",
}
"""What a stand-in connection says of its server."""
NOWHERE = Address("postgresql")
"""A stand-in connection's address. A replay has no use for the real one."""


def address(host: str | None, port: str | int | None, database: str | None) -> Address:
    return Address("postgresql", host or "", int(port or 5432), database or "")


def describe_failure(diag: object, closed: bool) -> Answer:
    facts: DriverFacts = {"closed": closed}
    if code := getattr(diag, "sqlstate", None):
        facts["code"] = code
    return {
        "diagnostics": {name: text for name in DIAGNOSTICS if (text := getattr(diag, name, None))},
        "protocol": facts,
    }


def diagnostics_of(output: Answer) -> dict[str, str]:
    code = output.get("protocol", {}).get("code")
    found = {name: text for name, text in output.get("diagnostics", {}).items() if name in DIAGNOSTICS}
    return found | ({"sqlstate": code, "severity": "ERROR", "severity_nonlocalized": "ERROR"} if code else {})


def state_after(state: int, request: Request, *, autocommit: bool, failed: bool = False) -> int:
    """A stand-in connection's transaction state, once it has answered a statement."""
    to_savepoint = request.name == "ROLLBACK" and "TO" in request.text.upper().split()
    if request.name in ("COMMIT", "END", "ABORT", "ROLLBACK") and not to_savepoint:
        return IDLE
    if state == IDLE and autocommit and request.name not in ("BEGIN", "START"):
        return IDLE
    return IN_ERROR if failed else IN_TRANSACTION
