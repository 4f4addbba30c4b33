"""The one door: opens a run, its twin or its skeleton for a clearance, and audits that."""

# mypy: implicit-reexport
from ._bundle import read_bundle, write_bundle
from ._listing import Filters, count_runs, find_run, list_runs, skeletons
from ._opening import FIRST_RELABEL_SEQ
from ._reader import Original, Reader, Unsealed
from ._twin_files import stored_twin
