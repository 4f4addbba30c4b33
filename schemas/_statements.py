"""The input and output of `sql` and `redis` steps. An `sql` step's name is its statement's first word."""

from typing import Literal, TypedDict

from ._instances import Value

AT_IMPORT = "at import"
"""Names the step that holds what the code asked of a database while it was imported, before the run."""


class StatementInput(TypedDict):
    statement: str
    parameters: Value
    """A list or a dictionary. For `executemany`, a list of these."""


class DriverFacts(TypedDict, total=False):
    """What a driver needs to rebuild a result. A twin keeps it, so it holds no value of the user's."""

    types: list[int]
    """PostgreSQL's number for each column's type."""
    classes: dict[int, str]
    """By position, the driver's class for a column of network addresses or ranges, which is stored as plain values."""
    tag: str
    """PostgreSQL's status without its count, such as `INSERT 0`."""
    count: Literal["rows", "each"]
    """`rowcount` is the number of rows returned, or one for each set of parameters. An ORM checks that."""
    next: Literal["page", "result", "unread"]
    """The next FETCH step has more of these rows, or another result. It comes only if the code reads on from `unread`
    rows."""
    code: str
    """An error's SQLSTATE, or SQLite's name for it."""
    closed: bool
    """The error left the connection closed."""
    preparing: bool
    """The statement failed before it had its parameters."""
    last: bool
    """A cursor on the server, or a Redis scan, has come to its end."""
    errors: dict[int, str]
    """By position, the classes of the errors among a Redis pipeline's replies."""


class DatabaseOutput(TypedDict, total=False):
    """One page of a statement's result, or a Redis reply. A step that failed has what its exception does not hold."""

    columns: list[str] | None
    """None if the statement returns no rows."""
    rows: list[tuple[Value, ...]]
    rowcount: int | None
    lastrowid: int
    diagnostics: dict[str, str]
    """PostgreSQL's details of an error, such as `constraint_name`."""
    reply: Value
