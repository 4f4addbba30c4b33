"""Keeps account of the databases and hosts of a live run."""

import threading

from ...schemas import Address, Policy, Refused
from ..gates import DataSource, audit_refusals, source_entry, source_file
from ._files import RunFiles, audit_in_run
from ._log import RunLog


class RunSources:
    def __init__(self, log: RunLog, files: RunFiles, policy: Policy) -> None:
        self._log, self._files, self._policy = log, files, policy
        self.labelled: list[DataSource] = []
        self._used: set[Address] = set()
        self._refused: set[Address] = set()
        self._unlabelled = 0
        self._lock = threading.RLock()

    def add(self, sources: list[DataSource]) -> None:
        """The run has their labels already."""
        with self._lock:
            new = [source for source in sources if source not in self.labelled]
            self.labelled += new
            self._list(new)

    def _list(self, sources: list[DataSource]) -> None:
        if sources and (store := self._log.store):
            for source in sources:
                self._files.store(source_file(store, source), None)
            audit_in_run(self._log, [source_entry(store, source, self._log.run_id) for source in sources])

    def is_labelled(self, address: Address) -> bool:
        return any(source.address.includes(address) for source in self.labelled)

    def use(self, address: Address) -> None:
        if address in self._used:
            return
        with self._lock:
            is_mount = address.scheme == "sqlite" and self._files.is_mounted_from(address.database)
            if address in self._used or is_mount or self.is_labelled(address):
                pass
            elif self._policy.unlabelled_sources == "refuse":
                self._refuse(address)
            else:
                # Its address is payload: a host can be a customer's.
                self._unlabelled += 1
                self._list([DataSource(f"unlabelled {address.scheme} #{self._unlabelled}", address, self._log.tier)])
            self._used.add(address)

    def _refuse(self, address: Address) -> None:
        if address not in self._refused:
            self._refused.add(address)
            audit_refusals(self._log.store, self._log.run_id, [f"unlabelled {address.scheme}"], "source")
        raise Refused(
            "The policy refuses data sources with no label, and the run's manifest does not name this "
            f"{address.scheme} address. Add it under [[sources]], with a tier, a retention and an owner."
        )
