"""The store at one moment, as DuckDB views. It holds skeletons and ciphertext, and opens nothing."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from ...schemas._errors import Damaged
from ...schemas._tables import TABLES
from ...schemas._tiers import Tiers
from ._catalog import latest_number, read_catalog
from ._fold import fold_rows
from ._journal import Row, is_live, read_frames
from ._store import Store, log

T = TypeVar("T")
_ATTEMPTS = 50


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def connect() -> duckdb.DuckDBPyConnection:
    """In memory, with no downloads and no spilling of payloads to disk."""
    settings: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    connection = duckdb.connect(config=settings | {"temp_directory": "", "python_enable_replacements": False})
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def merged_runs(source: str, tiers: Tiers) -> str:
    """SQL that merges the rows of a run's writers. An unknown tier counts as the top one."""
    names = f"[{', '.join(map(literal, tiers.names))}]"
    return f"""
        SELECT run_id, coalesce(arg_max(name, written_at), 'run') AS name,
            {names}[coalesce(max(CASE WHEN tier IS NOT NULL
                THEN coalesce(list_position({names}, tier), {len(tiers.names)}) END), {len(tiers.names)})] AS tier,
            coalesce(arg_max(status, written_at), 'unfinished') AS status,
            min(started_at) AS started_at, max(ended_at) AS ended_at,
            coalesce(sum(steps), 0)::BIGINT AS steps, coalesce(sum(model_steps), 0)::BIGINT AS model_steps,
            coalesce(sum(tool_steps), 0)::BIGINT AS tool_steps, coalesce(sum(failed_steps), 0)::BIGINT AS failed_steps,
            sum(input_tokens)::BIGINT AS input_tokens, sum(output_tokens)::BIGINT AS output_tokens,
            coalesce(sum(input_tokens) + sum(output_tokens), sum(input_tokens), sum(output_tokens))::BIGINT
                AS total_tokens,
            sum(cached_tokens)::BIGINT AS cached_tokens, sum(reasoning_tokens)::BIGINT AS reasoning_tokens,
            sum(cost_usd) AS cost_usd, coalesce(bool_or(usage_partial), false) AS usage_partial,
            coalesce(bool_or(cost_partial), false) AS cost_partial, arg_min(prompt_hash, prompt_at) AS prompt_hash,
            arg_max(session_id, written_at) AS session_id, arg_min(origin, written_at) AS origin,
            arg_min(recorded_by, written_at) AS recorded_by, coalesce(bool_or(incomplete), false) AS incomplete,
            min(expires_at) AS expires_at, min(purged_at) AS purged_at
        FROM {source} GROUP BY run_id"""


def plain_rows(table: pa.Table) -> list[Row]:
    """Rows as dictionaries, with times as microseconds."""
    fields = [pa.field(f.name, pa.int64()) if pa.types.is_timestamp(f.type) else f for f in table.schema]
    rows: list[Row] = table.cast(pa.schema(fields)).to_pylist()
    return rows


class Snapshot:
    """Queries can use `runs` and, for each table, `stored_<table>`. Get one through `reading`."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.damaged: list[str] = []
        self.catalog = read_catalog(store.folder)
        self.unfolded: dict[str, list[Row]] = defaultdict(list)
        folded = set(self.catalog.folded)
        for name in store.folder.names("journal"):
            if name not in folded:
                live = is_live(store.folder.path(name))
                rows, damaged = read_frames(store.folder.read(name))
                if damaged:
                    self.damaged.append(name)
                for table, found in fold_rows(rows, live=live).items():
                    self.unfolded[table].extend(found)
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._views: set[str] = set()

    def is_current(self) -> bool:
        return latest_number(self.store.folder) == self.catalog.number

    def paths(self, table: str) -> list[str]:
        return [str(self.store.folder.path(name)) for name in self.catalog.files(table) if name not in self.damaged]

    def unfolded_table(self, table: str) -> pa.Table:
        return pa.Table.from_pylist(self.unfolded[table], schema=TABLES[table])

    def arrow(self, sql: str, parameters: Sequence[Any] = ()) -> pa.Table:
        """Run SQL that we wrote. Users' text goes in `parameters`."""
        connection = self._connection = self._connection or connect()
        for table in TABLES:
            if table not in self._views and table in sql:
                connection.register(f"unfolded_{table}", self.unfolded_table(table))
                paths = ", ".join(literal(_no_glob(path)) for path in self.paths(table))
                parts = f"UNION ALL BY NAME FROM read_parquet([{paths}], hive_partitioning = false)" if paths else ""
                connection.execute(f"CREATE VIEW stored_{table} AS FROM unfolded_{table} {parts}")
                if table == "runs":
                    connection.execute(f"CREATE VIEW runs AS {merged_runs('stored_runs', self.store.tiers)}")
                self._views.add(table)
        return connection.sql(sql, params=parameters or None).to_arrow_table()

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return plain_rows(self.arrow(sql, parameters))

    def of_runs(self, table: str, run_ids: Sequence[str]) -> dict[str, list[Row]]:
        """A table's rows by run. Every run has an entry."""
        found: dict[str, list[Row]] = {run_id: [] for run_id in run_ids}
        if found:
            for row in self.rows(f"FROM stored_{table} WHERE run_id IN ({', '.join('?' * len(found))})", list(found)):
                found[row["run_id"]].append(row)
        return found

    def set_damage_aside(self) -> bool:
        """Leave out the parts that cannot be read. False if there are none."""
        before = len(self.damaged)
        for part in self.catalog.parts:
            if part["file"] not in self.damaged:
                try:
                    file = pq.ParquetFile(self.store.folder.path(part["file"]), page_checksum_verification=True)
                    for _ in file.iter_batches():
                        pass
                except (OSError, pa.ArrowException):
                    self.damaged.append(part["file"])
        self.close()
        return len(self.damaged) > before

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._views = None, set()


def _no_glob(path: str) -> str:
    return "".join(f"[{char}]" if char in "*?[" else char for char in path)


def reading(store: Store, work: Callable[[Snapshot], T]) -> T:
    """Call `work` on a consistent snapshot, again if a compaction took its files away."""
    for _ in range(_ATTEMPTS):
        try:
            snapshot = Snapshot(store)
        except FileNotFoundError:
            continue
        # A journal that was folded and deleted before we listed it would be in neither place.
        if not snapshot.is_current():
            continue
        try:
            try:
                return work(snapshot)
            except (duckdb.Error, OSError, pa.ArrowException):
                if not snapshot.is_current():
                    continue
                if not snapshot.set_damage_aside():
                    raise
                return work(snapshot)
        finally:
            snapshot.close()
            for name in snapshot.damaged:
                log.warning("tracemask: %s in the store is damaged, so some rows are left out. Restore it.", name)
    raise Damaged(f"The store {store.folder} kept changing while it was read. Try again.")
