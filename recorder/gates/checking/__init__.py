"""Helps to write a manifest: tries it against the gate, and lists a folder's files."""

# mypy: implicit-reexport
from ._check import check_manifest
from ._expand import expand_folder
