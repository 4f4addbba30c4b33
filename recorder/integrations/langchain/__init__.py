"""Captures LangChain, LangGraph and deepagents. Nothing here needs importing: a run turns it on."""

# mypy: implicit-reexport
from ._install import install
