"""Keeps real mounts and credentials out of a bundle, and puts them back from the code's folder for a replay."""

# mypy: implicit-reexport
from ._credentials import cut_credentials
from ._locked import is_extended, write_locked_bundle
from ._opening import code_at_hand, open_bundle
