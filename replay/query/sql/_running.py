"""Runs a user's SQL over the skeletons and the payloads that they are cleared for. It cannot touch a file."""

import contextlib
import functools
import json
import re

import duckdb
import pyarrow as pa

from ....recorder.store import Snapshot, connect, literal, runs_view
from ....schemas import RUN_FIELDS, BadInput, Recording, Refused, Value, jsonable
from ...reader import Filters, Reader
from ._read_only import REFUSAL, ReadOnlyFiles
from ._selecting import selected_runs
from ._syntax import PAYLOADS

_FILES = "SELECT run_id, {} tier, retention, owner, size, content_hash, added_at FROM stored_files WHERE role = '{}'"
_VIEWS = {
    "steps": "SELECT *, input_tokens + output_tokens AS total_tokens FROM stored_steps",
    "mounts": _FILES.format("name,", "mount"),
    "artifacts": _FILES.format("file_id,", "artifact"),
    "audit": "SELECT * EXCLUDE (detail) FROM stored_audit",
}
_NAMED_BY = {"files": "mounts|artifacts|files", "steps": "steps|payloads"}
_PAYLOADS = pa.schema(
    [(name, pa.large_string()) for name in ("run_id", "step_id", "kind", "name", "input", "output", "error")]
)


class _Payloads:
    """The payloads that one query has had opened. They are kept in case a compaction makes it start again."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.opened: dict[str, list[dict[str, str | None]]] = {}

    @functools.cached_property
    def readable(self) -> set[str]:
        reader = self._reader
        return {run.run_id for run in reader.runs() if reader.is_cleared(run) and not reader.withheld(run)}

    def table(self, run_ids: set[str] | None) -> pa.Table:
        """The rows of those of these runs that the reader is cleared for. None stands for all."""
        runs = self._reader.runs(Filters(run_ids=None if run_ids is None else tuple(run_ids)))
        for recording in self._reader.cleared([run for run in runs if run.run_id not in self.opened], "sql"):
            self.opened[recording.run.run_id] = _rows(recording)
        return pa.Table.from_pylist([row for run in runs for row in self.opened.get(run.run_id, ())], schema=_PAYLOADS)


def run_sql(reader: Reader, query: str) -> pa.Table:
    reader.audit("query", detail={"query": query})
    payloads = _Payloads(reader)
    try:
        return reader.query(lambda snapshot: _execute(snapshot, query, payloads))
    except duckdb.Error as error:
        if isinstance(error, duckdb.PermissionException) or REFUSAL in str(error):
            reader.audit("query", decision="refused")
            raise Refused(
                "SQL cannot read or write files here. Query runs, steps, mounts, audit or payloads."
            ) from None
        # Only errors found before any row is read are quoted; the others can hold a payload's text.
        early = isinstance(error, duckdb.ParserException | duckdb.BinderException | duckdb.CatalogException)
        cause = str(error).strip() if early or not payloads.opened else type(error).__name__
        raise BadInput(
            f"The query failed: {cause}\nThe views are runs, steps, mounts, artifacts, audit and payloads."
        ) from None


def _execute(snapshot: Snapshot, query: str, payloads: _Payloads) -> pa.Table:
    with contextlib.closing(ReadOnlyFiles()) as files, connect() as connection:
        connection.register_filesystem(files)
        lent = []
        for table in ("runs", "steps", "files", "audit"):
            # A table that the query does not refer to is neither downloaded nor opened.
            named = re.search(_NAMED_BY.get(table, table) + "|query|sql", query, re.IGNORECASE)
            paths = files.add_files(snapshot.paths(table) if named else [])
            snapshot.add_view(connection, table, paths)
            lent += paths
        connection.execute(f"SET allowed_paths = [{', '.join(map(literal, lent))}]")
        connection.register(PAYLOADS, _PAYLOADS.empty_table())
        runs = f"SELECT {', '.join(RUN_FIELDS)} FROM ({runs_view('stored_runs', snapshot.store.tiers)})"
        for name, sql in (_VIEWS | {"runs": runs}).items():
            connection.execute(f"CREATE VIEW {name} AS {sql}")
        if may_use_payloads := PAYLOADS in query.lower():
            # So that a subquery with a LIMIT gives the same rows when the runs are selected and when the query runs.
            connection.execute("SET threads = 1")
        connection.execute("SET enable_external_access = false; SET lock_configuration = true")
        if not (statements := connection.extract_statements(query)):
            raise BadInput("The query is empty. Try: SELECT * FROM runs")
        if may_use_payloads:
            if [statement.type for statement in statements] == [duckdb.StatementType.SELECT]:
                connection.sql(query)  # This only binds it, so that a misspelt name opens nothing.
            connection.register(PAYLOADS, payloads.table(_select(connection, query, payloads)))
        result = connection.sql(query)
        return pa.table({}) if result is None else result.to_arrow_table()


def _select(connection: duckdb.DuckDBPyConnection, query: str, payloads: _Payloads) -> set[str] | None:
    connection.unregister(PAYLOADS)
    connection.execute(f"CREATE TEMP VIEW {PAYLOADS} AS SELECT run_id, step_id, kind, name FROM stored_steps")
    selected = selected_runs(connection, query, lambda: payloads.readable)
    connection.execute(f"DROP VIEW {PAYLOADS}")
    return selected


def _rows(recording: Recording) -> list[dict[str, str | None]]:
    rows: list[dict[str, str | None]] = []
    for step in recording.steps:
        row = {"run_id": recording.run.run_id, "step_id": step.step_id, "kind": step.kind, "name": step.name}
        error = _encodable(step.error.message) if step.error else None
        rows.append(row | {"input": _json(step.input), "output": _json(step.output), "error": error})
    return rows


def _json(value: Value) -> str | None:
    return None if value is None else _encodable(json.dumps(jsonable(value), ensure_ascii=False))


def _encodable(text: str) -> str:
    return text.encode("utf-8", "backslashreplace").decode()
