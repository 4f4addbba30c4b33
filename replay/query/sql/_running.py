"""Runs a user's SQL over the skeletons and the payloads that they are cleared for. It cannot touch a file."""

import contextlib
import json
import re

import duckdb
import pyarrow as pa

from ....recorder.store import Snapshot, connect, literal, runs_view
from ....schemas import RUN_FIELDS, BadInput, Refused, Value, jsonable
from ...reader import Reader
from ._read_only import REFUSAL, ReadOnlyFiles

_FILES = "SELECT run_id, {} tier, retention, owner, size, content_hash, added_at FROM stored_files WHERE role = '{}'"
_VIEWS = {
    "steps": "SELECT *, input_tokens + output_tokens AS total_tokens FROM stored_steps",
    "mounts": _FILES.format("name,", "mount"),
    "artifacts": _FILES.format("file_id,", "artifact"),
    "audit": "SELECT * EXCLUDE (detail) FROM stored_audit",
}
_NAMED_BY = {"files": "mounts|artifacts|files"}
_PAYLOADS = pa.schema(
    [(name, pa.large_string()) for name in ("run_id", "step_id", "kind", "name", "input", "output", "error")]
)


def run_sql(reader: Reader, query: str) -> pa.Table:
    reader.audit("query", detail={"query": query})
    payloads = _payloads(reader) if "payloads" in query.lower() else _PAYLOADS.empty_table()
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
        cause = str(error).strip() if early or not len(payloads) else type(error).__name__
        raise BadInput(
            f"The query failed: {cause}\nThe views are runs, steps, mounts, artifacts, audit and payloads."
        ) from None


def _execute(snapshot: Snapshot, query: str, payloads: pa.Table) -> pa.Table:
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
        connection.register("payloads", payloads)
        runs = f"SELECT {', '.join(RUN_FIELDS)} FROM ({runs_view('stored_runs', snapshot.store.tiers)})"
        for name, sql in (_VIEWS | {"runs": runs}).items():
            connection.execute(f"CREATE VIEW {name} AS {sql}")
        connection.execute("SET enable_external_access = false; SET lock_configuration = true")
        if not connection.extract_statements(query):
            raise BadInput("The query is empty. Try: SELECT * FROM runs")
        result = connection.sql(query)
        return pa.table({}) if result is None else result.to_arrow_table()


def _payloads(reader: Reader) -> pa.Table:
    rows: list[dict[str, str | None]] = []
    for recording in reader.cleared(reader.runs(), "sql"):
        for step in recording.steps:
            row = {"run_id": recording.run.run_id, "step_id": step.step_id, "kind": step.kind, "name": step.name}
            error = _encodable(step.error.message) if step.error else None
            rows.append(row | {"input": _json(step.input), "output": _json(step.output), "error": error})
    return pa.Table.from_pylist(rows, schema=_PAYLOADS)


def _json(value: Value) -> str | None:
    return None if value is None else _encodable(json.dumps(jsonable(value), ensure_ascii=False))


def _encodable(text: str) -> str:
    return text.encode("utf-8", "backslashreplace").decode()
