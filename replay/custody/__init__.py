"""The owner's power over stored runs: erasure for one person, its receipt, and relabelling."""

# mypy: implicit-reexport
from ._erasing import Outcome, carry_out
from ._planning import Plan, Request, plan_purge
from ._receipts import ReceiptCheck, check_receipt, is_receipt, receipt_path, write_receipt
from ._relabelling import Relabelled, relabel
