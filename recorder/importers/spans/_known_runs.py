"""Tells quickly that a run is not in the store, which is true of nearly every trace that comes in."""

from collections.abc import Collection

from ...store import Catalog, DamagedPart, Store, Wanted, find_rows, latest_number, read_catalog, read_frames


class KnownRuns:
    """Looks in key files, not in open journals: a run's key is stored before its steps and never changes."""

    def __init__(self, store: Store) -> None:
        self._folder = store.folder
        self._catalog = Catalog()
        self._key_files: dict[str, set[str]] = {}

    def among(self, run_ids: Collection[str]) -> set[str]:
        """Those of these runs that the store may have. When in doubt, all of them."""
        folder, wanted = self._folder, set(run_ids)
        try:
            names = [name for name in folder.names("journal") if name.endswith(".keys")]
            self._key_files = {name: self._key_files.get(name) or self._runs_in(name) for name in names}
            found = {run_id for held in self._key_files.values() for run_id in wanted & held}
            # The catalog is read second, so that a run is still found if its journal was compacted meanwhile.
            if latest_number(folder) != self._catalog.number:
                self._catalog = read_catalog(folder)
            # Both tables are needed: a purged run has no keys, and a run in an open journal has no row yet.
            for table in ("runs", "keys") if self._catalog.parts else ():
                query = Wanted(table, ["run_id"], wanted)
                for part in self._catalog.of(table):
                    found.update(*(rows["run_id"].to_pylist() for rows in find_rows(folder, part, query)))
        except (FileNotFoundError, DamagedPart):
            return wanted
        return found

    def _runs_in(self, name: str) -> set[str]:
        return {row["run_id"] for _, row in read_frames(self._folder.read(name))[0]}
