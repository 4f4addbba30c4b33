"""Makes a step of each subprocess. A replay answers it, and starts nothing."""

# mypy: implicit-reexport
from ._install import install_processes
